//! Evaluates variables and other lvalues, with their loads and stores.

use smallvec::{SmallVec, smallvec};

use super::memory::{Access, Contents, ObjectId, POINTER_BYTES, checked_range};
use super::outer::READS_RUN_TIME_VALUE;
use super::{Evaluator, Interrupt, Lane, Lanes, Outcome, refuse};
use crate::front::c::ast::{ExprId, ExprKind, VariableId};
use crate::front::c::types::CType;
use crate::ir::Space;

const ENDED: &str = "it uses a local variable or a temporary after the end of its life";
const NO_OBJECT: &str = "it uses a pointer that is null or points to no object";

/// A scalar, pointer or vector in memory, and the lanes of it to access.
pub struct LaneAddresses {
    start: Lane,
    ty: CType,
    picks: SmallVec<[u8; 16]>,
}

impl LaneAddresses {
    pub(super) fn all(start: Lane, ty: CType) -> Self {
        Self { start, ty, picks: (0..ty.lanes() as u8).collect() }
    }
}

impl Evaluator<'_> {
    pub(super) fn size_of(&self, ty: CType) -> u64 {
        self.tree().types.size(ty).unwrap_or(0)
    }

    /// Returns the address of an object of the current frame, which is created on first use.
    fn allocate(&mut self, object: ObjectId, ty: CType) -> Lane {
        if self.memory.get(object).is_none() {
            self.memory.create(object, self.size_of(ty));
            self.frame.objects.push(object);
        }
        Lane::start_of(object)
    }

    fn allocate_variable(&mut self, variable: VariableId) -> Lane {
        let object = ObjectId::Local { frame: self.frame.serial, variable };
        self.allocate(object, self.tree()[variable].ty.ty)
    }

    pub(super) fn declare(&mut self, variable: VariableId) -> Outcome<Lane> {
        let address = self.allocate_variable(variable);
        self.initialise(variable, address)?;
        Ok(address)
    }

    /// Runs a variable's initializer, if it has one.
    pub(super) fn initialise(&mut self, id: VariableId, address: Lane) -> Outcome<()> {
        let variable = &self.program.tree()[id];
        let Some(initializer) = &variable.initializer else { return Ok(()) };
        let part_count = initializer.parts.len();
        if initializer.has_gaps || !initializer.bytes.is_empty() {
            let size = self.size_of(variable.ty.ty).max(initializer.bytes.len() as u64);
            let bytes = SmallVec::from_slice(&initializer.bytes);
            self.write(address, &Contents { size, bytes, ..Contents::default() })?;
        }
        for index in 0..part_count {
            // Each part may grow the tree, so the initializer cannot stay borrowed.
            let initializer = self.tree()[id].initializer.as_ref();
            let (offset, part) = initializer.expect("it was there above").parts[index];
            self.evaluate_into(address.offset(offset), part)?;
        }
        Ok(())
    }

    /// Evaluates an expression of any type into memory.
    pub(super) fn evaluate_into(&mut self, to: Lane, value: ExprId) -> Outcome<()> {
        let ty = self.tree().ty(value);
        if let ExprKind::Zeros = self.tree()[value].kind {
            self.memory.take_steps(1)?;
            self.write(to, &Contents { size: self.size_of(ty), ..Contents::default() })
        } else if ty.is_aggregate() {
            let from = self.address(value)?;
            self.step(self.tree()[value].span, |this| this.copy(to, from, ty))
        } else {
            let lanes = self.values(value)?;
            self.store(&LaneAddresses::all(to, ty), &lanes)
        }
    }

    fn copy(&mut self, to: Lane, from: Lane, ty: CType) -> Outcome<()> {
        if self.is_empty_class(ty) {
            return Ok(());
        }
        let contents = self.read(from, self.size_of(ty))?;
        self.write(to, &contents)
    }

    /// Returns the address of an lvalue or of an aggregate value.
    pub(super) fn address(&mut self, id: ExprId) -> Outcome<Lane> {
        self.step(self.tree()[id].span, |this| this.compute_address(id))
    }

    fn compute_address(&mut self, id: ExprId) -> Outcome<Lane> {
        let ty = self.tree().ty(id);
        match self.tree()[id].kind {
            ExprKind::Variable(variable) => Ok(self.variable_address(variable)),
            ExprKind::Temporary(variable) => self.declare(variable),
            ExprKind::Deref(pointer) => self.value(pointer),
            ExprKind::Part { whole, bytes, .. } => {
                let whole = self.address(whole)?;
                Ok(whole.offset(self.value(bytes)?.number()?))
            }
            ExprKind::Captured(inner, _) | ExprKind::Read(inner) => self.address(inner),
            ExprKind::Assign { lvalue, value } if ty.is_aggregate() => {
                let from = self.address(value)?;
                let to = self.address(lvalue)?;
                self.copy(to, from, ty)?;
                Ok(to)
            }
            ExprKind::Comma([first, second]) => {
                self.discard(first)?;
                self.address(second)
            }
            ExprKind::Statements { body, result: Some(result) } => {
                self.statements_before_result(body, true)?;
                self.address(result)
            }
            _ => {
                let object = ObjectId::Value { frame: self.frame.serial, expr: id };
                let address = self.allocate(object, ty);
                self.compute_into(address, id)?;
                Ok(address)
            }
        }
    }

    /// Evaluates an expression whose value has no memory of its own.
    fn compute_into(&mut self, address: Lane, id: ExprId) -> Outcome<()> {
        let is_aggregate = self.tree().ty(id).is_aggregate();
        match self.tree()[id].kind {
            ExprKind::Call(callee, _) if is_aggregate => {
                self.call(id, callee, Some(address)).map(drop)
            }
            ExprKind::Conditional(operands) => {
                let arm = self.chosen_arm(operands)?;
                self.evaluate_into(address, arm)
            }
            ExprKind::Zeros => self.evaluate_into(address, id),
            _ => refuse("it has an operation that cannot run at compile time"),
        }
    }

    fn variable_address(&mut self, id: VariableId) -> Lane {
        let local = ObjectId::Local { frame: self.frame.serial, variable: id };
        if self.memory.get(local).is_some() {
            return Lane::start_of(local);
        }
        // A jump may have passed the declaration of one of the running function's variables.
        let variable = &self.tree()[id];
        let is_own = variable.ty.space == Some(Space::Private)
            && variable.owner.is_some()
            && variable.owner == self.frame.function
            && variable.constant.is_none();
        if is_own { self.allocate_variable(id) } else { Lane::start_of(ObjectId::Outer(id)) }
    }

    pub(super) fn read(&mut self, address: Lane, size: u64) -> Outcome<Contents> {
        let Some(id) = address.object else { return refuse(NO_OBJECT) };
        let contents = match (self.memory.get(id), id) {
            (Some(object), _) if object.access == Access::AddressOnly => {
                return refuse(READS_RUN_TIME_VALUE);
            }
            (Some(object), _) => {
                let range = checked_range(address.bits, size, object.size)?;
                Contents::copy_of(&object.bytes, &object.pointers, range, |target| target)?
            }
            (None, ObjectId::Outer(variable)) => self.read_outer(variable, address.bits, size)?,
            (None, ObjectId::UnknownTarget(_)) => return refuse(READS_RUN_TIME_VALUE),
            (None, _) => return refuse(ENDED),
        };
        self.memory.take_steps(contents.cost())?;
        Ok(contents)
    }

    fn write(&mut self, address: Lane, contents: &Contents) -> Outcome<()> {
        let Some(id) = address.object else { return refuse(NO_OBJECT) };
        match (self.memory.get(id), id) {
            (Some(object), _) if object.access == Access::ReadWrite => {
                self.memory.write(id, address.bits, contents)
            }
            (None, ObjectId::Local { .. } | ObjectId::Value { .. }) => refuse(ENDED),
            _ => refuse("it changes a variable that exists outside the expression"),
        }
    }

    pub(super) fn select_lanes(&mut self, id: ExprId) -> Outcome<LaneAddresses> {
        let ty = self.tree().ty(id);
        match self.tree()[id].kind {
            ExprKind::Swizzle(vector, picks) => Ok(LaneAddresses {
                picks: picks[..ty.lanes()].into(),
                ..self.select_lanes(vector)?
            }),
            _ => Ok(LaneAddresses::all(self.address(id)?, ty)),
        }
    }

    /// Loads the value of an lvalue that is not an aggregate.
    pub(super) fn read_lvalue(&mut self, id: ExprId) -> Outcome<Lanes> {
        let lanes = self.select_lanes(id)?;
        let expr = &self.tree()[id];
        let is_plain_pointer = expr.ty.ty.is_pointer() && !expr.ty.is_volatile;
        let span = self.span;
        match (self.load(&lanes), lanes.start.object) {
            // `this` and references are pointers, and a call that ignores one is still constant.
            (
                Err(Interrupt::NotConstant(READS_RUN_TIME_VALUE)),
                Some(ObjectId::Outer(variable)),
            ) if is_plain_pointer && self.tree()[variable].ty.space == Some(Space::Private) => {
                self.span = span;
                Ok(smallvec![Lane::start_of(ObjectId::UnknownTarget(variable))])
            }
            (loaded, _) => loaded,
        }
    }

    /// Returns the address and size of a lane, or `None` for the fourth lane of a vector of three.
    fn lane_address(&self, lanes: &LaneAddresses, pick: u8) -> Option<(Lane, u64)> {
        if usize::from(pick) >= lanes.ty.lanes() {
            return None;
        }
        let (ty, offset) = self.tree().types.lane(lanes.ty, pick.into());
        let size = if lanes.ty.is_pointer() { POINTER_BYTES } else { ty.bytes().into() };
        Some((lanes.start.offset(offset), size))
    }

    pub(super) fn load(&mut self, lanes: &LaneAddresses) -> Outcome<Lanes> {
        let mut values = Lanes::new();
        for &pick in &lanes.picks {
            let Some((address, size)) = self.lane_address(lanes, pick) else {
                values.push(Lane::default());
                continue;
            };
            let contents = self.read(address, size)?;
            let bits = contents.bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low));
            let bits = if lanes.ty == CType::BOOL { bits.min(1) } else { bits };
            values
                .push(Lane { bits, object: contents.pointers.first().map(|&(_, target)| target) });
        }
        Ok(values)
    }

    pub(super) fn store(&mut self, lanes: &LaneAddresses, values: &[Lane]) -> Outcome<()> {
        for (&pick, value) in lanes.picks.iter().zip(values) {
            if let Some((address, size)) = self.lane_address(lanes, pick) {
                let bytes = SmallVec::from_slice(&value.bits.to_le_bytes()[..size as usize]);
                let pointers = value.object.iter().map(|&target| (0, target)).collect();
                self.write(address, &Contents { size, bytes, pointers })?;
            }
        }
        Ok(())
    }
}
