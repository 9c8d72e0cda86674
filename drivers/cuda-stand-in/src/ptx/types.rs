//! PTX's fundamental types, and which registers may hold them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FundamentalKind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// `.bf16`.
    BrainFloat,
    /// `.f16x2`.
    FloatPair,
    /// `.bf16x2`.
    BrainFloatPair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FundamentalType {
    pub kind: FundamentalKind,
    pub bits: u32,
}

impl FundamentalType {
    pub const PREDICATE: Self = Self { kind: FundamentalKind::Predicate, bits: 1 };
    pub const B32: Self = Self { kind: FundamentalKind::Bits, bits: 32 };
    pub const F16: Self = Self { kind: FundamentalKind::Float, bits: 16 };
    pub const F32: Self = Self { kind: FundamentalKind::Float, bits: 32 };
    pub const U32: Self = Self { kind: FundamentalKind::Unsigned, bits: 32 };
    pub const U64: Self = Self { kind: FundamentalKind::Unsigned, bits: 64 };

    pub fn named(name: &str) -> Option<Self> {
        match name {
            "pred" => return Some(Self::PREDICATE),
            "bf16" => return Some(Self { kind: FundamentalKind::BrainFloat, bits: 16 }),
            "f16x2" => return Some(Self { kind: FundamentalKind::FloatPair, bits: 32 }),
            "bf16x2" => return Some(Self { kind: FundamentalKind::BrainFloatPair, bits: 32 }),
            _ => {}
        }
        let (kind, bits) = name.split_at_checked(1)?;
        let kind = match kind {
            "b" => FundamentalKind::Bits,
            "u" => FundamentalKind::Unsigned,
            "s" => FundamentalKind::Signed,
            "f" if bits != "8" => FundamentalKind::Float,
            _ => return None,
        };
        matches!(bits, "8" | "16" | "32" | "64").then_some(Self { kind, bits: bits.parse().ok()? })
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits / 8)
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, FundamentalKind::Signed | FundamentalKind::Unsigned)
    }

    pub fn is_float(self) -> bool {
        matches!(self.element().kind, FundamentalKind::Float | FundamentalKind::BrainFloat)
    }

    pub fn is_brain_float(self) -> bool {
        self.element().kind == FundamentalKind::BrainFloat
    }

    #[inline]
    pub fn is_pair(self) -> bool {
        self != self.element()
    }

    /// The type of each half of a pair, or else the type itself.
    #[inline]
    pub fn element(self) -> Self {
        match self.kind {
            FundamentalKind::FloatPair => Self::F16,
            FundamentalKind::BrainFloatPair => Self { kind: FundamentalKind::BrainFloat, bits: 16 },
            _ => self,
        }
    }

    /// The number that these bits stand for in an integer type.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits;
        if self.kind == FundamentalKind::Signed {
            ((bits << unused) as i64 >> unused).into()
        } else {
            (bits & self.mask()).into()
        }
    }

    /// The least and the greatest number of an integer type.
    pub fn range(self) -> (i128, i128) {
        let least = if self.kind == FundamentalKind::Signed { -1 << (self.bits - 1) } else { 0 };
        (least, least + i128::from(self.mask()))
    }

    /// Whether an operand of this type may be a register of that one. `ld`, `st` and `cvt` allow a
    /// wider register.
    pub fn fits(self, register: Self, may_be_wider: bool) -> bool {
        let is_wider = may_be_wider && register.bits > self.bits && !self.is_brain_float();
        let kinds = [self.kind, register.kind];
        let is_compatible = !kinds.contains(&FundamentalKind::Predicate)
            && (kinds.contains(&FundamentalKind::Bits)
                || (self.is_integer() && register.is_integer()));
        self == register || (is_compatible && (self.bits == register.bits || is_wider))
    }
}

impl std::fmt::Display for FundamentalType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let letter = match self.kind {
            FundamentalKind::Predicate => return f.write_str(".pred"),
            FundamentalKind::BrainFloat => return f.write_str(".bf16"),
            FundamentalKind::FloatPair => return f.write_str(".f16x2"),
            FundamentalKind::BrainFloatPair => return f.write_str(".bf16x2"),
            FundamentalKind::Bits => 'b',
            FundamentalKind::Unsigned => 'u',
            FundamentalKind::Signed => 's',
            FundamentalKind::Float => 'f',
        };
        write!(f, ".{letter}{}", self.bits)
    }
}
