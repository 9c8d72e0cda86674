//! Constants, and the operations on them that `OpSpecConstantOp` holds.

use std::rc::Rc;

use ::spirv::{Op, SamplerAddressingMode, SamplerFilterMode};
use petrary_target::image::{AddressMode, FilterMode, Sampler};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::binary::{Id, Instruction};
use super::types::{SharedType, SpirvType};
use super::{ModuleTranslator, Result, fail, function, require};
use crate::ir::{self, Binary, Builder, Conversion, Function, Module, Type, Value, VarId, eval};

/// One lane of a constant: its bits, added to the address of a variable if it has a `base`.
#[derive(Clone, Copy, Default)]
pub struct ConstantLane {
    pub bits: u64,
    pub base: Option<VarId>,
}

#[derive(Clone)]
pub enum ConstantValue {
    /// Null or undefined, of any type.
    Zero,
    Lanes(SmallVec<[ConstantLane; 2]>),
    Members(Rc<[ConstantValue]>),
    /// The value depends on the group size that the launch chooses, so each use computes it.
    Deferred,
}

#[derive(Clone)]
pub struct TypedConstant {
    pub ty: SharedType,
    pub value: ConstantValue,
}

impl ConstantValue {
    fn of_bits(bits: u64) -> Self {
        Self::Lanes(smallvec![ConstantLane { bits, base: None }])
    }

    /// Returns the lanes of a value of this type, which is not an aggregate.
    pub fn lanes(&self, ty: &SpirvType) -> Result<SmallVec<[ConstantLane; 2]>> {
        match self {
            Self::Zero => Ok(smallvec![ConstantLane::default(); ty.lanes.len()]),
            Self::Lanes(lanes) if lanes.len() == ty.lanes.len() => Ok(lanes.clone()),
            Self::Deferred => fail("the constant depends on the group size"),
            _ => fail(format!("the constant does not have the type {}", ty.id)),
        }
    }
}

impl<'a> ModuleTranslator<'a> {
    /// Returns a constant, or the address of a variable that lies outside the work-item.
    pub(super) fn constant(&mut self, id: Id) -> Result<TypedConstant> {
        if let Some(constant) = self.constants.get(&id) {
            return constant.clone();
        }
        let inst = self.index.definition(id)?;
        require!(inst.op == Op::Variable, "{id} has no value here");
        let base = self.variable(inst).map_err(|error| self.index.locate(inst, error))?;
        let value = ConstantValue::Lanes(smallvec![ConstantLane { bits: 0, base: Some(base) }]);
        Ok(TypedConstant { ty: self.ty(inst.ty)?, value })
    }

    /// Returns the value of an id if it is a constant integer, extended with zeros.
    pub(super) fn known_integer(&self, id: Id) -> Option<u64> {
        let TypedConstant { ty, value } = self.constants.get(&id)?.as_ref().ok()?;
        match (&value.lanes(ty).ok()?[..], ty.scalar().ok()?.is_int()) {
            (&[ConstantLane { bits, base: None }], true) => Some(bits),
            _ => None,
        }
    }

    pub(super) fn integer(&self, id: Id) -> Result<u64> {
        if let Some(Err(error)) = self.constants.get(&id) {
            return Err(error.clone());
        }
        self.known_integer(id).map_or_else(|| fail(format!("{id} is not a constant integer")), Ok)
    }

    pub(super) fn read_constant(&mut self, inst: Instruction<'a>) -> Result<TypedConstant> {
        let ty = self.ty(inst.ty)?;
        let is_deferred = |id| {
            matches!(
                self.constants.get(&id),
                Some(Ok(TypedConstant { value: ConstantValue::Deferred, .. }))
            )
        };
        let value = match (inst.op, inst.words) {
            (Op::Undef | Op::ConstantNull, _) => ConstantValue::Zero,
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => ConstantValue::of_bits(1),
            (Op::ConstantFalse | Op::SpecConstantFalse, _) => ConstantValue::of_bits(0),
            (Op::SpecConstant, _) if self.group_dimension(inst.id).is_some() => {
                ConstantValue::Deferred
            }
            (Op::Constant | Op::SpecConstant, words) => {
                let bits = words.iter().rfold(0, |high, &low| high << 32 | u64::from(low));
                ConstantValue::of_bits(bits & ty.scalar()?.mask())
            }
            (Op::ConstantSampler, _) => ConstantValue::of_bits(sampler_code(inst)?.into()),
            _ if inst.ids_from(0).any(is_deferred) => ConstantValue::Deferred,
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => self.composite(inst, &ty)?,
            (Op::CompositeExtract, [_, path @ ..]) => {
                let whole = self.constant(inst.id_at(0)?)?;
                let part = path.iter().try_fold(whole, |whole, &index| member(&whole, index))?;
                require!(part.ty.matches(&ty), "the member has another type");
                part.value
            }
            (Op::CompositeInsert, [_, _, path @ ..]) if ty.is_aggregate() => {
                let part = self.constant(inst.id_at(0)?)?;
                let whole = self.constant(inst.id_at(1)?)?;
                require!(whole.ty.matches(&ty), "the composite has another type");
                self.with_member(&whole, path, &part)?
            }
            _ => {
                let (function, results) = function::translate_constant(self, inst)?;
                ConstantValue::Lanes(evaluate(&function, &results)?)
            }
        };
        Ok(TypedConstant { ty, value })
    }

    fn composite(&mut self, inst: Instruction<'a>, ty: &SpirvType) -> Result<ConstantValue> {
        let members = inst.ids_from(0).map(|id| self.constant(id));
        join(ty, &members.collect::<Result<Vec<_>>>()?)
    }

    /// Returns `whole` with `part` in place of the member that the indices of `path` lead to.
    fn with_member(
        &mut self,
        whole: &TypedConstant,
        path: &[u32],
        part: &TypedConstant,
    ) -> Result<ConstantValue> {
        let Some((&first, rest)) = path.split_first() else {
            require!(part.ty.matches(&whole.ty), "the member has another type");
            return Ok(part.value.clone());
        };
        let changed = self.with_member(&member(whole, first)?, rest, part)?;
        self.spend(whole.ty.member_count())?;
        let members = (0..whole.ty.member_count() as u32).map(|index| member(whole, index));
        let mut members = members.collect::<Result<Vec<_>>>()?;
        members[first as usize].value = changed;
        join(&whole.ty, &members)
    }
}

/// Returns the constant of a composite type that has these members.
fn join(ty: &SpirvType, members: &[TypedConstant]) -> Result<ConstantValue> {
    require!(members.len() as u64 == ty.member_count(), "it has the wrong number of members");
    for (index, member) in (0..).zip(members) {
        require!(member.ty.matches(&ty.member(index)?.ty), "member {index} has another type");
    }
    if ty.is_aggregate() {
        return Ok(ConstantValue::Members(members.iter().map(|it| it.value.clone()).collect()));
    }
    let mut lanes = SmallVec::new();
    for member in members {
        lanes.extend(member.value.lanes(&member.ty)?);
    }
    Ok(ConstantValue::Lanes(lanes))
}

fn member(whole: &TypedConstant, index: u32) -> Result<TypedConstant> {
    let ty = whole.ty.member(index.into())?.ty;
    let value = match &whole.value {
        ConstantValue::Zero => ConstantValue::Zero,
        ConstantValue::Members(members) => members[index as usize].clone(),
        value => {
            require!(!whole.ty.is_aggregate(), "the constant has another type");
            let count = ty.lanes.len();
            ConstantValue::Lanes(value.lanes(&whole.ty)?[index as usize * count..][..count].into())
        }
    };
    Ok(TypedConstant { ty, value })
}

fn sampler_code(inst: Instruction<'_>) -> Result<u32> {
    let address = match inst.enumerant(0, SamplerAddressingMode::from_u32)? {
        SamplerAddressingMode::None => AddressMode::None,
        SamplerAddressingMode::ClampToEdge => AddressMode::ClampToEdge,
        SamplerAddressingMode::Clamp => AddressMode::ClampToBorder,
        SamplerAddressingMode::Repeat => AddressMode::Repeat,
        SamplerAddressingMode::RepeatMirrored => AddressMode::MirroredRepeat,
    };
    let filter = match inst.enumerant(2, SamplerFilterMode::from_u32)? {
        SamplerFilterMode::Nearest => FilterMode::Nearest,
        SamplerFilterMode::Linear => FilterMode::Linear,
    };
    let normalised = if inst.word(1)? != 0 { Sampler::NORMALISED_BIT } else { 0 };
    Ok(address as u32 | filter as u32 | normalised)
}

/// Runs a function without branches or memory, and returns these of its values.
fn evaluate(function: &Function, results: &[Value]) -> Result<SmallVec<[ConstantLane; 2]>> {
    let mut known = FxHashMap::default();
    let lane = |known: &FxHashMap<Value, ConstantLane>, value: Value| {
        let constant = function.as_constant(value).map(|bits| ConstantLane { bits, base: None });
        let found = constant.or(known.get(&value).copied());
        found.map_or_else(|| fail("its value cannot be computed when compiling"), Ok)
    };
    for inst in &function.body.insts {
        let &[result] = &inst.results[..] else { continue };
        let args = inst.args.iter().map(|&arg| lane(&known, arg));
        let Ok(args) = args.collect::<Result<Vec<_>>>() else { continue };
        let types = Vec::from_iter(inst.args.iter().map(|&arg| function.ty(arg)));
        known.extend(apply(&inst.op, &args, &types, function.ty(result)).map(|it| (result, it)));
    }
    results.iter().map(|&result| lane(&known, result)).collect()
}

fn apply(op: &ir::Op, args: &[ConstantLane], types: &[Type], result: Type) -> Option<ConstantLane> {
    use Conversion::{IntToPtr, PtrToInt, Space};
    match (op, args) {
        (&ir::Op::Address(variable), _) => Some(ConstantLane { bits: 0, base: Some(variable) }),
        (ir::Op::Convert(Space | PtrToInt | IntToPtr), &[pointer]) => Some(pointer),
        (ir::Op::Select, &[test, a, b]) => Some(if test.bits != 0 { a } else { b }),
        (ir::Op::Offset, &[a, b]) | (ir::Op::Binary { op: Binary::Add, .. }, &[a, b])
            if b.base.is_none() =>
        {
            Some(ConstantLane { bits: a.bits.wrapping_add(b.bits) & result.mask(), ..a })
        }
        _ if args.iter().any(|arg| arg.base.is_some()) || !is_valid(op, types, result) => None,
        _ => {
            let bits = Vec::from_iter(args.iter().map(|arg| arg.bits));
            Some(ConstantLane {
                bits: eval::evaluate(op, *types.first()?, result, &bits)?,
                base: None,
            })
        }
    }
}

/// Returns whether an operation takes and gives these types.
fn is_valid(op: &ir::Op, types: &[Type], result: Type) -> bool {
    let mut builder = Builder::new("", types, &[]);
    let args = Vec::from_iter((0..types.len()).map(|index| builder.param(index)));
    builder.value(op.clone(), &args, result);
    ir::verify(&Module { functions: vec![builder.finish()], ..Module::default() }).is_ok()
}
