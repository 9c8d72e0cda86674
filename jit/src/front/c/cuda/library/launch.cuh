// Launches from device code: their configuration, streams and errors.

enum cudaError {
    cudaSuccess = 0, cudaErrorInvalidValue = 1, cudaErrorMemoryAllocation = 2, cudaErrorInvalidConfiguration = 9,
    cudaErrorLaunchMaxDepthExceeded = 65, cudaErrorLaunchPendingCountExceeded = 69,
    cudaErrorInvalidResourceHandle = 400, cudaErrorLaunchOutOfResources = 701, cudaErrorLaunchFailure = 719,
    cudaErrorUnknown = 999
};
typedef cudaError cudaError_t;

cudaError_t __set_error(cudaError_t error) {
    __builtin("cuda.set_last_error", int(error));
    return error;
}

cudaError_t cudaPeekAtLastError() { return cudaError_t(__builtin("cuda.last_error")); }

cudaError_t cudaGetLastError() {
    cudaError_t error = cudaPeekAtLastError();
    __set_error(cudaSuccess);
    return error;
}

const char *cudaGetErrorName(cudaError_t error) {
    //@ name = cudaSuccess; cudaErrorInvalidValue; cudaErrorInvalidConfiguration
    if (error == ${name}) return "${name}";
    return "cudaErrorUnknown";
}

const char *cudaGetErrorString(cudaError_t error) {
    if (error == cudaSuccess) return "no error";
    if (error == cudaErrorInvalidValue) return "invalid argument";
    return error == cudaErrorInvalidConfiguration ? "invalid configuration argument" : "unknown error";
}

// The number 0 is the block's default stream. Those that a kernel creates have bit 62 set.
struct cudaStream_t {
    unsigned long __number;

    cudaStream_t() = default;
    constexpr cudaStream_t(decltype(nullptr)) : __number(0) {}
    constexpr cudaStream_t(unsigned long number, bool) : __number(number) {}
    constexpr explicit operator bool() const { return __number != 0; }
};
//@ op = ==; !=
constexpr bool operator${op}(cudaStream_t a, cudaStream_t b) { return a.__number ${op} b.__number; }

// The block's stream orders a thread's launches too.
//@ name, number = cudaStreamLegacy, 0; cudaStreamPerThread, 0; cudaStreamFireAndForget, 1; cudaStreamTailLaunch, ~0ul
constexpr cudaStream_t ${name} = cudaStream_t(${number}, true);

enum { cudaStreamDefault = 0, cudaStreamNonBlocking = 1 };

unsigned long __new_stream() { return __builtin("create_user_event") | 1ul << 62; }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    if (flags != cudaStreamNonBlocking) return __set_error(cudaErrorInvalidValue);
    *stream = cudaStream_t(__new_stream(), true);
    return cudaSuccess;
}

// A stream is only a number.
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }

// What `<<< >>>` makes of its operands. `lower/launch.rs` reads the members in this order. The
// sizes count threads, and the stream is one of the IR's.
struct __Launch { unsigned long is_valid, size_x, size_y, size_z, block_x, block_y, block_z, shared_bytes, stream; };
__Launch __configure_launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
    bool is_valid = (grid.x - 1 < 0x7fffffff) & (grid.y - 1 < 65535) & (grid.z - 1 < 65535) & (block.x - 1 < 1024) &
                    (block.y - 1 < 1024) & (block.z - 1 < 64) & (block.x * block.y * block.z <= 1024);
    if (!is_valid) __set_error(cudaErrorInvalidConfiguration);
    unsigned long number = stream.__number;
    if (number == 0) number = (1ul * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    if (stream == cudaStreamFireAndForget) number = __new_stream();
    // A child cannot have dynamic shared memory of no bytes.
    return __Launch{is_valid, 1ul * grid.x * block.x, 1ul * grid.y * block.y, 1ul * grid.z * block.z,
                    block.x, block.y, block.z, max(shared_bytes, 4ul), number | 1ul << 63};
}

//@ name = cudaDeviceSynchronize; cudaThreadSynchronize; cudaStreamSynchronize
template <class... Args> cudaError_t ${name}(Args...) __attribute__((unavailable(
    "a child starts only after its parent has ended: launch the rest of the work into cudaStreamTailLaunch")));

//@ name = cudaEventCreateWithFlags; cudaEventRecord; cudaEventDestroy; cudaStreamWaitEvent
template <class... Args> cudaError_t ${name}(Args...) __attribute__((unavailable(
    "kernels have no CUDA events: launch the kernels that depend on each other into one stream")));
