//! Finds the object of an untracked pointer, which came from memory or an integer, by its address.
//!
//! Each work-item keeps a table of the objects that such a pointer may point into. A row holds an
//! address, a size, a space and the object's number.

use indexmap::IndexSet;

use super::extents::is_untracked;
use super::guards::Guards;
use super::objects::{CheckedObjects, PointerExtent};
use super::report::{NO_OBJECT, NULL_OFFSET, ObjectSize};
use super::{emit_if, races};
use crate::analysis::calls::reached_from;
use crate::analysis::pointers::{Pointers, Root};
use crate::ir::{Binary, Builder, Compare, Conversion, FuncId, Module, Op, Space, Type, Value};
use crate::svm_table;

const ROW_BYTES: u64 = 32;
/// An access that misses an object by fewer bytes than this is reported as that object's.
const NEAR: u64 = 256;

pub struct ObjectTable {
    rows: IndexSet<Root>,
    /// Each kernel's function, with the local variables that it uses.
    locals: Vec<(FuncId, IndexSet<Root>)>,
    find: FuncId,
}

/// Returns the number that a row holds for a space. Constant memory counts as global.
fn code(space: Space) -> u64 {
    (if space == Space::Constant { Space::Global } else { space }) as u64
}

impl ObjectTable {
    /// Returns the table, or `None` if no access needs one.
    pub fn new(
        module: &mut Module,
        pointers: &Pointers,
        objects: &CheckedObjects,
        guards: &[Guards],
    ) -> Option<Self> {
        let all = (0..)
            .map(FuncId)
            .zip(guards)
            .flat_map(|(id, own)| own.values().map(move |it| (id, it.pointer)));
        let untracked: Vec<_> =
            all.filter(|&(id, pointer)| is_untracked(pointers.targets(id, pointer))).collect();
        if untracked.is_empty() {
            return None;
        }
        let mut rows: IndexSet<_> =
            untracked.iter().flat_map(|&(id, pointer)| pointers.objects(id, pointer)).collect();
        let mut spaces = untracked
            .iter()
            .flat_map(|&(id, pointer)| pointers.targets(id, pointer))
            .map(|target| target.1);
        if spaces.any(|space| code(space) == code(Space::Global)) {
            // Another launch may have left pointers to these objects in memory.
            let lasts = |(_, object): &(&Root, &super::CheckedObject)| {
                object.space == Space::Global && object.home != ObjectSize::SvmTable
                    || object.space == Space::Constant
                        && matches!(object.home, ObjectSize::Param(_))
            };
            rows.extend(
                objects.roots.iter().zip(&objects.described).filter(lasts).map(|(&root, _)| root),
            );
        }
        rows.sort_unstable();
        let locals_of = |kernel: &crate::ir::EntryPoint| {
            let mut locals = IndexSet::new();
            for id in reached_from(module, [kernel.function]) {
                module[id].body.walk(&mut |inst| {
                    if let Op::Address(variable) = inst.op {
                        locals.insert(Root::Variable(variable));
                    }
                });
            }
            (kernel.function, locals)
        };
        let locals = module.kernels.iter().map(locals_of).collect();
        let svm_object = module.uses_svm.then(|| objects.number(Root::Escaped));
        let find = module.add_function(build_find_function(rows.len(), svm_object));
        Some(Self { find, rows, locals })
    }

    /// Returns the table's end within the work-item's context.
    pub fn end(&self) -> u64 {
        row_offset(self.rows.len())
    }

    /// Emits the rows of a kernel's parameters and variables.
    pub fn enter_kernel(
        &self,
        b: &mut Builder,
        context: Value,
        objects: &CheckedObjects,
        function: FuncId,
    ) {
        let is_used = |root| {
            self.locals.iter().any(|(kernel, locals)| *kernel == function && locals.contains(&root))
        };
        for &root in &self.rows {
            let space = objects.described[objects.number(root)].space;
            let pointer = match root {
                Root::Param(kernel, index) if kernel == function => b.param(index as usize),
                Root::Variable(id) if space != Space::Local || is_used(root) => {
                    b.value(Op::Address(id), &[], Type::Ptr(space))
                }
                _ => continue,
            };
            self.enter(b, context, objects, root, pointer);
        }
    }

    /// Emits the row of one object, if the table has one for it.
    pub fn enter(
        &self,
        b: &mut Builder,
        context: Value,
        objects: &CheckedObjects,
        root: Root,
        pointer: Value,
    ) {
        let Some(row) = self.rows.get_index_of(&root) else { return };
        let PointerExtent { size, object, .. } = objects.start_of(b, root);
        let (address, space) = address_and_space(b, pointer);
        for (offset, value) in (row_offset(row)..).step_by(8).zip([address, size, space, object]) {
            let field = b.offset_imm(context, offset as i64);
            b.store(field, value);
        }
    }

    /// Empties the rows of a function's slots, which end when it returns.
    pub fn leave(&self, b: &mut Builder, context: Value, function: FuncId) {
        if self.locals.iter().any(|&(kernel, _)| kernel == function) {
            return;
        }
        let is_own =
            |(_, root): &(usize, &Root)| matches!(root, Root::Slot(owner, _) if *owner == function);
        for (row, _) in self.rows.iter().enumerate().filter(is_own) {
            let size = b.offset_imm(context, row_offset(row) as i64 + 8);
            let none = b.constant(Type::I64, 0);
            b.store(size, none);
        }
    }

    pub fn find(
        &self,
        b: &mut Builder,
        context: Value,
        pointer: Value,
        bytes: u64,
    ) -> PointerExtent {
        let (address, space) = address_and_space(b, pointer);
        let bytes = b.constant(Type::I64, bytes);
        let found = b.call(self.find, &[context, address, space, bytes], &[Type::I64; 3]);
        PointerExtent { offset: found[0], size: found[1], object: found[2] }
    }
}

fn row_offset(row: usize) -> u64 {
    races::CONTEXT_BYTES + row as u64 * ROW_BYTES
}

fn address_and_space(b: &mut Builder, pointer: Value) -> (Value, Value) {
    let within = |b: &mut Builder, space| {
        let cast = b.convert(Conversion::Space, pointer, Type::Ptr(space));
        (cast, b.convert(Conversion::PtrToInt, cast, Type::I64), b.constant(Type::I64, code(space)))
    };
    let own = b.ty(pointer).space().expect("it is a pointer");
    let (_, address, space) = within(b, if own == Space::Generic { Space::Global } else { own });
    let others: &[Space] =
        if own == Space::Generic { &[Space::Local, Space::Private] } else { &[] };
    others.iter().fold((address, space), |(address, space), &other| {
        let (cast, its_address, its_space) = within(b, other);
        let is_there = b.compare_imm(Compare::Ne, cast, 0);
        (b.select(is_there, its_address, address), b.select(is_there, its_space, space))
    })
}

/// Builds the function `(context, address, space, bytes) -> extent`. It gives the object that holds
/// the bytes, or else the nearest one. `svm_object` is the number that stands for shared virtual
/// memory, if the launch has any.
fn build_find_function(rows: usize, svm_object: Option<usize>) -> crate::ir::Function {
    let mut b = Builder::new(
        "checks.find",
        &[Type::Ptr(Space::Private), Type::I64, Type::I64, Type::I64],
        &[Type::I64; 3],
    );
    let [context, address, space, bytes] = [0, 1, 2, 3].map(|index| b.param(index));
    let [first, no_size, no_object, null, near] =
        [row_offset(0), 0, NO_OBJECT, NULL_OFFSET, NEAR].map(|bits| b.constant(Type::I64, bits));
    let is_null = b.compare_imm(Compare::ULt, address, NEAR);
    let from_null = b.binary(Binary::Add, null, address);
    let nowhere = b.select(is_null, from_null, no_size);
    let (_, state) = b.begin_loop(&[first, nowhere, no_size, no_object, near]);
    let is_past = b.compare_imm(Compare::Eq, state[0], row_offset(rows));
    emit_if(&mut b, is_past, |b| {
        if let Some(number) = svm_object {
            return_if_in_svm(b, [address, space, state[3]], number);
        }
        b.ret(&state[1..4]);
    });
    let row = b.offset(context, state[0]);
    let [start, size, its_space, object] = [0, 8, 16, 24].map(|offset| {
        let field = b.offset_imm(row, offset);
        b.load(field, Type::I64)
    });
    let offset = b.binary(Binary::Sub, address, start);
    let is_in_space = b.compare(Compare::Eq, space, its_space);
    let all = |b: &mut Builder, tests: [Value; 2]| {
        tests.into_iter().fold(is_in_space, |all, test| b.binary(Binary::And, all, test))
    };
    let rest = b.binary(Binary::Sub, size, offset);
    let tests = [b.compare(Compare::ULt, offset, size), b.compare(Compare::ULe, bytes, rest)];
    let holds = all(&mut b, tests);
    emit_if(&mut b, holds, |b| b.ret(&[offset, size, object]));
    // Of the two distances, the one on the wrong side wraps around. An overrun is more likely than
    // an underrun, and wins a tie.
    let end = b.binary(Binary::Add, offset, bytes);
    let before = b.binary(Binary::Sub, start, address);
    let beyond = b.binary(Binary::Sub, end, size);
    let before = b.binary(Binary::Add, before, bytes);
    let distance = b.binary(Binary::UMin, beyond, before);
    let tests = [b.compare(Compare::ULt, distance, state[4]), b.compare_imm(Compare::Ne, size, 0)];
    let is_near = all(&mut b, tests);
    let mut next = vec![b.binary_imm(Binary::Add, state[0], ROW_BYTES)];
    next.extend(
        [offset, size, object, distance]
            .into_iter()
            .zip(&state[1..])
            .map(|(new, &old)| b.select(is_near, new, old)),
    );
    b.end_loop(&next);
    b.finish()
}

/// Emits a return of the SVM allocation that an address lies in. One that it just overruns is
/// returned too, unless `nearest` is an object.
fn return_if_in_svm(b: &mut Builder, [address, space, nearest]: [Value; 3], number: usize) {
    let row = svm_table::search(b, address);
    let has_no_nearest = b.compare_imm(Compare::Eq, nearest, NO_OBJECT);
    let with_margin = b.binary_imm(Binary::Add, row.size, NEAR);
    let end = b.select(has_no_nearest, with_margin, row.size);
    let is_within = b.compare(Compare::ULt, row.offset, end);
    let is_global = b.compare_imm(Compare::Eq, space, code(Space::Global));
    let is_found = b.binary(Binary::And, is_within, is_global);
    let object = b.constant(Type::I64, number as u64);
    emit_if(b, is_found, |b| b.ret(&[row.offset, row.size, object]));
}
