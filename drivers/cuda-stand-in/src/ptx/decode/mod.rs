//! Turns one instruction into operations. Each instruction's decoder takes the modifiers that it
//! knows, and any left over is an error.

mod approximate;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod memory;
mod moves;
mod soft_float;
mod warp;

use super::body::{Body, Symbol};
use super::tokens::{ParsedOperand, Tokens};
use super::types::{FundamentalKind, FundamentalType};
use super::{DecodedOp, Destination, Instruction, RegisterIndex, check, invalid};
use crate::error::Result;

struct Decoder<'a, 'm, 'b> {
    body: &'b mut Body<'a, 'm>,
    name: &'a str,
    modifiers: Vec<&'a str>,
    operands: Vec<ParsedOperand<'a>>,
    guard: Option<(RegisterIndex, bool)>,
    line: u32,
}

pub fn instruction<'a>(
    body: &mut Body<'a, '_>,
    guard: Option<(&'a str, bool)>,
    opcode: &'a str,
    tokens: &mut Tokens<'a>,
) -> Result<()> {
    let mut parts = opcode.split('.');
    let name = parts.next().unwrap_or_default();
    let line = tokens.line;
    check!(!name.is_empty(), "unknown directive `{opcode}`");
    let operands = tokens.list(";", Tokens::operand)?;
    let mut decoder =
        Decoder { body, name, modifiers: parts.collect(), operands, guard: None, line };
    decoder
        .decode(guard)
        .map_err(|error| error.code.because(format!("`{opcode}`: {}", error.reason)))
}

impl<'a> Decoder<'a, '_, '_> {
    fn decode(&mut self, guard: Option<(&'a str, bool)>) -> Result<()> {
        if let Some((name, wanted)) = guard {
            self.guard = Some((
                self.source(&ParsedOperand::Name(name, 0), FundamentalType::PREDICATE)?,
                wanted,
            ));
        }
        let is_float = self
            .modifiers
            .last()
            .and_then(|last| FundamentalType::named(last))
            .is_some_and(FundamentalType::is_float);
        match self.name {
            "ld" => self.load(),
            "st" => self.store(),
            "atom" | "red" => self.atomic(),
            "cvta" => self.convert_address(),
            "isspacep" => self.is_in_space(),
            "mov" => self.mov(),
            "selp" => self.select(),
            "setp" => self.set_predicate(),
            "set" => self.set_value(),
            "cvt" => self.convert(),
            "bra" | "brx" => self.branch(),
            "call" => self.call(),
            "shfl" => self.shuffle(),
            "vote" => self.vote(),
            "match" => self.match_lanes(),
            "redux" => self.reduce(),
            "elect" => self.elect(),
            "activemask" => self.active_mask(),
            "bar" if self.modifiers.first() == Some(&"warp") => self.warp_barrier(),
            "bar" | "barrier" => self.barrier(),
            "membar" | "fence" => self.fence(),
            "ret" | "exit" | "trap" => self.stop(),
            _ if is_float => self.float(),
            _ => self.integer(),
        }?;
        self.modifiers
            .first()
            .map_or(Ok(()), |modifier| invalid(format!("unknown modifier `.{modifier}`")))
    }

    /// Refuses the instruction before a target and a version of PTX, both times ten.
    fn needs(&self, sm: u64, version: u64) -> Result<()> {
        let module = &self.body.globals.module;
        check!(module.target_sm >= sm, "the target must be sm_{sm} or later");
        check!(
            module.version >= version,
            "the version must be {}.{} or later",
            version / 10,
            version % 10
        );
        Ok(())
    }

    fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        let index = self.modifiers.iter().position(|modifier| names.contains(modifier))?;
        Some(self.modifiers.remove(index))
    }

    fn required(&mut self, names: &[&str]) -> Result<&'a str> {
        self.one_of(names)
            .map_or_else(|| invalid(format!("one of the modifiers {names:?} is required")), Ok)
    }

    /// Takes the last modifier, which must be one of the types in the list.
    fn ty(&mut self, allowed: &str) -> Result<FundamentalType> {
        let name =
            self.modifiers.pop().filter(|name| allowed.split(' ').any(|known| known == *name));
        name.and_then(FundamentalType::named)
            .map_or_else(|| invalid(format!("the type must be one of {allowed}")), Ok)
    }

    fn operands<const N: usize>(&mut self) -> Result<[ParsedOperand<'a>; N]> {
        std::mem::take(&mut self.operands)
            .try_into()
            .or_else(|_| invalid(format!("expected {N} operands")))
    }

    fn register(
        &mut self,
        name: &str,
        ty: FundamentalType,
        may_be_wider: bool,
    ) -> Result<(RegisterIndex, FundamentalType)> {
        let Symbol::Register(register, declared) = self.body.symbol(name)? else {
            return invalid(format!("`{name}` is not an ordinary register"));
        };
        check!(
            ty.fits(declared, may_be_wider),
            "`{name}` has type {declared}, which does not match {ty}"
        );
        Ok((register, declared))
    }

    /// Whether registers may be wider than the instruction's type.
    fn is_relaxed(&self) -> bool {
        matches!(self.name, "ld" | "st" | "cvt")
    }

    fn source(
        &mut self,
        operand: &ParsedOperand<'_>,
        ty: FundamentalType,
    ) -> Result<RegisterIndex> {
        let ParsedOperand::Name(name, 0) = *operand else {
            return Ok(self.body.constant(operand.literal(ty)?));
        };
        match self.body.symbol(name)? {
            Symbol::Special(register)
                if matches!(self.name, "mov" | "cvt") && ty.fits(FundamentalType::U32, false) =>
            {
                Ok(register)
            }
            _ => Ok(self.register(name, ty, self.is_relaxed())?.0),
        }
    }

    /// Decodes a predicate source that may be negated.
    fn condition(&mut self, operand: &ParsedOperand<'_>) -> Result<RegisterIndex> {
        let ty = FundamentalType::PREDICATE;
        let ParsedOperand::Negated(name) = *operand else { return self.source(operand, ty) };
        let predicate = self.register(name, ty, false)?.0;
        self.temporary(ty, &[predicate], |[predicate, ..]| !predicate)
    }

    fn destination(
        &mut self,
        operand: &ParsedOperand<'_>,
        ty: FundamentalType,
    ) -> Result<Destination> {
        let (register, declared) = match *operand {
            ParsedOperand::Name("_", 0) => (self.body.register(ty), ty),
            ParsedOperand::Name(name, 0) => self.register(name, ty, self.is_relaxed())?,
            _ => return invalid("the destination must be a register"),
        };
        let sign = u64::from(ty.kind == FundamentalKind::Signed) << (ty.bits - 1);
        Ok(Destination { register, sign, above: declared.mask() & !ty.mask() })
    }

    fn emit(&mut self, op: DecodedOp) -> Result<()> {
        self.body.function.code.push(Instruction { guard: self.guard, line: self.line, op });
        Ok(())
    }

    /// Decodes an instruction whose operands are a destination and sources of these types.
    fn compute(
        &mut self,
        to: FundamentalType,
        from: &[FundamentalType],
        function: impl ComputeFn,
    ) -> Result<()> {
        let operands = std::mem::take(&mut self.operands);
        check!(operands.len() == from.len() + 1, "expected {} operands", from.len() + 1);
        let sources = operands[1..].iter().zip(from).map(|(operand, &ty)| self.source(operand, ty));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        self.assign(&operands[0], to, &sources, function)
    }

    fn assign(
        &mut self,
        to: &ParsedOperand<'_>,
        ty: FundamentalType,
        sources: &[RegisterIndex],
        function: impl ComputeFn,
    ) -> Result<()> {
        let to = self.destination(to, ty)?;
        self.emit_compute(to, ty, sources, function)
    }

    /// Computes a value in a register of its own, for an instruction that takes several steps.
    fn temporary(
        &mut self,
        ty: FundamentalType,
        sources: &[RegisterIndex],
        function: impl ComputeFn,
    ) -> Result<RegisterIndex> {
        let to = self.destination(&ParsedOperand::SINK, ty)?;
        self.emit_compute(to, ty, sources, function)?;
        Ok(to.register)
    }

    fn emit_compute(
        &mut self,
        to: Destination,
        ty: FundamentalType,
        sources: &[RegisterIndex],
        function: impl ComputeFn,
    ) -> Result<()> {
        let from = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(to.register));
        self.emit(DecodedOp::Compute { to, from, mask: ty.mask(), function: Box::new(function) })
    }
}

trait ComputeFn: Fn([u64; 4]) -> u64 + Send + Sync + 'static {}
impl<F: Fn([u64; 4]) -> u64 + Send + Sync + 'static> ComputeFn for F {}
