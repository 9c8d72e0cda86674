//! Compile-time evaluation of constant expressions, and of the initial data of variables outside
//! functions.

use smallvec::{SmallVec, smallvec};

use super::ast::{ExprId, ExprKind, Initializer, Operation, StaticData, TypedAst, VariableId};
use super::int128;
use super::types::CType;
use crate::builtins::{BuiltinDestination, CScalar, Overload};
use crate::front::stack::with_stack;
use crate::ir::{self, Builder, Op, Values, eval};

/// The most bytes of initial data that a program may have.
pub const MAX_DATA_BYTES: u64 = 1 << 29;

/// A constant scalar, or an address as a byte offset from the variable `base`.
#[derive(Clone, Copy, Default)]
pub struct ConstantValue {
    pub bits: u64,
    pub base: Option<VariableId>,
}

type ConstantLanes = SmallVec<[ConstantValue; 4]>;

impl ConstantValue {
    fn number(bits: u64) -> Self {
        Self { bits, base: None }
    }

    /// Returns the bits, unless the constant is an address.
    pub fn as_number(self) -> Option<u64> {
        self.base.is_none().then_some(self.bits)
    }
}

/// Casts the bits of a scalar as C does.
pub fn convert(bits: u64, from: CScalar, to: CScalar) -> u64 {
    let through =
        |conversion| eval::evaluate(&Op::Convert(conversion), from.ty(), to.ty(), &[bits]);
    from.conversion(to).and_then(through).unwrap_or_else(|| match (from.is_float(), to) {
        (true, _) => u64::from(eval::float(from.ty(), bits) != 0.0),
        (false, CScalar::Bool) => u64::from(bits != 0),
        (false, _) => to.encode(bits as f64),
    })
}

/// Folds an operation on one lane of constants, of type `from`, into a result of type `to`.
pub fn apply(operation: Operation, from: ir::Type, to: ir::Type, args: &[u64]) -> Option<u64> {
    match operation {
        Operation::Offset => Some(args[0].wrapping_add(args[1])),
        Operation::CompareSwapped(_) => {
            eval::evaluate(&operation.op(), from, to, &[args[1], args[0]])
        }
        Operation::AddMul => {
            eval::evaluate(&operation.op(), from, to, &[args[1], args[2], args[0]])
        }
        _ => eval::evaluate(&operation.op(), from, to, args),
    }
}

/// Evaluates a call of a built-in function by running its IR, if that is straight-line arithmetic.
/// Each argument is the type and the bits of its lanes.
pub fn call_builtin(overload: &Overload, args: &[(CScalar, Vec<u64>)]) -> Option<Vec<u64>> {
    let mut builder = Builder::new("", &[], &[]);
    let constants = |(scalar, lanes): &(CScalar, Vec<u64>)| {
        lanes.iter().map(|&bits| builder.constant(scalar.ty(), bits)).collect()
    };
    let args: Vec<Values> = args.iter().map(constants).collect();
    let module = &mut Default::default();
    let library = &mut Default::default();
    let results =
        overload.write(BuiltinDestination { module, library, builder: &mut builder }, &args);
    let function = builder.finish();
    let mut bits: Vec<_> = (0..function.value_count())
        .map(|index| function.as_constant(ir::Value::new(index)))
        .collect();
    for inst in function.body.insts.iter().filter(|inst| inst.op != Op::Return) {
        let (&first, &result) = inst.args.first().zip(inst.results.first())?;
        let args = inst.args.iter().map(|arg| bits[arg.index()]).collect::<Option<Vec<_>>>()?;
        bits[result.index()] =
            eval::evaluate(&inst.op, function.ty(first), function.ty(result), &args);
    }
    results.iter().map(|result| bits[result.index()]).collect()
}

pub enum InitializerError {
    NotConstant(ExprId),
    TooLarge,
}

impl TypedAst {
    /// Evaluates each lane of an rvalue, or returns `None` if it is not constant.
    pub fn evaluate(&self, id: ExprId) -> Option<ConstantLanes> {
        match self.as_constant(id) {
            Some(bits) => Some(smallvec![ConstantValue::number(bits)]),
            None => with_stack(|| self.evaluate_operation(id)),
        }
    }

    /// Evaluates a scalar number of any width, or returns `None` if it is not constant.
    pub fn evaluate_bits(&self, id: ExprId) -> Option<u128> {
        let append =
            |high: u128, low: &ConstantValue| Some(high << 64 | u128::from(low.as_number()?));
        self.evaluate(id)?.iter().try_rfold(0, append)
    }

    fn evaluate_operation(&self, id: ExprId) -> Option<ConstantLanes> {
        let ty = self.ty(id);
        Some(match self[id].kind {
            ExprKind::WideConstant(words) => words.map(ConstantValue::number)[..].into(),
            ExprKind::Convert(operand)
                if ty.is_int128() || self.ty(operand).is_int128() && ty != CType::Void =>
            {
                let bits = self.evaluate_bits(operand)?;
                lanes_of(int128::evaluate_conversion(bits, self.ty(operand), ty), ty)
            }
            ExprKind::Apply(operation, ref operands)
                if let CType::Int128 { is_signed } = self.ty(operands[0]) =>
            {
                let operands = operands[..operation.arity()].iter();
                let bits: Option<Vec<_>> = operands.map(|&it| self.evaluate_bits(it)).collect();
                lanes_of(int128::evaluate(operation, is_signed, &bits?), ty)
            }
            ExprKind::Address(lvalue) => smallvec![self.address(lvalue)?],
            ExprKind::Read(lvalue) => self.read_constant(lvalue)?,
            ExprKind::Splat(scalar) => smallvec![self.evaluate(scalar)?[0]; ty.lanes()],
            ExprKind::Vector(ref parts) => parts
                .iter()
                .map(|&part| self.evaluate(part))
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect(),
            ExprKind::Swizzle(vector, picks) => {
                swizzle(&self.evaluate(vector)?, &picks[..ty.lanes()])
            }
            ExprKind::Convert(operand) if ty != CType::Void => {
                match (self.ty(operand), ty, self.evaluate(operand)?) {
                    (CType::Numbers(from, _), CType::Numbers(to, _), lanes) => lanes
                        .iter()
                        .map(|lane| {
                            Some(ConstantValue::number(convert(lane.as_number()?, from, to)))
                        })
                        .collect::<Option<_>>()?,
                    (.., lanes) => lanes,
                }
            }
            ExprKind::Apply(Operation::Offset, [pointer, bytes, _]) => {
                smallvec![self.offset_address(self.evaluate(pointer)?[0], bytes)?]
            }
            ExprKind::Apply(operation, ref operands) => {
                let operands = &operands[..operation.arity()];
                let values = operands
                    .iter()
                    .map(|&operand| self.evaluate(operand))
                    .collect::<Option<Vec<_>>>()?;
                let from = self.types.lane_type(self.ty(operands[0]));
                let to = self.types.lane_type(ty);
                let lane = |lane: usize| {
                    let args = values
                        .iter()
                        .map(|value| value[lane].as_number())
                        .collect::<Option<Vec<_>>>()?;
                    apply(operation, from, to, &args).map(ConstantValue::number)
                };
                (0..ty.lanes()).map(lane).collect::<Option<_>>()?
            }
            ExprKind::Conditional([test, then, otherwise]) => {
                self.evaluate(if self.evaluate(test)?[0].as_number()? != 0 {
                    then
                } else {
                    otherwise
                })?
            }
            ExprKind::Comma([first, second]) => self.evaluate(first).and(self.evaluate(second))?,
            ExprKind::Builtin(ref overload, ref args) => self.evaluate_builtin(overload, args)?,
            _ => return None,
        })
    }

    fn evaluate_builtin(&self, overload: &Overload, args: &[ExprId]) -> Option<ConstantLanes> {
        let argument = |&arg: &ExprId| {
            let lanes = self.evaluate(arg)?;
            let bits = lanes.iter().map(|lane| lane.as_number()).collect::<Option<_>>()?;
            Some((self.ty(arg).numbers()?.0, bits))
        };
        let args = args.iter().map(argument).collect::<Option<Vec<_>>>()?;
        Some(call_builtin(overload, &args)?.into_iter().map(ConstantValue::number).collect())
    }

    fn offset_address(&self, address: ConstantValue, bytes: ExprId) -> Option<ConstantValue> {
        Some(ConstantValue {
            bits: address.bits.wrapping_add(self.evaluate(bytes)?[0].as_number()?),
            ..address
        })
    }

    fn address(&self, lvalue: ExprId) -> Option<ConstantValue> {
        match self[lvalue].kind {
            ExprKind::Variable(id)
                if matches!(self[id].ty.space, Some(ir::Space::Constant | ir::Space::Global)) =>
            {
                Some(ConstantValue { bits: 0, base: Some(id) })
            }
            ExprKind::Deref(pointer) => Some(self.evaluate(pointer)?[0]),
            ExprKind::Part { whole, bytes, .. } => self.offset_address(self.address(whole)?, bytes),
            _ => None,
        }
    }

    /// Returns the data of the read-only variable that holds the whole lvalue, and the lvalue's
    /// offset in it.
    fn data_at(&self, lvalue: ExprId) -> Option<(&StaticData, u64)> {
        let address = self.address(lvalue)?;
        let variable = &self[address.base?];
        let end = address.bits.checked_add(self.types.size(self.ty(lvalue))?)?;
        let is_fixed = variable.ty.is_read_only()
            && !variable.ty.is_volatile
            && end <= self.types.size(variable.ty.ty)?;
        if !is_fixed {
            return None;
        }
        Some((variable.data.as_ref()?, address.bits))
    }

    /// Reads the lanes of an lvalue in a read-only variable.
    fn read_constant(&self, lvalue: ExprId) -> Option<ConstantLanes> {
        let ty = self.ty(lvalue);
        if let ExprKind::Swizzle(vector, picks) = self[lvalue].kind {
            return Some(swizzle(&self.read_constant(vector)?, &picks[..ty.lanes()]));
        }
        let (data, start) = self.data_at(lvalue)?;
        let size = u64::from(self.types.lane_type(ty).bytes());
        let lane = |offset: u64| {
            let byte = |index: u64| u64::from(data.bytes.get(index as usize).copied().unwrap_or(0));
            let bits = (offset..offset + size).rev().fold(0, |bits, index| bits << 8 | byte(index));
            let base = data.bases.range(offset.saturating_sub(7)..offset + size).next();
            let is_whole = base.is_none_or(|(&at, _)| at == offset && size == 8);
            let bits = if ty == CType::BOOL { bits.min(1) } else { bits };
            is_whole.then_some(ConstantValue { bits, base: base.map(|(_, &base)| base) })
        };
        (0..ty.lanes() as u64).map(|index| lane(start + index * size)).collect()
    }

    /// Evaluates an initializer into bytes, of which there may be at most `room`.
    pub fn evaluate_initializer(
        &self,
        initializer: &Initializer,
        room: u64,
    ) -> Result<StaticData, InitializerError> {
        let mut data = StaticData { bytes: initializer.bytes.clone(), ..StaticData::default() };
        self.write_initializer(initializer, 0, room, &mut data)?;
        Ok(data)
    }

    fn write_initializer(
        &self,
        initializer: &Initializer,
        start: u64,
        room: u64,
        data: &mut StaticData,
    ) -> Result<(), InitializerError> {
        for &(offset, part) in &initializer.parts {
            let ty = self.ty(part);
            let start = start + offset;
            let end = start + self.types.size(ty).unwrap_or(0);
            if end > room {
                return Err(InitializerError::TooLarge);
            }
            data.bytes.resize(data.bytes.len().max(end as usize), 0);
            data.bytes[start as usize..end as usize].fill(0);
            data.bases.extract_if(start.saturating_sub(7)..end, |_, _| true).for_each(drop);
            match self[part].kind {
                ExprKind::Zeros => {}
                ExprKind::Read(lvalue)
                    if let ExprKind::Temporary(id) = self[lvalue].kind
                        && let Some(inner) = &self[id].initializer =>
                {
                    with_stack(|| self.write_initializer(inner, start, room, data))?;
                }
                ExprKind::Read(lvalue)
                    if ty.is_aggregate()
                        && let Some((source, from)) = self.data_at(lvalue) =>
                {
                    let bytes = source.bytes.iter().skip(from as usize);
                    for (to, from) in data.bytes[start as usize..end as usize].iter_mut().zip(bytes)
                    {
                        *to = *from;
                    }
                    data.bases.extend(
                        source
                            .bases
                            .range(from..from + end - start)
                            .map(|(at, &base)| (at - from + start, base)),
                    );
                }
                _ => {
                    if ty.is_aggregate() {
                        return Err(InitializerError::NotConstant(part));
                    }
                    let lanes = self.evaluate(part).ok_or(InitializerError::NotConstant(part))?;
                    let size = self.types.lane_type(ty).bytes() as usize;
                    for (lane, at) in lanes.iter().zip((start as usize..).step_by(size)) {
                        data.bytes[at..at + size].copy_from_slice(&lane.bits.to_le_bytes()[..size]);
                        data.bases.extend(lane.base.map(|base| (at as u64, base)));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Splits the bits of a scalar number into its one or two lanes.
fn lanes_of(bits: u128, ty: CType) -> ConstantLanes {
    ir::int128::split(bits).map(ConstantValue::number)[..ty.lanes()].into()
}

fn swizzle(lanes: &[ConstantValue], picks: &[u8]) -> ConstantLanes {
    picks.iter().map(|&pick| lanes.get(usize::from(pick)).copied().unwrap_or_default()).collect()
}
