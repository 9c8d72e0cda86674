//! Calls of the built-in functions of OpenCL C, by their names.

use std::ops::Range;

use super::FunctionTranslator;
use crate::builtins::{self, BuiltinDestination, BuiltinType, CScalar};
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::types::{SpirvType, SpirvTypeKind};
use crate::front::spirv::{Result, fail, require};
use crate::ir::{Compare, Conversion, Type, Value, Values};

/// How an instruction reads its integers, which have no sign of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signedness {
    Signed,
    Unsigned,
}

/// An argument of a built-in function.
#[derive(Clone)]
pub struct LibraryArgument {
    pub values: Values,
    pub ty: BuiltinType,
}

/// Returns the C type for a number.
pub fn c_scalar(ty: Type, sign: Signedness) -> Result<CScalar> {
    match CScalar::from_ir(ty) {
        Some(scalar) if ty.is_int() && sign == Signedness::Unsigned => Ok(scalar.unsigned()),
        Some(scalar) if ty != Type::Bool => Ok(scalar),
        _ => fail(format!("it cannot take or give a `{ty}`")),
    }
}

/// Returns the element and the lane count of a scalar or a vector of numbers.
fn numbers_of(ty: &SpirvType, sign: Signedness) -> Option<(CScalar, u8)> {
    let is_numbers = matches!(ty.kind, SpirvTypeKind::Scalar | SpirvTypeKind::Sequence { .. });
    let scalar = c_scalar(ty.scalar().ok()?, sign).ok()?;
    (is_numbers && is_vector_length(ty.lanes.len())).then_some((scalar, ty.lanes.len() as u8))
}

fn is_vector_length(lanes: usize) -> bool {
    matches!(lanes, 1..=4 | 8 | 16)
}

impl<'a> FunctionTranslator<'_, 'a> {
    /// Returns the argument for these lanes. A bool becomes an `int`.
    pub(super) fn numbers(&mut self, lanes: &[Value], sign: Signedness) -> Result<LibraryArgument> {
        require!(is_vector_length(lanes.len()), "it cannot take {} components", lanes.len());
        let mut values = Values::from_slice(lanes);
        for value in &mut values {
            if self.builder.ty(*value) == Type::Bool {
                *value = self.builder.convert(Conversion::ZeroExtend, *value, Type::I32);
            }
        }
        let ty = self.builder.ty(values[0]);
        let is_uniform = values.iter().all(|&value| self.builder.ty(value) == ty);
        require!(is_uniform, "an operand is not a number or a vector");
        Ok(LibraryArgument {
            ty: BuiltinType::Numbers(c_scalar(ty, sign)?, lanes.len() as u8),
            values,
        })
    }

    pub(super) fn int_argument(&mut self, value: u64) -> LibraryArgument {
        let values = Values::from_slice(&[self.builder.constant(Type::I32, value)]);
        LibraryArgument { values, ty: BuiltinType::Numbers(CScalar::Int, 1) }
    }

    pub(super) fn argument(
        &mut self,
        inst: Instruction<'a>,
        index: usize,
        sign: Signedness,
    ) -> Result<LibraryArgument> {
        let operand = self.operand(inst, index)?;
        operand.ty.scalar()?;
        let SpirvTypeKind::Pointer { pointee, .. } = operand.ty.kind else {
            return self.numbers(&operand.values, sign);
        };
        let space = self.builder.ty(operand.values[0]).space().expect("the value is a pointer");
        let to = numbers_of(&*self.shared.ty(pointee)?, sign);
        let ty = BuiltinType::Pointer { space, to, is_const: false };
        Ok(LibraryArgument { values: operand.values, ty })
    }

    pub(super) fn arguments(
        &mut self,
        inst: Instruction<'a>,
        indices: Range<usize>,
        sign: Signedness,
    ) -> Result<Vec<LibraryArgument>> {
        indices.map(|index| self.argument(inst, index, sign)).collect()
    }

    pub(super) fn call_library(&mut self, name: &str, args: &[LibraryArgument]) -> Result<Values> {
        let types = Vec::from_iter(args.iter().map(|arg| arg.ty));
        let Some(mut overload) = builtins::resolve(name, &types, CScalar::Float) else {
            return fail(format!("its operands do not suit the function `{name}`"));
        };
        if self.options().unsafe_math {
            overload = overload.relaxed();
        }
        let mut converted = Vec::new();
        for (arg, &param) in args.iter().zip(&overload.params) {
            converted.push(match (arg.ty, param) {
                (BuiltinType::Numbers(from, 1), BuiltinType::Numbers(to, lanes)) => {
                    let value = builtins::cast(self.destination(), arg.values[0], from, to);
                    Values::from_elem(value, lanes.into())
                }
                _ => arg.values.clone(),
            });
        }
        Ok(overload.write(self.destination(), &converted))
    }

    fn destination(&mut self) -> BuiltinDestination<'_> {
        BuiltinDestination {
            module: &mut self.shared.module,
            library: &mut self.shared.library,
            builder: &mut self.builder,
        }
    }

    /// Calls a function of scalars that gives a scalar.
    pub(super) fn call_scalar(
        &mut self,
        name: &str,
        sign: Signedness,
        args: &[Value],
    ) -> Result<Value> {
        let args = args.iter().map(|&arg| self.numbers(&[arg], sign));
        let args = args.collect::<Result<Vec<_>>>()?;
        match self.call_library(name, &args)?[..] {
            [result] => Ok(result),
            _ => fail(format!("its operands do not suit the function `{name}`")),
        }
    }

    /// Defines the result by a call that takes all the instruction's operands.
    pub(super) fn define_by_call(
        &mut self,
        inst: Instruction<'a>,
        name: &str,
        sign: Signedness,
    ) -> Result<()> {
        let args = self.arguments(inst, 0..inst.words.len(), sign)?;
        let results = self.call_library(name, &args)?;
        self.define_converted(inst, results)
    }

    /// Defines the result, if there is one, from a function's. Its integers may have another width,
    /// or stand for bools.
    pub(super) fn define_converted(
        &mut self,
        inst: Instruction<'a>,
        results: Values,
    ) -> Result<()> {
        if inst.id.is_none() {
            return Ok(());
        }
        let results = self.converted(results, &*self.shared.ty(inst.ty)?);
        self.define(inst, results)
    }

    pub(super) fn converted(&mut self, mut results: Values, ty: &SpirvType) -> Values {
        for (result, wanted) in results.iter_mut().zip(ty.lane_types()) {
            if !self.builder.ty(*result).is_int() {
                continue;
            }
            if wanted == Type::Bool {
                *result = self.builder.compare_imm(Compare::Ne, *result, 0);
            } else if wanted.is_int() {
                *result = self.builder.resize(*result, wanted, false);
            }
        }
        results
    }

    /// Returns a constant with the type of `like`, which must be a float.
    pub(super) fn float_like(&mut self, like: Value, value: f64) -> Result<Value> {
        let ty = self.builder.ty(like);
        require!(ty.is_float(), "an operand is not a float");
        Ok(self.builder.float(ty, value))
    }
}
