// `read` is read where the launch put it. `changed` is written, so it keeps its private copy.
//
// targets: ptx
// options: -x cu
// pass: forward_copies

struct Table {
    int entries[8];
    __device__ int &at(int index) { return entries[index & 7]; }
};

__global__ void k(int *out, Table read, Table changed) {
    changed.at(out[0]) = 1;
    out[1] = read.at(out[2]) + changed.at(out[3]);
}
