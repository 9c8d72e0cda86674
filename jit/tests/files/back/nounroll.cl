// The driver's compiler is told to leave the loop alone too.
//
// targets: opencl ptx spirv

kernel void k(global int *out) {
#pragma nounroll
    for (int i = 0; i < 4; i++) *out += i;
}
