// A call with more scalars than SPIR-V and WGSL allow a function.
// launch: 2 / 2
// expect: 2444 2581
#define FOUR(f, x) f(x##0) f(x##1) f(x##2) f(x##3)
#define SIXTEEN(f) FOUR(f, a) FOUR(f, b) FOUR(f, c) FOUR(f, d)
#define PARAMETER(x) int16 x,
#define ARGUMENT(x) (int16)(8 + i),
#define ADD(x) x +
__attribute__((noinline)) int sum(SIXTEEN(PARAMETER) bool flag, char small, int *own, global int *far) {
    int16 v = SIXTEEN(ADD) 0;
    int8 w = v.lo + v.hi;
    int4 x = w.lo + w.hi;
    return x.x + x.y + x.z + x.w + (flag ? 100 : 220) + small + *own + *far;
}
kernel void k(global int *out) {
    int i = get_global_id(0), own = 179;
    out[i] = sum(SIXTEEN(ARGUMENT) i, -3, &own, out + i);
}
