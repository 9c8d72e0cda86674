//! Loads, stores, atomics, and conversions of addresses.

use super::Decoder;
use super::float::on_halves;
use super::soft_float::{Arithmetic, Format};
use crate::error::Result;
use crate::ptx::body::Symbol;
use crate::ptx::tokens::ParsedOperand;
use crate::ptx::types::FundamentalType;
use crate::ptx::{AddressSpan, Compute, DecodedAddress, DecodedOp, Space, check, invalid};

const STORED: &str = "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";
pub const SCOPES: [&str; 3] = ["cta", "gpu", "sys"];

/// The result of converting a generic address to a state space that it does not lie in.
const WILD_ADDRESS: u64 = 0x0bad_0000_fbad_0000;

impl<'a> Decoder<'a, '_, '_> {
    fn space(&mut self) -> Space {
        Space::NAMES
            .into_iter()
            .find(|(name, _)| self.flag(name))
            .map_or(Space::Generic, |(_, space)| space)
    }

    fn named_space(&mut self) -> Result<Space> {
        let space = self.space();
        check!(space != Space::Generic, "a state space is required");
        Ok(space)
    }

    fn address(
        &mut self,
        operand: &ParsedOperand<'_>,
        mut space: Space,
        bytes: u64,
    ) -> Result<DecodedAddress> {
        let ParsedOperand::Address(inner) = operand else {
            return invalid("expected an address in brackets");
        };
        let ParsedOperand::Name(name, offset) = **inner else {
            return invalid("an address starts with a name");
        };
        check!(i32::try_from(offset as i64).is_ok(), "an offset has 32 bits");
        let is_wide = matches!(space, Space::Global | Space::Generic);
        let (base, mask) = match self.body.symbol(name)? {
            Symbol::Register(register, ty) => {
                let fits = !ty.is_float() && (ty.bits == 64 || (ty.bits == 32 && !is_wide));
                check!(fits, "`{name}` has type {ty}, which is no {space:?} address");
                (register, ty.mask())
            }
            Symbol::Variable(register, declared) if declared == space => (register, u64::MAX),
            Symbol::Parameter(parameter) if space == Space::Param => {
                let span = AddressSpan { address: 0, bytes: parameter.bytes };
                check!(span.offset_of(offset, bytes).is_some(), "the access leaves `{name}`");
                space = Space::Local;
                (parameter.register, u64::MAX)
            }
            _ => return invalid(format!("`{name}` is not in the {space:?} space")),
        };
        Ok(DecodedAddress { space, base, offset, mask })
    }

    /// Takes the modifiers that order an access. One thread runs at a time, so all accesses are in
    /// order anyway.
    fn ordering(&mut self, space: Space, strongest: &str) -> Result<bool> {
        let scoped = self.one_of(&["relaxed", strongest]).is_some();
        if scoped {
            self.required(&SCOPES)?;
        }
        let ordered = scoped || self.flag("volatile");
        check!(
            !ordered || matches!(space, Space::Global | Space::Shared | Space::Generic),
            "{space:?} has no ordering"
        );
        Ok(ordered)
    }

    fn elements(
        &mut self,
        operand: ParsedOperand<'a>,
        ty: FundamentalType,
    ) -> Result<Vec<ParsedOperand<'a>>> {
        let count = self.one_of(&["v2", "v4"]).map_or(1, |width| if width == "v2" { 2 } else { 4 });
        let elements =
            if let ParsedOperand::Vector(elements) = operand { elements } else { vec![operand] };
        check!(elements.len() == count, "expected {count} elements");
        check!(count as u32 * ty.bits <= 128, "a vector has at most 128 bits");
        Ok(elements)
    }

    pub(super) fn load(&mut self) -> Result<()> {
        let ty = self.ty(STORED)?;
        let space = self.space();
        if !self.ordering(space, "acquire")? && space == Space::Global {
            self.flag("nc");
        }
        let [to, address] = self.operands()?;
        let to = self
            .elements(to, ty)?
            .iter()
            .map(|to| self.destination(to, ty))
            .collect::<Result<Vec<_>>>()?;
        let address = self.address(&address, space, ty.bytes() * to.len() as u64)?;
        self.emit(DecodedOp::Load { address, size: ty.bytes() as usize, to })
    }

    pub(super) fn store(&mut self) -> Result<()> {
        let ty = self.ty(STORED)?;
        let space = self.space();
        self.ordering(space, "release")?;
        let [address, from] = self.operands()?;
        let from = self
            .elements(from, ty)?
            .iter()
            .map(|from| self.source(from, ty))
            .collect::<Result<Vec<_>>>()?;
        let address = self.address(&address, space, ty.bytes() * from.len() as u64)?;
        check!(
            !matches!(address.space, Space::Const | Space::Param),
            "the {space:?} space is read-only"
        );
        self.emit(DecodedOp::Store { address, size: ty.bytes() as usize, from })
    }

    fn atomic_float_add(&mut self, ty: FundamentalType) -> Result<Compute> {
        let format = Format::plain(ty.element());
        let add = move |format: Format, a, b| format.arithmetic(Arithmetic::Add, [a, b, 0]);
        if format.bits == 16 {
            self.required(&["noftz"])?;
            let half = if ty.is_pair() { [60, 62] } else { [70, 63] };
            self.needs_half_arithmetic(ty, half, [90, 78])?;
        } else if format.bits == 64 {
            self.needs(60, 50)?;
        }
        if ty.is_pair() {
            return Ok(Box::new(on_halves(move |[old, b, ..]| add(format, old, b))));
        }
        Ok(Box::new(move |[old, b, _, is_global]| {
            add(Format { flush: format.bits == 32 && is_global != 0, ..format }, old, b)
        }))
    }

    fn atomic_function(&mut self, name: &str) -> Result<(FundamentalType, Compute)> {
        let ty = self.ty(match name {
            "add" => "u32 s32 u64 f16 f16x2 bf16 bf16x2 f32 f64",
            "min" | "max" => "u32 s32 u64 s64",
            "inc" | "dec" => "u32",
            "cas" => "b16 b32 b64",
            _ => "b32 b64",
        })?;
        if ty.bits == 16 && name == "cas" {
            self.needs(70, 63)?;
        }
        let function: Compute = match name {
            "add" if ty.is_float() => self.atomic_float_add(ty)?,
            "add" => Box::new(|[old, b, ..]| old.wrapping_add(b)),
            "min" => Box::new(move |[old, b, ..]| ty.integer(old).min(ty.integer(b)) as u64),
            "max" => Box::new(move |[old, b, ..]| ty.integer(old).max(ty.integer(b)) as u64),
            "inc" => Box::new(|[old, limit, ..]| if old >= limit { 0 } else { old + 1 }),
            "dec" => {
                Box::new(|[old, limit, ..]| if old == 0 || old > limit { limit } else { old - 1 })
            }
            "and" => Box::new(|[old, b, ..]| old & b),
            "or" => Box::new(|[old, b, ..]| old | b),
            "xor" => Box::new(|[old, b, ..]| old ^ b),
            "exch" => Box::new(|[_, new, ..]| new),
            _ => Box::new(|[old, expected, new, _]| if old == expected { new } else { old }),
        };
        Ok((ty, function))
    }

    pub(super) fn atomic(&mut self) -> Result<()> {
        const ORDERS: [&str; 4] = ["relaxed", "release", "acquire", "acq_rel"];
        const NAMES: [&str; 10] =
            ["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"];
        let space = self.space();
        check!(
            matches!(space, Space::Global | Space::Shared | Space::Generic),
            "{space:?} has no atomics"
        );
        // `red` is `atom` without a result, and so without the orders and operations that need one.
        let left_out = if self.name == "red" { 2 } else { 0 };
        if self.name == "red" {
            self.operands.insert(0, ParsedOperand::SINK);
        }
        self.one_of(&ORDERS[..ORDERS.len() - left_out]);
        self.one_of(&SCOPES);
        let name = self.required(&NAMES[..NAMES.len() - left_out])?;
        let (ty, function) = self.atomic_function(name)?;
        if name != "cas" {
            self.operands.extend(self.operands.last().cloned());
        }
        let [to, address, first, second] = self.operands()?;
        let to = self.destination(&to, ty)?.register;
        let from = [self.source(&first, ty)?, self.source(&second, ty)?];
        let address = self.address(&address, space, ty.bytes())?;
        self.emit(DecodedOp::Atomic { address, size: ty.bytes() as usize, to, from, function })
    }

    pub(super) fn convert_address(&mut self) -> Result<()> {
        let ty = self.ty("u64")?;
        let space = self.named_space()?;
        if self.flag("to") {
            return self.compute(ty, &[ty], move |[generic, ..]| match Space::resolve(generic) {
                (found, address) if found == space => address,
                _ => WILD_ADDRESS,
            });
        }
        let [to, from] = self.operands()?;
        let (from, offset) = match from {
            ParsedOperand::Name(name, offset)
                if let Symbol::Variable(address, declared) = self.body.symbol(name)? =>
            {
                check!(declared == space, "`{name}` is not in the {space:?} space");
                (address, offset)
            }
            _ => (self.source(&from, ty)?, 0),
        };
        self.assign(&to, ty, &[from], move |[address, ..]| {
            address.wrapping_add(offset).wrapping_add(space.window())
        })
    }

    pub(super) fn is_in_space(&mut self) -> Result<()> {
        let space = self.named_space()?;
        self.compute(FundamentalType::PREDICATE, &[FundamentalType::U64], move |[generic, ..]| {
            (Space::resolve(generic).0 == space).into()
        })
    }
}
