//! The operations and their meanings. Operands are written `(a, b)`, and results follow `->`.

use petrary_target::image::ImageField;

use super::{FuncId, GroupOp, Label, SubGroupOp, Type, VarId, named};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `(a) -> a's type`
    Unary(Unary),
    /// `(a, b) -> their type`. `no_wrap` records that the source leaves signed overflow of this
    /// `add`, `sub`, `mul` or `shl` undefined. The result still wraps; the flag is only used to
    /// reason about addresses.
    Binary { op: Binary, no_wrap: bool },
    /// `(a, b) -> bool`
    Compare(Compare),
    /// `(a) -> the result's type`
    Convert(Conversion),
    /// `(a, b, c) -> a * b + c`, rounded once.
    Fma,
    /// `(a, b, c) -> a * b + c`, rounded once or twice, whichever is faster. No other operations
    /// are ever contracted.
    MulAdd,
    /// A fast approximation, on f32 only.
    Quick(Quick),
    /// `(bool, a, b) -> a if true, else b`
    Select,
    /// `(pointer, i64) -> pointer`, moved by a signed count of bytes.
    Offset,

    /// `() -> ptr.private` to unspecified bytes, which live until the region ends.
    Slot { size: u64, align: u32 },
    /// `() -> pointer` in the variable's space.
    Address(VarId),
    /// `(pointer) -> any type but bool`
    Load(AccessFlags),
    /// `(pointer, value)`
    Store(AccessFlags),
    /// `(to, from)`: copies `size` bytes. The pointers have that alignment and may be in any
    /// spaces. The two ranges are identical or disjoint.
    Copy { size: u64, align: u32 },
    /// `(to)`: fills `size` bytes with zeros.
    Zero { size: u64, align: u32 },
    /// An atomic on an aligned number. [`AtomicOp`] gives the operands and their types.
    Atomic { op: AtomicOp, order: MemoryOrder, scope: MemoryScope },
    /// Orders this work-item's accesses, without waiting for others.
    Fence(Fence),
    /// Waits for the whole group, and acts as a fence.
    Barrier(Fence),
    /// An operation on the work-item's sub-group, or on its cluster of `width` work-items.
    SubGroup { op: SubGroupOp, width: u8 },
    /// `(a) -> a's type`: a reduction or a scan over the whole group.
    Group { op: GroupOp, combine: Binary },

    /// `() -> i64`, for dimension 0, 1 or 2.
    Range(RangeQuery, u8),
    /// `() -> i64`: the size in bytes of the buffer or local memory that was passed for this
    /// parameter of the kernel.
    BufferSize(u32),
    /// `() -> i32`: a number that describes the image that was passed for this parameter of the
    /// kernel.
    Image(u32, ImageField),
    /// `(two to ten i64s)`: makes the launch end in an error, and continues. Only one fault of a
    /// launch is kept. `site` tells the host where the fault was, since source positions are not
    /// part of a block's cache key.
    Fault { kind: FaultKind, site: u32 },
    /// `(format, values) -> i32`: OpenCL C's `printf`. The format is a constant pointer. Each value
    /// is a constant pointer, an i64, an f32 or an f64. The result is 0, or -1 if the output is
    /// full.
    ///
    /// `(previous piece: i64, bytes: i64) -> i32` sends a piece of a string, and gives the piece's
    /// number or -1. See [`crate::print`].
    Print,
    /// `(operands) -> i32`: enqueues the child with this index in [`super::Module::children`],
    /// which runs after this dispatch. [`super::enqueue`] lists the operands and results. An
    /// operand for a global pointer may have any space but constant; compilation fails if it can
    /// point to other than global memory.
    Enqueue(u32),
    /// Any other operation on the device-side queue.
    Queue(QueueRequest),

    /// `() -> i32`, for dimension 0, 1 or 2. Made by lowering.
    Hardware(HardwareQuery, u8),
    /// An operation on the hardware's own sub-group. Made by lowering, which
    /// `lower::sub_groups` describes with the forms that each target gets.
    ///
    /// A convergent one has a last operand, an i32: the mask of the lanes that take part, if the
    /// target needs it. A ballot gives an i32 if that has room.
    Warp { op: SubGroupOp, width: u8 },
    /// `() -> i32, i64, f32, f64, ptr.global or ptr.constant`, from this aligned offset in the
    /// argument block. Made by lowering.
    Argument(u32),
    /// `() -> ptr.global or ptr.constant` to the start of the memory with this binding number. Made
    /// by lowering.
    Binding(u32),
    /// `() -> ptr.global`. Made by [`crate::checks`].
    Record(CheckMemory),
    /// `() -> bool`: whether the module still has a `fault` after all proofs have been applied.
    /// [`crate::checks`] makes it, and replaces it with a constant before the back end.
    MayFault,
    /// `() -> bool`: whether the target has this feature. Built-in functions choose by it between
    /// methods that keep the same bounds. It becomes a constant before the first pass, and is false
    /// in the interpreter.
    TargetHas(TargetFeature),

    /// `(arguments) -> results`
    Call(FuncId),
    /// `(bool) -> results`, with a region for true and one for false.
    If(Label),
    /// `(integer) -> results`. Each case is a distinct value and the index of its region; all other
    /// values take the last region.
    Switch { label: Label, cases: Box<[(u64, u32)]> },
    /// `(first parameters) -> results`, with one region, which has the parameters.
    Loop(Label),
    /// `() -> results`, with one region.
    Block(Label),

    /// `(the construct's results)`
    Break(Label),
    /// `(the loop's next parameters)`
    Continue(Label),
    /// `(the function's results)`
    Return,
    /// Ends a region after a construct that nothing leaves. It never runs.
    Unreachable,
}

named! {
    pub enum Unary {
        /// The complement of an integer or a bool.
        Not = "not",
        /// Gives the type's width for zero.
        LeadingZeros = "clz",
        /// Gives the type's width for zero.
        TrailingZeros = "ctz",
        CountOnes = "popcount",
        ReverseBits = "reverse_bits",
        /// Changes only the sign bit, but may quieten a NaN.
        FNeg = "fneg",
        /// Changes only the sign bit, but may quieten a NaN.
        FAbs = "fabs",
        /// Correctly rounded, but see [`super::Module::loose_division`].
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        RoundToZero = "round_to_zero",
        RoundToEven = "round_to_even",
    }
}

named! {
    /// Integers wrap. Floats round to nearest even, and a target may flush the subnormals of f32
    /// and bf16 to zero, but never those of f16. The bits of a NaN result are unspecified.
    pub enum Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// The upper half of the double-width product.
        UMulHigh = "umul_high",
        SMulHigh = "smul_high",
        /// For all divisions and remainders, a zero divisor gives an unspecified value.
        UDiv = "udiv",
        /// Rounds towards zero. The lowest value divided by -1 is itself.
        SDiv = "sdiv",
        URem = "urem",
        /// Takes the sign of the dividend. Any value modulo -1 is zero.
        SRem = "srem",
        /// `and`, `or` and `xor` take bools too.
        And = "and",
        Or = "or",
        Xor = "xor",
        /// For all shifts, the count has the type of the value, and is taken modulo its width.
        Shl = "shl",
        UShr = "ushr",
        SShr = "sshr",
        UMin = "umin",
        UMax = "umax",
        SMin = "smin",
        SMax = "smax",
        /// The sum of the products of the operands' bytes, which are unsigned.
        UDot = "udot",
        SDot = "sdot",
        /// The first operand's bytes are unsigned, and the second's are signed.
        USDot = "usdot",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        /// Correctly rounded, but see [`super::Module::loose_division`].
        FDiv = "fdiv",
        /// If one operand is NaN, `fmin` and `fmax` give the other. For two zeros they give either.
        FMin = "fmin",
        FMax = "fmax",
    }
}

named! {
    /// The approximations that GPUs have instructions for, with the accuracy that Vulkan and WGSL
    /// promise. Subnormal numbers may be flushed. The results for infinity, NaN and other operands
    /// outside a function's domain depend on the device.
    pub enum Quick {
        /// `(a, b)`, within 2.5 ulp if the magnitude of `b` is from 2^-126 to 2^126. The other
        /// approximations take one operand.
        Divide = "quick_divide",
        /// Within 3 ulp.
        Sqrt = "quick_sqrt",
        /// Within 2 ulp.
        InverseSqrt = "quick_inverse_sqrt",
        /// Within 3 + 2|a| ulp.
        Exp2 = "quick_exp2",
        /// Within 2^-21 from 0.5 to 2, and within 3 ulp elsewhere.
        Log2 = "quick_log2",
        /// Sine and cosine are within 2^-11 from -pi to pi, and less accurate beyond.
        Sin = "quick_sin",
        Cos = "quick_cos",
        /// Within 2 ulp. Unlike the others, it is correct for subnormal numbers, zeros, infinity
        /// and NaN.
        FullInverseSqrt = "full_inverse_sqrt",
    }
}

named! {
    pub enum Compare {
        /// `eq` and `ne` compare integers, bools or pointers.
        Eq = "eq",
        Ne = "ne",
        /// `ult` and `ule` compare integers, or pointers into one object.
        ULt = "ult",
        ULe = "ule",
        SLt = "slt",
        SLe = "sle",
        /// False if an operand is NaN, as are `flt` and `fle`.
        FEq = "feq",
        /// True if an operand is NaN.
        FNe = "fne",
        FLt = "flt",
        FLe = "fle",
    }
}

named! {
    pub enum Conversion {
        /// To a narrower integer.
        Truncate = "trunc",
        /// From a bool or integer to a wider integer.
        ZeroExtend = "zext",
        /// From an integer to a wider one.
        SignExtend = "sext",
        /// Rounds towards zero and saturates; NaN gives 0.
        FloatToSigned = "float_to_signed",
        FloatToUnsigned = "float_to_unsigned",
        /// Rounds to nearest even.
        SignedToFloat = "signed_to_float",
        UnsignedToFloat = "unsigned_to_float",
        /// Between two float formats, to nearest even.
        FloatResize = "float_resize",
        /// To f32, from an i16 that holds the bits of an f16. Legalisation makes this and `to_half`
/// for targets that cannot hold an f16, so front ends need neither.
        FromHalf = "from_half",
        /// From f32 to the bits of an f16, to nearest even.
        ToHalf = "to_half",
        /// Between an integer and a float of its width.
        Bits = "bitcast",
        /// To the i64 that represents the pointer in memory. It preserves alignment, and distances
        /// within an object.
        PtrToInt = "ptr_to_int",
        /// From i64.
        IntToPtr = "int_to_ptr",
        /// To or from generic. Null stays null, and a generic pointer into another space becomes
        /// null.
        Space = "space_cast",
    }
}

/// How memory is loaded or stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessFlags {
    /// A power of two that divides the address. It may be less or more than the size of the value.
    pub align: u32,
    /// Whether the access must never be merged, moved or deleted, unless the memory is private.
    pub volatile: bool,
    /// For a load, whether nothing writes these bytes during the launch.
    pub unchanging: bool,
}

impl AccessFlags {
    pub fn aligned(align: u32) -> Self {
        Self { align, volatile: false, unchanging: false }
    }
}

named! {
    /// Unless noted, `(pointer, operand) -> the value before`. The first four take an i16, i32 or
    /// i64, the other integer operations an i32 or i64, and `fadd`, `fmin` and `fmax` any float.
    pub enum AtomicOp {
        /// `(pointer) -> value`
        Load = "load",
        /// `(pointer, value)`
        Store = "store",
        Exchange = "exchange",
        /// `(pointer, expected, new) -> the value before`. It never fails spuriously.
        CompareExchange = "compare_exchange",
        Add = "add",
        And = "and",
        Or = "or",
        Xor = "xor",
        UMin = "umin",
        UMax = "umax",
        SMin = "smin",
        SMax = "smax",
        /// On any target, it may flush the subnormals of f32 to zero, as GPUs' instructions do.
        FAdd = "fadd",
        /// As [`Binary::FMin`] and [`Binary::FMax`], but a signalling NaN may give NaN.
        FMin = "fmin",
        FMax = "fmax",
    }
}

named! {
    pub enum MemoryOrder {
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "seq_cst",
    }
}

named! {
    /// The work-items with which an atomic or a fence is ordered.
    pub enum MemoryScope {
        Group = "group",
        Device = "device",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fence {
    pub order: MemoryOrder,
    pub scope: MemoryScope,
    /// Whether the fence orders local memory.
    pub local: bool,
    /// Whether the fence orders global memory.
    pub global: bool,
}

named! {
    /// A work-item's query about its launch, with OpenCL's meaning. A launch may consist of several
    /// dispatches.
    pub enum RangeQuery {
        GlobalId = "global_id",
        LocalId = "local_id",
        GroupId = "group_id",
        GlobalSize = "global_size",
        LocalSize = "local_size",
        EnqueuedLocalSize = "enqueued_local_size",
        GroupCount = "group_count",
        GlobalOffset = "global_offset",
        /// The same for every dimension.
        Dimensions = "dimensions",
    }
}

named! {
    /// A query about one dispatch, which the hardware answers.
    pub enum HardwareQuery {
        LocalId = "hardware.local_id",
        GroupId = "hardware.group_id",
        GroupSize = "hardware.group_size",
    }
}

named! {
    /// An operation on the device-side queue, other than `enqueue`. An event is an i64, and 0 means
    /// none.
    pub enum QueueRequest {
        /// `() -> event`
        NewEvent = "queue.new_event",
        /// `(event, i32)`: completes a user event. A negative status cancels the children that wait
        /// for it.
        SetStatus = "queue.set_status",
        /// `(event, ptr.global)`: once the event has completed, the two i64s at the pointer hold
        /// the nanoseconds that its child took, without and with its descendants.
        Profile = "queue.profile",
        /// `() -> i64`: the most work-items in a group of a child.
        GroupItems = "queue.group_items",
        /// `() -> ptr.global` to the queue's memory. Made by lowering.
        Memory = "queue.memory",
        /// `() -> ptr.global` to the record of the running child. Made by lowering.
        Record = "queue.record",
        /// `() -> event`: the running child's scope, as [`crate::device_enqueue`] defines it. Made
        /// by lowering.
        Scope = "queue.scope",
    }
}

named! {
    /// What [`Op::TargetHas`] can ask.
    pub enum TargetFeature {
        /// `fma` is one instruction, for f32 and f64.
        FastFma = "target.fast_fma",
        /// The quick operations are instructions, and division and square roots are much slower.
        QuickOperations = "target.quick_operations",
        /// `quick_exp2` is an instruction that errs by at most 2.5 ulp for all operands, and is
        /// correct for infinity and NaN.
        FineExp2 = "target.fine_exp2",
        /// Work-items run as SIMD lanes, which load a row much faster than scattered values.
        SimdLanes = "target.simd_lanes",
    }
}

named! {
    /// Memory that the host gives a launch that is checked, or that uses shared virtual memory.
    pub enum CheckMemory {
        Faults = "record.faults",
        Shadow = "record.shadow",
        /// The table of [`petrary_target::svm`]. Its pointer is a constant one.
        SvmTable = "record.svm",
    }
}

named! {
    pub enum FaultKind {
        /// A child could not be enqueued. The first operand is the sign-extended result of
        /// `enqueue`.
        NotEnqueued = "not_enqueued",
        /// The operands are the index and the length.
        IndexOutOfRange = "index_out_of_range",
        DivisionByZero = "division_by_zero",
        /// The lowest value divided by -1.
        DivisionOverflow = "division_overflow",
        ZeroStep = "zero_step",
        /// A lower bound is above its upper one, or either is NaN.
        CrossedBounds = "crossed_bounds",
        /// The operands are the range's end and the length.
        RangeTooLong = "range_too_long",
        /// The operands are the range's start and end.
        RangeReversed = "range_reversed",
        /// The operands are the lengths of the destination and the source.
        LengthsDiffer = "lengths_differ",
        OutOfDomain = "out_of_domain",
        NoValue = "no_value",
        Panic = "panic",
        /// A checked kernel uses a pixel outside an image. The three operands hold the coordinates
        /// and then the size, two to an operand. [`crate::checks`] makes a `check` of it.
        OutsideImage = "outside_image",
        /// The same for an image function that does not suit the format. The operands are the
        /// channels' type, and the [`ChannelClass`](crate::builtins::image::ChannelClass) in use.
        ImageFormat = "image_format",
        /// A failed check. [`crate::checks::CheckTable::report`] lists the operands.
        Check = "check",
        /// A data race, with the operands of a failed check.
        Race = "race",
        /// The operands are the sizes of a packet in the kernel, and in its pipe.
        PacketSize = "packet_size",
        /// CUDA's `assert` failed.
        Assertion = "assertion",
        /// CUDA's `__trap` was called.
        Trap = "trap",
    }
}

impl Op {
    pub fn binary(op: Binary) -> Self {
        Self::Binary { op, no_wrap: false }
    }

    /// Returns the label of a construct.
    pub fn label(&self) -> Option<Label> {
        match *self {
            Self::If(label)
            | Self::Switch { label, .. }
            | Self::Loop(label)
            | Self::Block(label) => Some(label),
            _ => None,
        }
    }

    /// Returns the label of a construct, or the label that a jump names.
    pub fn label_mut(&mut self) -> Option<&mut Label> {
        match self {
            Self::If(label)
            | Self::Switch { label, .. }
            | Self::Loop(label)
            | Self::Block(label) => Some(label),
            Self::Break(label) | Self::Continue(label) => Some(label),
            _ => None,
        }
    }
}

impl FaultKind {
    /// Returns whether the pipeline deletes the fault from kernels without checks.
    pub fn is_for_checked_kernels(self) -> bool {
        matches!(self, Self::OutsideImage | Self::ImageFormat)
    }
}

impl Unary {
    pub fn is_float(self) -> bool {
        use Unary::*;
        match self {
            Not | LeadingZeros | TrailingZeros | CountOnes | ReverseBits => false,
            FNeg | FAbs | Sqrt | Floor | Ceil | RoundToZero | RoundToEven => true,
        }
    }
}

impl Binary {
    pub fn is_float(self) -> bool {
        use Binary::*;
        match self {
            Add | Sub | Mul | UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem => false,
            And | Or | Xor | Shl | UShr | SShr | UMin | UMax | SMin | SMax => false,
            UDot | SDot | USDot => false,
            FAdd | FSub | FMul | FDiv | FMin | FMax => true,
        }
    }
}

impl Compare {
    pub fn is_float(self) -> bool {
        use Compare::*;
        match self {
            Eq | Ne | ULt | ULe | SLt | SLe => false,
            FEq | FNe | FLt | FLe => true,
        }
    }
}

impl AtomicOp {
    /// Returns the arithmetic that the atomic applies, if any.
    pub fn binary(self) -> Option<Binary> {
        Some(match self {
            Self::Load | Self::Store | Self::Exchange | Self::CompareExchange => return None,
            Self::Add => Binary::Add,
            Self::And => Binary::And,
            Self::Or => Binary::Or,
            Self::Xor => Binary::Xor,
            Self::UMin => Binary::UMin,
            Self::UMax => Binary::UMax,
            Self::SMin => Binary::SMin,
            Self::SMax => Binary::SMax,
            Self::FAdd => Binary::FAdd,
            Self::FMin => Binary::FMin,
            Self::FMax => Binary::FMax,
        })
    }

    /// Returns whether the atomic can access a value of this type.
    pub fn takes(self, ty: Type) -> bool {
        match self.binary() {
            Some(op) if op.is_float() => ty.is_float(),
            Some(_) => matches!(ty, Type::I32 | Type::I64),
            None => matches!(ty, Type::I16 | Type::I32 | Type::I64),
        }
    }
}
