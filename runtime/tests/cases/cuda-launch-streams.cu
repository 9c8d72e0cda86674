// Launches from a kernel keep the order of their streams. Each `append` adds a digit to a word.
// launch: 2 / 1
// words: 8
// expect: 1234 11234 256789 3123 414 541 609 760
struct Digit { char value; int *word; };
__global__ void append(Digit digit) { *digit.word = *digit.word * 10 + digit.value; }

// A child is complete only once its own children are.
__global__ void count(int *word, int digit, int last) {
    *word = *word * 10 + digit;
    if (digit < last) count<<<1, 1>>>(word, digit + 1, last);
}

__global__ void with_tail(int *word) {
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(Digit{3, word});
    count<<<1, 1, 0, cudaStreamFireAndForget>>>(word, 1, 2);
}

// Sums the ranks in the last warp, through dynamic shared memory and shuffles.
template <int scale> __global__ void sum(int *word) {
    extern __shared__ int board[];
    int rank = threadIdx.y * blockDim.x + threadIdx.x;
    board[rank] = rank;
    __syncthreads();
    int value = board[63 - rank];
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    if (rank == 0 && blockIdx.z == gridDim.z - 1) *word = value / scale;
}

extern "C" __global__ void k(int *out) {
    count<<<1, 1>>>(out + blockIdx.x, 1, 3);
    append<<<1, 1, 0, 0>>>(Digit{4, out + blockIdx.x});
    if (blockIdx.x != 0) return;

    count<<<1, 1, 0, cudaStreamTailLaunch>>>(out + 2, 7, 8);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(Digit{9, out + 2});
    count<<<1, 1, 0, cudaStreamFireAndForget>>>(out + 2, 5, 6);
    with_tail<<<1, 1>>>(out + 3);

    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    count<<<1, 1, 0, stream>>>(out + 4, 1, 1);
    append<<<1, 1, 0, stream>>>(Digit{4, out + 4});
    count<<<1, 1, 0, stream>>>(out + 5, 4, 4);
    append<<<1, 1, 0, stream>>>(Digit{1, out + 5});
    cudaStreamDestroy(stream);

    // An empty grid is an error, which asking for it clears.
    append<<<0, 1>>>(Digit{1, out + 6});
    cudaError_t first = cudaGetLastError();
    out[6] = 600 + first + cudaGetLastError();

    sum<2><<<dim3(1, 1, 2), dim3(16, 4), 64 * sizeof(int)>>>(out + 7);
}
