//! Products of vectors and matrices, determinants and inverses.

use ::spirv::{Decoration, Op};

use super::FunctionTranslator;
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::{Result, require};
use crate::ir::{self, Binary, Unary, Value, Values};

/// A matrix, as a list of its columns. A vector is a matrix of one column.
type Columns = Vec<Values>;

fn transposed(matrix: &[Values]) -> Columns {
    (0..matrix[0].len()).map(|row| matrix.iter().map(|column| column[row]).collect()).collect()
}

/// Returns a matrix without one column and one row.
fn minor(matrix: &[Values], column: usize, row: usize) -> Columns {
    let mut rest = matrix.to_vec();
    rest.remove(column);
    for values in &mut rest {
        values.remove(row);
    }
    rest
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_matrix(&mut self, inst: Instruction<'a>) -> Result<bool> {
        let result = match inst.op {
            Op::Transpose => transposed(&self.columns(inst, 0)?),
            Op::MatrixTimesMatrix | Op::MatrixTimesVector => self.product(inst, [false, false])?,
            Op::Dot | Op::VectorTimesMatrix => self.product(inst, [true, false])?,
            Op::OuterProduct => self.product(inst, [false, true])?,
            _ => return Ok(false),
        };
        self.define(inst, result.into_iter().flatten().collect())?;
        Ok(true)
    }

    fn columns(&mut self, inst: Instruction<'a>, index: usize) -> Result<Columns> {
        let operand = self.operand(inst, index)?;
        require!(
            operand.ty.scalar()?.is_float(),
            "an operand is not a vector or a matrix of floats"
        );
        let column = operand.ty.member(0)?.ty;
        let rows = if column.lanes.len() > 1 { column.lanes.len() } else { operand.values.len() };
        Ok(operand.values.chunks(rows).map(Values::from_slice).collect())
    }

    /// Multiplies the two operands, after transposing those that `transposes` names.
    fn product(&mut self, inst: Instruction<'a>, transposes: [bool; 2]) -> Result<Columns> {
        let left = self.columns(inst, 0)?;
        let right = self.columns(inst, 1)?;
        let rows = if transposes[0] { left } else { transposed(&left) };
        let columns = if transposes[1] { transposed(&right) } else { right };
        require!(rows[0].len() == columns[0].len(), "the sizes of its operands do not match");
        let contracts = !self.shared.index.has(inst.id, Decoration::NoContraction);
        let mut column =
            |column: &Values| rows.iter().map(|row| self.dot(row, column, contracts)).collect();
        Ok(columns.iter().map(&mut column).collect())
    }

    /// Returns the dot product. Each step may round only once if `contracts`.
    pub(super) fn dot(&mut self, a: &[Value], b: &[Value], contracts: bool) -> Value {
        let builder = &mut self.builder;
        let first = builder.binary(Binary::FMul, a[0], b[0]);
        a.iter().zip(b).skip(1).fold(first, |sum, (&a, &b)| {
            if contracts {
                return builder.value(ir::Op::MulAdd, &[a, b, sum], builder.ty(a));
            }
            let product = builder.binary(Binary::FMul, a, b);
            builder.binary(Binary::FAdd, sum, product)
        })
    }

    fn square_matrix(&mut self, inst: Instruction<'a>) -> Result<Columns> {
        let matrix = self.columns(inst, 0)?;
        require!(matrix.len() == matrix[0].len(), "its operand is not a square matrix");
        Ok(matrix)
    }

    pub(super) fn determinant(&mut self, inst: Instruction<'a>) -> Result<()> {
        let matrix = self.square_matrix(inst)?;
        let determinant = self.determinant_of(&matrix);
        self.define_one(inst, determinant)
    }

    pub(super) fn inverse(&mut self, inst: Instruction<'a>) -> Result<()> {
        let matrix = self.square_matrix(inst)?;
        let determinant = self.determinant_of(&matrix);
        let mut results = Values::new();
        for column in 0..matrix.len() {
            for row in 0..matrix.len() {
                let cofactor = self.cofactor(&matrix, row, column);
                results.push(self.builder.binary(Binary::FDiv, cofactor, determinant));
            }
        }
        self.define(inst, results)
    }

    fn determinant_of(&mut self, matrix: &[Values]) -> Value {
        if matrix.len() == 1 {
            return matrix[0][0];
        }
        let cofactors: Values =
            (0..matrix.len()).map(|row| self.cofactor(matrix, 0, row)).collect();
        self.dot(&matrix[0], &cofactors, false)
    }

    fn cofactor(&mut self, matrix: &[Values], column: usize, row: usize) -> Value {
        let value = self.determinant_of(&minor(matrix, column, row));
        if (column + row).is_multiple_of(2) {
            value
        } else {
            self.builder.unary(Unary::FNeg, value)
        }
    }
}
