//! The default functions keep their bounds on GPUs whose approximate instructions are as bad as
//! their manuals allow. The interpreter imitates those, since no software device is that bad.

use petrary::Source;
use petrary_jit::ir::{Builder, FuncId, Module, Op, Quick, TargetFeature, Type};

use super::references::Reference;
use super::{DOUBLE, FLOAT, Row, Subject, check_double, without_fma};
use crate::support::optimised;

/// The approximations. Each moves the correctly rounded result by its whole allowance, up or down
/// as a hash of the operand decides. It flushes subnormal numbers, and gives nonsense wherever
/// nothing is promised.
const INSTRUCTIONS: &str = "
    #define INSTRUCTION __attribute__((noinline)) float
    bool coin(float x, uint salt) { return (as_uint(x) * 0x9e3779b1 ^ salt) * 0x85ebca6b >> 31; }
    float nonsense(float x) { return coin(x, 1) ? NAN : -12345.0f; }
    float flushed(float x) { return fabs(x) < FLT_MIN ? x * 0 : x; }
    float moved(float exact, int ulps, float x) {
        float allowance = as_float(as_int(exact) & 0x7f800000) * (ulps * 0x1p-23f);
        float result = exact + (coin(x, ulps << 20) ? allowance : -allowance);
        if (fabs(result - exact) > allowance) result = nextafter(result, exact);
        return flushed(isfinite(result) ? result : exact);
    }
    INSTRUCTION quick_divide(float x, float y) {
        if (!(fabs(y) >= 0x1p-126f && fabs(y) <= 0x1p126f)) return nonsense(y);
        return moved(native_divide(flushed(x), y), 2, y);
    }
    INSTRUCTION quick_inverse_sqrt(float x) {
        return isnormal(x) && x > 0 ? moved(native_rsqrt(x), 2, x) : nonsense(x);
    }
    INSTRUCTION quick_log2(float x) {
        if (!isnormal(x) || x < 0) return nonsense(x);
        if (x < 0.5f || x > 2) return moved(native_log2(x), 3, x);
        return native_log2(x) + (coin(x, 2) ? 0x1p-21f : -0x1p-21f);
    }
    INSTRUCTION quick_exp2(float x) {
    #if HAS_FINE_EXP2
        return flushed(x) == 0 ? 1 : moved(native_exp2(x), 2, x);
    #else
        return x >= -126 && x < 128 ? moved(native_exp2(x), 3 + 2 * fabs(x), x) : nonsense(x);
    #endif
    }
    kernel void k(global float *x) {
        x[0] = quick_divide(quick_inverse_sqrt(x[1]), quick_log2(quick_exp2(x[2])));
    }";

#[derive(Clone, Copy)]
pub struct WorstGpu {
    has_fine_exp2: bool,
    has_fma: bool,
}

const PTX: WorstGpu = WorstGpu { has_fine_exp2: true, has_fma: true };
const VULKAN: WorstGpu = WorstGpu { has_fine_exp2: false, has_fma: true };
const VULKAN_WITHOUT_FMA: WorstGpu = WorstGpu { has_fma: false, ..VULKAN };

impl WorstGpu {
    /// Answers a module's queries as this GPU would, and replaces its quick operations.
    pub fn imitate(self, mut module: Module) -> Module {
        let source = Source::new("instructions.cl", INSTRUCTIONS)
            .define("HAS_FINE_EXP2", if self.has_fine_exp2 { "1" } else { "0" });
        let mut instructions = optimised(&source).functions;
        instructions.retain(|function| function.name.starts_with("quick_"));
        let first = module.functions.len();
        for function in &mut module.functions {
            Builder::rewrite(function, &mut |b, inst| match inst.op {
                Op::TargetHas(feature) => Some([b.bool(self.has(feature))].into_iter().collect()),
                // This one is `rsqrt` itself.
                Op::Quick(Quick::FullInverseSqrt) => None,
                Op::Quick(op) => {
                    let index = instructions.iter().position(|it| it.name == op.name());
                    let index = index.unwrap_or_else(|| panic!("`{op}` is not imitated"));
                    Some(b.call(FuncId::new(first + index), &inst.args, &[Type::F32]))
                }
                _ => None,
            });
        }
        module.functions.extend(instructions);
        if self.has_fma { module } else { without_fma(module) }
    }

    fn has(self, feature: TargetFeature) -> bool {
        match feature {
            TargetFeature::FastFma => self.has_fma,
            TargetFeature::QuickOperations => true,
            TargetFeature::FineExp2 => self.has_fine_exp2,
            TargetFeature::SimdLanes => false,
        }
    }
}

/// Calls whose results programs rely on to be exact. `c` is a whole number below 200.
const EXACT: [(&str, Reference); 6] = [
    ("(c = abs(n % 200), cbrt(c * c * c) - c)", |_, _| 0.0),
    ("(c = abs(n % 200), pow(c, 3) - c * c * c)", |_, _| 0.0),
    ("(c = abs(n % 200), exp(0 * c) + exp2(0 * c) + exp10(0 * c))", |_, _| 3.0),
    ("(c = abs(n % 200), cosh(0 * c) + erfc(0 * c))", |_, _| 2.0),
    ("(c = abs(n % 200), tanh(c + 20) + erf(c + 6) + asinpi(1 + 0 * c))", |_, _| 2.5),
    ("(c = abs(n % 200), log(1 + 0 * c) + acosh(1 + 0 * c) + acos(1 + 0 * c))", |_, _| 0.0),
];

fn check_exact_results(gpu: WorstGpu) {
    let rows = EXACT.map(|(call, reference)| Row {
        call,
        bound: 0.0,
        reference,
        error: Box::new(|sample| (sample.result - sample.exact).abs()),
    });
    for precision in [FLOAT, DOUBLE] {
        precision.check(Subject::Imitated(gpu), "", &rows);
    }
}

macro_rules! tests {
    ($($name:ident: $gpu:ident,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn float_keeps_its_bounds() {
                FLOAT.check_functions(Subject::Imitated($gpu), None, |_, bound| bound);
            }

            #[test]
            fn double_keeps_its_bounds() {
                check_double(Subject::Imitated($gpu));
            }

            #[test]
            fn exact_results_stay_exact() {
                check_exact_results($gpu);
            }
        }
    )*};
}

tests! {
    ptx: PTX,
    vulkan: VULKAN,
    vulkan_without_fma: VULKAN_WITHOUT_FMA,
}
