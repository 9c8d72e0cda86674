// The quick approximations, and conversions between numbers.

float __expf(float x) { return __builtin("cuda.quick_exp2", x * 1.44269504f); }

float __exp10f(float x) { return __builtin("cuda.quick_exp2", x * 3.32192809f); }

//@ name = log; log2; log10; sin; cos; tan
float __${name}f(float x) { return __builtin("native_${name}", x); }

float __tanhf(float x) { return __builtin("relaxed.tanh", x); }

void __sincosf(float x, float *sine, float *cosine) {
    *sine = __sinf(x);
    *cosine = __cosf(x);
}

float __powf(float x, float y) { return __builtin("native_powr", x, y); }

float __fdividef(float x, float y) { return __builtin("native_divide", x, y); }

// NaN gives zero.
float __saturatef(float x) { return __builtin("fmin", __builtin("fmax", x, 0.0f), 1.0f); }

//@ name, To, From, row = float_as_int, int, float, int; float_as_uint, unsigned, float, uint;
//@   int_as_float, float, int, float; uint_as_float, float, unsigned, float;
//@   double_as_longlong, long long, double, long; longlong_as_double, double, long long, double
${To} __${name}(${From} x) { return __builtin("as_${row}", x); }

int __double2hiint(double x) { return __builtin("as_long", x) >> 32; }
int __double2loint(double x) { return __builtin("as_long", x); }
double __hiloint2double(int high, int low) {
    return __builtin("as_double", __builtin("upsample", high, unsigned(low)));
}

//@ mode, rounding = rn, rte; rz, rtz; ru, rtp; rd, rtn

//@ F = float; double
//@ name, T, row = int, int, int; uint, unsigned, uint; ll, long long, long; ull, unsigned long long, ulong
${T} __${F}2${name}_${mode}(${F} x) { return __builtin("convert_${row}_${rounding}", x); }
${F} __${name}2${F}_${mode}(${T} x) { return __builtin("convert_${F}_${rounding}", x); }

float __double2float_${mode}(double x) { return __builtin("convert_float_${rounding}", x); }
