//! Tells whether two accesses of one lowered function may touch the same bytes.

use super::definitions::Definitions;
use crate::ir::{Function, Inst, Label, Op, Space, Value, VarId};

/// The memory that a pointer is derived from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    /// The buffer whose address is at this offset of the argument block.
    Buffer(u32),
    Variable(VarId),
    Slot(Value),
}

/// The bytes that a load or a store touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Footprint {
    pub base: Value,
    pub offset: i32,
    pub bytes: u32,
    space: Space,
    object: Option<Object>,
}

pub struct Aliasing {
    /// By value, the one object that the pointer can point into, if that is known.
    objects: Vec<Option<Object>>,
    /// Whether a buffer that is written overlaps no other.
    are_buffers_apart: bool,
}

impl Aliasing {
    pub fn of(function: &Function, are_buffers_apart: bool) -> Self {
        // A loop's parameter is assumed to stay in the object that it starts in. If one does not,
        // the second attempt knows no parameter's object.
        let objects = find_objects(function, true).or_else(|| find_objects(function, false));
        Self { objects: objects.expect("the second attempt assumes nothing"), are_buffers_apart }
    }

    pub fn footprint(
        &self,
        function: &Function,
        definitions: &Definitions,
        access: &Inst,
    ) -> Footprint {
        let pointer = access.args[0];
        let (base, offset) = definitions.base_and_offset(function, pointer);
        Footprint {
            base,
            offset,
            bytes: function.accessed_type(access).bytes(),
            space: function.ty(pointer).space().expect("an access has a pointer"),
            object: self.objects.get(pointer.index()).copied().flatten(),
        }
    }

    /// Returns whether two accesses, of which one writes, are to different objects.
    pub fn are_separate(&self, a: Footprint, b: Footprint) -> bool {
        match (a.object, b.object) {
            _ if a.space != b.space => ![a.space, b.space].contains(&Space::Generic),
            (Some(Object::Buffer(a)), Some(Object::Buffer(b))) => a != b && self.are_buffers_apart,
            (Some(a), Some(b)) => a != b,
            _ => false,
        }
    }

    /// Returns whether two accesses, of which one writes, may overlap. If they have one base, that
    /// must have the same value at both.
    pub fn may_overlap(&self, a: Footprint, b: Footprint) -> bool {
        if a.base == b.base {
            let distance = i64::from(b.offset) - i64::from(a.offset);
            return -i64::from(b.bytes) < distance && distance < i64::from(a.bytes);
        }
        !self.are_separate(a, b)
    }
}

/// Returns the object of each value, or `None` if a loop's parameter leaves its first object.
fn find_objects(function: &Function, trusts_params: bool) -> Option<Vec<Option<Object>>> {
    let mut objects = vec![None; function.value_count()];
    let mut params: Vec<&[Value]> = vec![&[]; function.label_count()];
    let mut is_consistent = true;
    function.body.walk(&mut |inst| {
        let object = match inst.op {
            Op::Argument(offset) if function.ty(inst.result()).is_ptr() => {
                Some(Object::Buffer(offset))
            }
            Op::Address(variable) => Some(Object::Variable(variable)),
            Op::Slot { .. } => Some(Object::Slot(inst.result())),
            Op::Offset => objects[inst.args[0].index()],
            Op::Loop(label) if trusts_params => {
                params[label.index()] = &inst.regions[0].params;
                for (param, first) in params[label.index()].iter().zip(&inst.args) {
                    objects[param.index()] = objects[first.index()];
                }
                return;
            }
            Op::Continue(Label(label)) => {
                for (param, next) in params[label as usize].iter().zip(&inst.args) {
                    let assumed = objects[param.index()];
                    is_consistent &= assumed.is_none() || assumed == objects[next.index()];
                }
                return;
            }
            _ => return,
        };
        objects[inst.result().index()] = object;
    });
    is_consistent.then_some(objects)
}
