extern "C" __global__ void NAME(const ushort4 *__restrict__ a, const ushort4 *__restrict__ gains,
                                const ushort4 *__restrict__ biases, ushort4 *__restrict__ out, int n) {
    __shared__ float parts[2][8];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 x = widen(a[i]);
    float mean = group_sum(x.x + x.y + x.z + x.w, parts[0]) / n;
    x = {x.x - mean, x.y - mean, x.z - mean, x.w - mean};
    float scale = rsqrtf(group_sum(x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w, parts[1]) / n + 1e-5f);
    float4 gain = widen(gains[threadIdx.x]), bias = widen(biases[threadIdx.x]);
    out[i] = {narrow(x.x * scale * gain.x + bias.x), narrow(x.y * scale * gain.y + bias.y),
              narrow(x.z * scale * gain.z + bias.z), narrow(x.w * scale * gain.w + bias.w)};
}
