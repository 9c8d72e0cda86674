// The first four values become global ids and sizes, in 32 bits or in 64. The last two stay, since
// one mixes dimensions and the other may wrap before it is widened.
//
// targets: ptx
// options: -x cu
// pass: grid_ids

__global__ void k(size_t *out, int base) {
    out[0] = blockIdx.x * blockDim.x + threadIdx.x;
    out[1] = threadIdx.y + base + blockDim.y * blockIdx.y;
    out[2] = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    out[3] = base * gridDim.x * blockDim.x;
    out[4] = blockIdx.x * blockDim.x + threadIdx.y;
    out[5] = (size_t)(blockIdx.x * blockDim.x) + threadIdx.x;
}
