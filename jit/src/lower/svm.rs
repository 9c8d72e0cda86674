//! Makes a kernel's code for shared virtual memory (SVM), from the
//! [table](petrary_target::svm) that such a launch gets.
//!
//! A pointer into SVM must have the host's value, in memory, as an integer and in comparisons. No
//! API promises a GPU's memory at an address of our choosing. So pointers keep the host's values
//! throughout the kernel, and each access adds the shift of its allocation.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::analysis::definitions::{Definition, Definitions};
use crate::analysis::pointers::{PointerTarget, Pointers, Root};
use crate::ir::{
    Binary, Builder, Compare, Conversion, Effect, FuncId, Function, Inst, KernelParamKind, Module,
    Op, Space, Type, Value,
};
use crate::passes::debug_verify;
use crate::passes::extract::drop_unreachable;
use crate::svm_table;

/// Moves each buffer parameter from its allocation's start to where its argument points. Checks
/// then see the whole allocation, all of which the kernel may use.
pub fn offset_params(module: &mut Module) {
    module.uses_svm = true;
    move_params(module, svm_table::param_offset);
}

/// Gives pointers the host's values, and shifts each access to the device's copy. Every access must
/// be in one address space already.
pub fn shift_accesses(module: &mut Module) {
    move_params(module, |b, param| {
        let shift = svm_table::param_shift(b, param);
        let zero = b.constant(Type::I64, 0);
        b.binary(Binary::Sub, zero, shift)
    });
    let pointers = Pointers::of(module);
    let is_buffer = |function, index: u32| {
        let kernel = module.kernels.iter().find(|kernel| kernel.function == function);
        kernel.is_some_and(|kernel| is_buffer(kernel.signature.params[index as usize].kind))
    };
    let mut sources = Vec::new();
    for (id, function) in (0..).map(FuncId).zip(&module.functions) {
        let mut own = FxHashMap::default();
        function.body.walk(&mut |inst| {
            if let Some(pointer) = global_pointer(function, inst) {
                own.insert(pointer, ShiftSource::of(pointers.targets(id, pointer), is_buffer));
            }
        });
        sources.push(own);
    }
    let find = module.add_function(build_find_function());
    for (function, sources) in module.functions.iter_mut().zip(&sources) {
        shift_in_function(function, sources, find);
    }
    drop_unreachable(module);
    debug_verify(module, "shifting accesses");
}

fn is_buffer(kind: KernelParamKind) -> bool {
    matches!(kind, KernelParamKind::Buffer(..))
}

/// Adds to each buffer parameter of each kernel the bytes that `distance` emits for its index.
fn move_params(module: &mut Module, distance: impl Fn(&mut Builder, u32) -> Value) {
    for kernel in &module.kernels {
        let function = &mut module.functions[kernel.function.index()];
        let mut moved = Vec::new();
        for (index, param) in kernel.signature.params.iter().enumerate() {
            if is_buffer(param.kind) {
                let given = function.new_value(param.kind.ty());
                let used = std::mem::replace(&mut function.body.params[index], given);
                moved.push((index as u32, given, used));
            }
        }
        Builder::rewrite(function, &mut |b, inst| {
            for (index, given, used) in moved.drain(..) {
                let bytes = distance(b, index);
                b.push(Inst::new(Op::Offset, &[given, bytes], &[used], inst.pos));
            }
            None
        });
    }
}

/// Returns the pointer of an access to global or constant memory.
fn global_pointer(function: &Function, inst: &Inst) -> Option<Value> {
    let (Op::Load(_) | Op::Store(_) | Op::Atomic { .. }) = inst.op else { return None };
    let pointer = inst.args[0];
    matches!(function.ty(pointer), Type::Ptr(Space::Global | Space::Constant)).then_some(pointer)
}

/// Where an access gets its shift.
#[derive(Clone, Copy, PartialEq)]
enum ShiftSource {
    /// The pointer cannot point into SVM.
    Nowhere,
    /// The pointer is derived from this parameter.
    Param(u32),
    /// The pointer's allocation must be searched for.
    Search,
}

impl ShiftSource {
    fn of(targets: &[PointerTarget], is_buffer: impl Fn(FuncId, u32) -> bool) -> Self {
        let sources = targets.iter().map(|&(root, _)| match root {
            Root::Param(function, index) if is_buffer(function, index) => Self::Param(index),
            Root::Escaped => Self::Search,
            _ => Self::Nowhere,
        });
        sources.reduce(|a, b| if a == b { a } else { Self::Search }).unwrap_or(Self::Nowhere)
    }
}

fn shift_in_function(
    function: &mut Function,
    sources: &FxHashMap<Value, ShiftSource>,
    find: FuncId,
) {
    let definitions = Definitions::of(function);
    // An offset never leads to another object, so one search serves all pointers with one base.
    let mut found = IndexMap::<Value, Value>::new();
    // For each region that has not ended, the length of `found` outside it.
    let mut outer_lengths = Vec::new();
    Builder::rewrite(function, &mut |b, inst| {
        outer_lengths.extend(inst.regions.iter().map(|_| found.len()));
        if inst.op.effect() == Effect::Terminator {
            found.truncate(outer_lengths.pop().unwrap_or(0));
        }
        let pointer = global_pointer(&b.function, inst)?;
        let shift = match sources[&pointer] {
            ShiftSource::Nowhere => return None,
            ShiftSource::Param(index) => svm_table::param_shift(b, index),
            ShiftSource::Search => {
                let base = base_of(&definitions, pointer);
                *found.entry(base).or_insert_with(|| {
                    // The base may lie outside the allocation, but an access does not.
                    let address = b.convert(Conversion::PtrToInt, pointer, Type::I64);
                    b.call(find, &[address], &[Type::I64])[0]
                })
            }
        };
        // The constant is added last, so that back ends still see which accesses are neighbours.
        let (start, constant) = definitions.base_and_offset(&b.function, pointer);
        let shifted = b.offset(start, shift);
        inst.args[0] = b.offset_imm(shifted, constant.into());
        None
    });
}

/// Returns the pointer from which this one is derived by offsets.
fn base_of(definitions: &Definitions, mut pointer: Value) -> Value {
    while let Some(&Definition { op: Op::Offset, args: [base, ..] }) = definitions.get(pointer) {
        pointer = base;
    }
    pointer
}

/// Builds the function `(address) -> shift`. The shift of any other memory than SVM is zero.
fn build_find_function() -> Function {
    let mut b = Builder::new("svm.find", &[Type::I64], &[Type::I64]);
    let address = b.param(0);
    let row = svm_table::search(&mut b, address);
    let is_within = b.compare(Compare::ULt, row.offset, row.size);
    let zero = b.constant(Type::I64, 0);
    let shift = b.select(is_within, row.shift, zero);
    b.ret(&[shift]);
    b.finish()
}
