//! What instructions do. Operands are written `(a, b)`, and results after `->`.

use super::{FuncId, Label, VarId, named};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `(a) -> a's type`
    Unary(Unary),
    /// `(a, b) -> their type`. `no_wrap` records that the source leaves a signed overflow of this
    /// `add`, `sub`, `mul` or `shl` undefined. The result wraps all the same; the fact serves only
    /// to reason about addresses.
    Binary { op: Binary, no_wrap: bool },
    /// `(a, b) -> bool`
    Compare(Compare),
    /// `(a) -> the result's type`
    Convert(Conversion),
    /// `(a, b, c) -> a * b + c`, rounded once.
    Fma,
    /// `(a, b, c) -> a * b + c`, rounded once or twice, whichever is quicker. Nothing else is ever
    /// contracted.
    MulAdd,
    /// On f32 alone.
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
    Load(Access),
    /// `(pointer, value)`
    Store(Access),
    /// `(to, from)`: two pointers with that alignment, in any spaces, to ranges that are the same
    /// or apart.
    Copy { size: u64, align: u32 },
    /// `(to)`
    Zero { size: u64, align: u32 },
    /// On an aligned i32 or i64; see [`AtomicOp`] for the operands.
    Atomic { op: AtomicOp, order: Order, scope: MemoryScope },
    /// Orders this work-item's accesses, and waits for nobody.
    Fence(Fence),
    /// Waits for the whole group, with a fence.
    Barrier(Fence),

    /// `() -> i64`, for dimension 0, 1 or 2.
    Range(Range, u8),
    /// `() -> i64`: the bytes of the buffer or local memory that was passed for this parameter of
    /// the kernel.
    BufferSize(u32),
    /// `(two to ten i64s)`: makes the launch end in an error, and carries on. Only one fault of a
    /// launch is kept. `site` tells the host where it was, as positions are no part of a block's
    /// cache key.
    Fault { kind: FaultKind, site: u32 },
    /// `(format, values) -> i32`: OpenCL C's `printf`. The format is a constant pointer; each value
    /// is that too, or an i64, f32 or f64. It gives 0, or -1 if there is no more room for output.
    ///
    /// `(previous piece: i64, bytes: i64) -> i32` sends a piece of a string, and gives its number
    /// or -1. See [`crate::print`].
    Print,
    /// `(operands) -> i32`: has the child with this index in [`super::Module::children`] run over a
    /// range, after this dispatch. It is no call. See [`crate::family::operand`], and
    /// [`crate::family::status`] for the result. The operand for a pointer to global memory may
    /// have another space but constant; compiling fails if it leads elsewhere.
    Enqueue(u32),
    /// See [`Request`].
    Queue(Request),

    /// `() -> i32`, for dimension 0, 1 or 2. Made by lowering.
    Hardware(Hardware, u8),
    /// `() -> i32, i64, f32, f64, ptr.global or ptr.constant`, from this aligned offset in the
    /// argument block. Made by lowering.
    Argument(u32),
    /// `() -> ptr.global or ptr.constant` to the start of the memory with this binding number. Made
    /// by lowering.
    Binding(u32),
    /// `() -> ptr.global`. Made by [`crate::checks`].
    Record(Record),
    /// `() -> bool`: whether the module still has a fault once its checks have been proved. Made by
    /// [`crate::checks`], which also replaces it before the back end.
    MayFault,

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
    Unary {
        /// Of an integer or bool.
        Not = "not",
        /// The width, for zero.
        LeadingZeros = "clz",
        /// The width, for zero.
        TrailingZeros = "ctz",
        CountOnes = "popcount",
        /// Changes the sign bit alone, but may quieten a NaN.
        FNeg = "fneg",
        /// Changes the sign bit alone, but may quieten a NaN.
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
    /// Integers wrap. Floats round to nearest even, and a target may flush f32 denormals to zero.
    /// Which NaN results is unspecified.
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// The upper half of the product of twice the width.
        UMulHigh = "umul_high",
        SMulHigh = "smul_high",
        /// A zero divisor gives some value, here and in the next three.
        UDiv = "udiv",
        /// Rounds towards zero. The lowest value divided by -1 is itself.
        SDiv = "sdiv",
        URem = "urem",
        /// Takes the sign of the dividend. Any value modulo -1 is zero.
        SRem = "srem",
        /// Also of bools, as are the next two.
        And = "and",
        Or = "or",
        Xor = "xor",
        /// The count has the type of the value, and is taken modulo its width, here and in the next
        /// two.
        Shl = "shl",
        UShr = "ushr",
        SShr = "sshr",
        UMin = "umin",
        UMax = "umax",
        SMin = "smin",
        SMax = "smax",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        /// Correctly rounded, but see [`super::Module::loose_division`].
        FDiv = "fdiv",
        /// If one operand is NaN, the other. Either zero, of two zeros.
        FMin = "fmin",
        FMax = "fmax",
    }
}

named! {
    /// What GPUs have an instruction for, as exact as Vulkan and WGSL promise. Subnormal numbers
    /// may be flushed. What comes of infinity, NaN and other operands outside a function's domain
    /// is up to the device.
    Quick {
        /// `(a, b)`, within 2.5 ulp if the size of `b` is from 2^-126 to 2^126. The others take one
        /// operand.
        Divide = "quick_divide",
        /// Within 3 ulp.
        Sqrt = "quick_sqrt",
        /// Within 2 ulp.
        InverseSqrt = "quick_inverse_sqrt",
        /// Within 3 + 2|a| ulp.
        Exp2 = "quick_exp2",
        /// Within 2^-21 from 0.5 to 2, and within 3 ulp elsewhere.
        Log2 = "quick_log2",
        /// Within 2^-11 from -pi to pi, and rougher beyond, as is the next.
        Sin = "quick_sin",
        Cos = "quick_cos",
        /// Within 2 ulp, and unlike the others right for subnormal numbers, zeros, infinity and
        /// NaN.
        FullInverseSqrt = "full_inverse_sqrt",
    }
}

named! {
    Compare {
        /// Of integers, bools or pointers.
        Eq = "eq",
        Ne = "ne",
        /// Of integers, or of pointers into one object.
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
    Conversion {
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
        /// Between f32 and f64, to nearest even.
        FloatResize = "float_resize",
        /// To f32, from an i16 that holds the bits of a 16-bit float.
        FromHalf = "from_half",
        /// The other way, to nearest even.
        ToHalf = "to_half",
        /// Between an integer and a float of its width.
        Bits = "bitcast",
        /// To i64: the form in memory. It keeps the alignment, and distances within an object.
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
pub struct Access {
    /// A power of two that divides the address. It may be less or more than the size of the value.
    pub align: u32,
    /// Never merged, moved or deleted, unless the memory is private.
    pub volatile: bool,
    /// Of a load: nothing writes these bytes during the launch.
    pub unchanging: bool,
}

impl Access {
    pub fn aligned(align: u32) -> Self {
        Self { align, volatile: false, unchanging: false }
    }
}

named! {
    /// Unless noted, `(pointer, operand) -> the value before`.
    AtomicOp {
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
    }
}

named! {
    Order {
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "seq_cst",
    }
}

named! {
    /// Whom an atomic or fence is ordered with.
    MemoryScope {
        Group = "group",
        Device = "device",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fence {
    pub order: Order,
    pub scope: MemoryScope,
    /// Whether it orders local memory.
    pub local: bool,
    /// Whether it orders global memory.
    pub global: bool,
}

named! {
    /// What a work-item can ask about its launch, with OpenCL's meanings. A launch may be several
    /// dispatches.
    Range {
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
    /// What a device knows about one dispatch.
    Hardware {
        LocalId = "hardware.local_id",
        GroupId = "hardware.group_id",
        GroupSize = "hardware.group_size",
    }
}

named! {
    /// What else a kernel asks of the queue of its children. An event is an i64, and 0 is none.
    Request {
        /// `() -> event`
        NewEvent = "queue.new_event",
        /// `(event, i32)`: completes an event that is no child's. A status below 0 cancels those
        /// that wait for it.
        SetStatus = "queue.set_status",
        /// `(event, ptr.global)`: once the event has completed, two i64s there hold the nanoseconds
        /// that its child took alone, and with its descendants.
        Profile = "queue.profile",
        /// `() -> i64`: the most work-items in a group of a child.
        GroupItems = "queue.group_items",
        /// `() -> ptr.global`. Made by lowering, as are the next two.
        Memory = "queue.memory",
        /// `() -> ptr.global` to the record of this child.
        Record = "queue.record",
        /// `() -> event`: see [`crate::family::Order`].
        Scope = "queue.scope",
    }
}

named! {
    /// Memory that the host gives a checked launch.
    Record {
        Faults = "record.faults",
        Shadow = "record.shadow",
    }
}

named! {
    FaultKind {
        /// A child could not be enqueued. The first operand is what `enqueue` gave, extended with
        /// its sign.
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
        /// The operands are its start and its end.
        RangeReversed = "range_reversed",
        /// The operands are the lengths of the destination and the source.
        LengthsDiffer = "lengths_differ",
        OutOfDomain = "out_of_domain",
        NoValue = "no_value",
        Panic = "panic",
        /// See [`crate::checks::Legend::report`], also for the next.
        Check = "check",
        Race = "race",
    }
}

/// What a pass must respect about an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The result depends on the operands and the work-item alone: it may be merged, moved or
    /// deleted.
    Pure,
    /// It may be deleted if its result is unused.
    Removable,
    /// It stays where it is.
    Acts,
    /// It holds regions.
    Construct,
    /// It ends a region.
    Terminator,
}

impl Op {
    pub fn binary(op: Binary) -> Self {
        Self::Binary { op, no_wrap: false }
    }

    pub fn effect(&self) -> Effect {
        use Op::*;
        match self {
            Unary(_)
            | Binary { .. }
            | Compare(_)
            | Convert(_)
            | Fma
            | MulAdd
            | Quick(_)
            | Select
            | Offset => Effect::Pure,
            Address(_) | Range(..) | BufferSize(_) | Hardware(..) | Argument(_) | Binding(_)
            | Record(_) | MayFault => Effect::Pure,
            Queue(Request::GroupItems | Request::Memory | Request::Record | Request::Scope) => {
                Effect::Pure
            }
            Enqueue(_) | Queue(_) => Effect::Acts,
            Slot { .. } | Load(Access { volatile: false, .. }) => Effect::Removable,
            Load(_) | Store(_) | Copy { .. } | Zero { .. } | Atomic { .. } => Effect::Acts,
            Fence(_) | Barrier(_) | Fault { .. } | Print | Call(_) => Effect::Acts,
            If(_) | Switch { .. } | Loop(_) | Block(_) => Effect::Construct,
            Break(_) | Continue(_) | Return | Unreachable => Effect::Terminator,
        }
    }

    /// The label that a construct carries.
    pub fn label(&self) -> Option<Label> {
        match *self {
            Self::If(label)
            | Self::Switch { label, .. }
            | Self::Loop(label)
            | Self::Block(label) => Some(label),
            _ => None,
        }
    }

    /// The label that a construct carries, or that a jump names.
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

impl Unary {
    pub fn is_float(self) -> bool {
        !matches!(self, Self::Not | Self::LeadingZeros | Self::TrailingZeros | Self::CountOnes)
    }
}

impl Binary {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FMin | Self::FMax)
    }

    pub fn is_commutative(self) -> bool {
        use Binary::*;
        !matches!(self, Sub | UDiv | SDiv | URem | SRem | Shl | UShr | SShr | FSub | FDiv)
    }
}

impl Compare {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe)
    }
}

impl AtomicOp {
    /// The arithmetic that it applies, if any.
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
        })
    }
}
