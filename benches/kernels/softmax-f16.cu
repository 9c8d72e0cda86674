extern "C" __global__ void NAME(const ushort4 *__restrict__ a, ushort4 *__restrict__ out, int n) {
    __shared__ float parts[2][8];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 x = widen(a[i]);
    x = {x.x * n, x.y * n, x.z * n, x.w * n};
    float most = group_max(fmaxf(fmaxf(x.x, x.y), fmaxf(x.z, x.w)), parts[0]);
    x = {expf(x.x - most), expf(x.y - most), expf(x.z - most), expf(x.w - most)};
    float scale = 1.0f / group_sum(x.x + x.y + x.z + x.w, parts[1]);
    out[i] = {narrow(x.x * scale), narrow(x.y * scale), narrow(x.z * scale), narrow(x.w * scale)};
}
