//! The objects that a checked kernel's pointers may point into.

use indexmap::IndexSet;
use petrary_target::layout::DYNAMIC_LOCAL_ALIGN;
use rustc_hash::FxHashMap;

use super::report::{CheckedObject, ObjectSize};
use crate::analysis::pointers::Root;
use crate::ir::{Builder, Element, FuncId, KernelParamKind, Module, Op, Space, Type, Value};

const LARGEST_PIXEL_BYTES: u32 = 16;

/// A pointer's offset, its object's size and its object's number. All three are i64s.
#[derive(Clone, Copy)]
pub struct PointerExtent {
    pub offset: Value,
    pub size: Value,
    pub object: Value,
}

/// Every parameter, variable and slot, indexed by its number in reports.
#[derive(Default)]
pub struct CheckedObjects {
    pub roots: IndexSet<Root>,
    pub described: Vec<CheckedObject>,
    pub aligns: Vec<u32>,
}

impl CheckedObjects {
    pub fn of(module: &Module) -> Self {
        let mut all = Self::default();
        let mut add = |root, name: &str, space, home, align| {
            all.roots.insert(root);
            all.described.push(CheckedObject { name: name.into(), space, home });
            all.aligns.push(align);
        };
        for kernel in &module.kernels {
            for (index, param) in (0..).zip(&kernel.signature.params) {
                let (home, align) = match param.kind {
                    // The host has seen to it that each pixel is aligned to its size.
                    KernelParamKind::Buffer(_, Element::Pixels(_)) => {
                        (ObjectSize::Param(index), LARGEST_PIXEL_BYTES)
                    }
                    KernelParamKind::Buffer(_, element) => {
                        (ObjectSize::Param(index), element.align())
                    }
                    KernelParamKind::Local(_) => (ObjectSize::Param(index), DYNAMIC_LOCAL_ALIGN),
                    KernelParamKind::Value(element) => {
                        (ObjectSize::Bytes(element.size()), element.align())
                    }
                };
                if let Some(space) = param.kind.ty().space() {
                    add(Root::Param(kernel.function, index), &param.name, space, home, align);
                }
            }
        }
        for (id, variable) in (0..).map(crate::ir::VarId).zip(&module.variables) {
            let home = ObjectSize::Bytes(variable.size.unwrap_or(0));
            add(Root::Variable(id), &variable.name, variable.space, home, variable.align);
        }
        if module.uses_svm {
            add(Root::Escaped, "", Space::Global, ObjectSize::SvmTable, 1);
        }
        let names: FxHashMap<_, _> =
            module.slot_names.iter().map(|(pos, name)| (pos, &name[..])).collect();
        for (id, function) in (0..).map(FuncId).zip(&module.functions) {
            function.body.walk(&mut |inst| {
                if let Op::Slot { size, align } = inst.op {
                    let name = names.get(&inst.pos).copied().unwrap_or_default();
                    add(
                        Root::Slot(id, inst.result()),
                        name,
                        Space::Private,
                        ObjectSize::Bytes(size),
                        align,
                    );
                }
            });
        }
        all
    }

    pub fn number(&self, root: Root) -> usize {
        self.roots.get_index_of(&root).expect("every object is listed")
    }

    /// Returns the extent of a pointer to an object's start. A parameter's size is known only in
    /// its kernel's own function.
    pub fn start_of(&self, b: &mut Builder, root: Root) -> PointerExtent {
        let number = self.number(root);
        let size = match self.described[number].home {
            ObjectSize::Param(index) => b.value(Op::BufferSize(index), &[], Type::I64),
            ObjectSize::Bytes(bytes) => b.constant(Type::I64, bytes),
            ObjectSize::SvmTable => b.constant(Type::I64, 0),
        };
        PointerExtent {
            offset: b.constant(Type::I64, 0),
            size,
            object: b.constant(Type::I64, number as u64),
        }
    }
}
