//! The pragmas, types and helpers that precede a module's functions.

use std::fmt::Write;

use petrary_target::layout::{BINDING_SHIFT, Layout};

use crate::ir::{
    AtomicOp, Conversion, FloatFormat, MemoryOrder, MemoryScope, Module, Op, Space, Type, Unary,
};

/// The address that represents null in local and private memory, where zero is valid on some
/// devices. A pointer's integer is its distance from this address, masked by [`SHORT_MASK`].
pub const SHORT_NULL: &str = "0xc0000000UL";
pub const SHORT_MASK: &str = "0xffffffffffffffUL";

/// The macro for negation. Intel's CPU driver, which alone has this extension, loses a negation's
/// result at a barrier. There, negation is a product with a -1 that only the launch knows: launches
/// always have three dimensions.
const NEGATED: &str = "\
#ifdef cl_intel_vec_len_hint
#define _negated(x) ((x) * ((int)get_work_dim() - 4))
#else
#define _negated(x) (-(x))
#endif
";

/// The macro that converts a float to an integer. Intel's CPU driver and NVIDIA's instructions
/// give some NaNs a result other than zero.
const SATURATED: &str = "#define _saturated(type, x) convert_##type##_sat(isnan(x) ? 0 : (x))\n";

/// The conversions of a `half`'s bits. They are exact on every device, and need no extension.
const HALF_CONVERSIONS: &str = "\
static inline float _from_half(_ushort h) { return vload_half(0, (private half *)&h); }
static inline ushort _to_half(float x) {
    _ushort h;
    vstore_half_rte(x, 0, (private half *)&h);
    return h;
}
";

/// The features that a module uses, and that its prelude must provide.
#[derive(Clone, Copy, Default)]
pub struct PreludeNeeds {
    f16: bool,
    half_conversions: bool,
    saturates: bool,
    f64: bool,
    long_atomics: bool,
    extended_long_atomics: bool,
    /// Whether any global pointer is converted to or from an integer. If so, each is a `_pointer`
    /// struct that carries both forms, since an address does not reveal its binding, and every
    /// function gets the table of bindings.
    pub pointer_integers: bool,
    /// Whether groups may communicate. OpenCL 1.2's fences need not reach that far, so global
    /// accesses are then volatile, which bypasses private caches.
    pub orders_device: bool,
    /// Whether the module has both barriers and negated floats. See [`NEGATED`].
    pub hides_negation: bool,
    /// The most bindings of any kernel.
    pub bindings: usize,
}

pub fn is_global(ty: Type) -> bool {
    matches!(ty, Type::Ptr(Space::Global | Space::Constant))
}

pub fn orders_device(op: &Op) -> bool {
    match *op {
        Op::Fence(fence) | Op::Barrier(fence) => fence.global && fence.scope == MemoryScope::Device,
        Op::Atomic { order, scope, .. } => {
            order != MemoryOrder::Relaxed && scope == MemoryScope::Device
        }
        _ => false,
    }
}

impl PreludeNeeds {
    pub fn of(module: &Module, layouts: &[Layout]) -> Self {
        let bindings = layouts.iter().map(|layout| layout.bindings.len()).max().unwrap_or(0);
        let mut needs = Self { bindings, ..Self::default() };
        let mut has_barrier = false;
        let mut negates = false;
        for function in &module.functions {
            function.visit_float_formats(|format| match format {
                FloatFormat::F16 => needs.f16 = true,
                FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
                FloatFormat::F32 => {}
                FloatFormat::F64 => needs.f64 = true,
            });
            function.body.walk(&mut |inst| {
                let types =
                    || inst.args.iter().chain(&inst.results).map(|&value| function.ty(value));
                needs.orders_device |= orders_device(&inst.op);
                match inst.op {
                    Op::Convert(Conversion::FromHalf | Conversion::ToHalf) => {
                        needs.half_conversions = true
                    }
                    Op::Convert(Conversion::FloatToSigned | Conversion::FloatToUnsigned) => {
                        needs.saturates = true
                    }
                    Op::Barrier(_) | Op::Warp { .. } => has_barrier = true,
                    Op::Unary(Unary::FNeg) => negates = true,
                    Op::Convert(Conversion::PtrToInt | Conversion::IntToPtr) => {
                        needs.pointer_integers |= types().any(is_global);
                    }
                    // A null argument is an offset that takes its binding's integer to zero.
                    Op::Compare(_)
                        if inst.args.iter().any(|&arg| function.as_constant(arg).is_some()) =>
                    {
                        needs.pointer_integers |= types().any(is_global);
                    }
                    Op::Atomic { op, .. } if types().any(|ty| ty == Type::I64) => {
                        needs.long_atomics = true;
                        needs.extended_long_atomics |= op != AtomicOp::Add && op.binary().is_some();
                    }
                    _ => {}
                }
            });
        }
        Self { hides_negation: has_barrier && negates, ..needs }
    }

    pub fn prelude(self) -> String {
        let mut out = String::new();
        let extensions = [
            (self.f16, "cl_khr_fp16"),
            (self.f64, "cl_khr_fp64"),
            (self.long_atomics, "cl_khr_int64_base_atomics"),
            (self.extended_long_atomics, "cl_khr_int64_extended_atomics"),
        ];
        for (_, name) in extensions.into_iter().filter(|&(needed, _)| needed) {
            _ = writeln!(
                out,
                "#ifndef {name}\n#error the kernel needs {name}, which this device lacks\n#endif"
            );
            _ = writeln!(out, "#pragma OPENCL EXTENSION {name} : enable");
        }
        let floats: &[&str] = if self.f64 { &["float", "double"] } else { &["float"] };
        for ty in ["uchar", "ushort", "uint", "ulong"].iter().chain(floats) {
            _ = writeln!(out, "typedef {ty} __attribute__((may_alias)) _{ty};");
        }
        for (ty, lanes) in [
            ("uchar", 4),
            ("ushort", 4),
            ("uint", 4),
            ("uchar", 2),
            ("ushort", 2),
            ("uint", 2),
            ("ulong", 2),
        ] {
            _ = writeln!(out, "typedef {ty}{lanes} __attribute__((may_alias)) _{ty}{lanes};");
        }
        // `mad` may be less exact than two roundings.
        out += "#pragma OPENCL FP_CONTRACT ON\n";
        for ty in floats {
            _ = writeln!(
                out,
                "static inline {ty} _mul_add_{ty}({ty} a, {ty} b, {ty} c) {{ return a * b + c; }}"
            );
        }
        out += "#pragma OPENCL FP_CONTRACT OFF\n";
        if self.half_conversions {
            out += HALF_CONVERSIONS;
        }
        if self.saturates {
            out += SATURATED;
        }
        if self.hides_negation {
            out += NEGATED;
        }
        if self.pointer_integers {
            self.write_pointer_helpers(&mut out);
        }
        out
    }

    /// Writes the `_pointer` type and its functions. `_from_bits` takes the nearest binding, so a
    /// pointer to just before a binding survives the round trip.
    fn write_pointer_helpers(self, out: &mut String) {
        let bindings = self.bindings;
        let half = 1u64 << (BINDING_SHIFT - 1);
        _ = write!(
            out,
            "\
typedef struct {{ global uchar *at; ulong bits; }} _pointer;
typedef struct {{ global uchar *at[{bindings} + 1]; }} _bindings;
static inline _pointer _point(global uchar *at, ulong bits) {{ \
_pointer p; p.at = at; p.bits = bits; return p; }}
static inline _pointer _from_bits(const _bindings *bindings, ulong bits) {{
 ulong index = (bits + {half:#x}UL) >> {BINDING_SHIFT};
 if (index - 1 >= {bindings}) return _point((global uchar *)(size_t)bits, bits);
 return _point(bindings->at[index] + (long)(bits - (index << {BINDING_SHIFT})), bits);
}}
"
        );
    }
}
