// Expressions that algebra would simplify, and that infinity, NaN, signed zeros or rounding forbid simplifying.
// Each is computed twice: as it stands, and with what A, B and C enclose hidden from every compiler.
// The includer defines T and BITS, and the type's MOST and LEAST normal numbers.
#pragma OPENCL FP_CONTRACT OFF
#define JOIN(a, b) a##b
#define AS(type, value) JOIN(as_, type)(value)
#define HIDDEN(value, zero) AS(T, AS(BITS, (T)(value)) ^ zero)
#define A(value) HIDDEN(value, a)
#define B(value) HIDDEN(value, b)
#define C(value) HIDDEN(value, c)
#define SAME(expression) { \
    BITS a = 0, b = 0, c = 0; \
    T plain = expression; \
    a = zeros.x, b = zeros.y, c = zeros.z; \
    if (comparable(plain) != comparable(expression)) failed = __LINE__; \
}

// All NaNs are alike, and a device may flush subnormal numbers.
BITS comparable(T x) {
    BITS sign = AS(BITS, (T)-0.0f), size = AS(BITS, x) & ~sign;
    return size > AS(BITS, (T)INFINITY) ? 1 : size < AS(BITS, LEAST) ? AS(BITS, x) & sign : AS(BITS, x);
}

// A driver that inlines these learns more about their operands than Petrary knows.
__attribute__((noinline)) T minus(T x, T y) { return x - y; }
__attribute__((noinline)) T plus(T x, T y) { return x + y; }
__attribute__((noinline)) T times(T x, T y) { return x * y; }
__attribute__((noinline)) T over(T x, T y) { return x / y; }

constant T VALUES[12] = {0.0f, -0.0f, INFINITY, -INFINITY, NAN, 1, -1, 49, 0.1f, -0.25f, MOST, LEAST};

kernel void k(global int *out) {
    T x = VALUES[get_global_id(0)], y = VALUES[get_global_id(1)];
    uint3 zeros = (uint3)(out[1] - 1, out[2] - 2, out[3] - 3);
    int failed = 0;
    // One operand twice.
    SAME(A(x) - B(x));
    SAME(A(x) + B(-x));
    SAME(A(x) / B(x));
    SAME(A(x) == B(x));
    SAME(A(x) != B(x));
    SAME(A(x) <= B(x));
    SAME(A(x) < B(x));
    SAME(A(A(x) - B(x)) == C(0));
    // Zero.
    SAME(x + A(0));
    SAME(x + A(-0.0f));
    SAME(x - A(0));
    SAME(x - A(-0.0f));
    SAME(A(0) - x);
    SAME(A(-0.0f) - x);
    SAME(x * A(0));
    SAME(x * A(-0.0f));
    SAME(x / A(0));
    SAME(x / A(-0.0f));
    SAME(A(0) / x);
    SAME(A(0) / B(0));
    SAME(B(x * A(0)) + y);
    // Infinity and NaN.
    SAME(x + A(INFINITY));
    SAME(x - A(INFINITY));
    SAME(x * A(INFINITY));
    SAME(x / A(INFINITY));
    SAME(A(INFINITY) / x);
    SAME(x + A(NAN));
    SAME(x * A(NAN));
    SAME(x / A(NAN));
    SAME(x < A(INFINITY));
    SAME(x <= A(INFINITY));
    SAME(x >= A(-INFINITY));
    SAME(x != A(NAN));
    SAME(fmin(x, A(INFINITY)));
    SAME(fmax(x, A(-INFINITY)));
    SAME(fmin(x, A(NAN)));
    SAME(fmax(A(NAN), x));
    // The same through calls.
    SAME(minus(A(x), B(x)));
    SAME(over(A(x), B(x)));
    SAME(minus(A(0), x));
    SAME(plus(x, A(0)));
    SAME(times(x, A(0)));
    SAME(times(x, A(INFINITY)));
    SAME(over(x, A(0)));
    SAME(over(A(0), x));
    SAME(over(x, A(49)));
    // Operations that seem to undo each other.
    SAME(A(x + y) - B(y));
    SAME(A(x - y) + B(y));
    SAME(A(x * y) / B(y));
    SAME(A(x / y) * B(y));
    SAME(A(1) / B(A(1) / x));
    SAME(A(sqrt(x)) * B(sqrt(x)));
    SAME(sqrt(A(x * x)));
    SAME(-A(x - y));
    SAME(A(-x) + B(-y));
    SAME(A(-x) * B(-y));
    // Constants that seem to merge.
    SAME(x / A(49));
    SAME(B(x + A(1)) - C(1));
    SAME(B(x * A(4)) * C(0.25f));
    SAME(B(x * A(3)) * C(0.1f));
    SAME(A(x * B(3)) + C(x * B(-2)));
    // Comparisons that seem to be known, or to be others.
    SAME(!(A(x < y) != 0));
    SAME(A(x - y) == B(0));
    SAME(A(x - y) < B(0));
    SAME(A(x + y) >= B(0));
    SAME(A(fabs(x)) >= B(0));
    SAME(A(-fabs(x)) <= B(0));
    SAME(A(fabs(x)) > B(0));
    SAME(A(x * x) >= B(0));
    SAME(A(sqrt(x)) >= B(0));
    SAME(fabs(A(x * x)));
    SAME(fabs(A(sqrt(x))));
    SAME(A(fmin(x, y)) < B(1));
    SAME(A(fmax(x, y)) >= B(x));
    // Choices that seem to be functions.
    SAME(x < y ? A(x) : B(y));
    SAME(x >= y ? A(x) : B(y));
    SAME(x < A(0) ? B(-x) : C(x));
    SAME(x > A(0) ? B(x) : C(0));
    SAME(x == A(0) ? B(0) : C(x));
    SAME(x != y ? A(x) : B(y));
    SAME(x * A(y > 0));
    SAME(x * A(y > 0 ? 1.0f : 0.0f));
    SAME(B(fmin(B(fmax(x, A(0.0f))), C(1))) + 1);
    SAME(B(fmax(B(fmin(x, A(1))), C(0.0f))) + 1);
    SAME(x - A(floor(x)));
    SAME(A(floor(x)) == B(x));
    SAME(A((int)x) * B(0));
    // A product and a sum at once.
    SAME(fma(x, A(0), y));
    SAME(fma(x, y, A(0)));
    SAME(fma(x, y, A(-0.0f)));
    SAME(fma(x, A(1), B(-x)));
    SAME(fma(x, A(49), B(-x * 49)));
    SAME(fma(x, y, A(-INFINITY)));
    SAME(mad(x, A(0), y));
    SAME(mad(x, A(2), B(0)));
    if (failed) atomic_cmpxchg(out, 0, failed);
}
