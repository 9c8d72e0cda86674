//! Passes excess parameters through the caller's private memory. SPIR-V and WGSL allow a function
//! only 255.

use crate::ir::{Builder, Compare, Function, Module, Op, Space, Type, Value};

const MAX_PARAMETERS: usize = 255;
const STRIDE: usize = 8;

pub fn limit_parameters(module: &mut Module) {
    if module.functions.iter().any(|function| function.params().len() > MAX_PARAMETERS) {
        for function in &mut module.functions {
            pass_rest(function);
            receive_rest(function);
        }
    }
}

fn in_memory(ty: Type) -> Type {
    if ty == Type::Bool { Type::I32 } else { ty }
}

fn cell(b: &mut Builder, cells: Value, index: usize) -> Value {
    b.offset_imm(cells, (index * STRIDE) as i64)
}

fn pass_rest(function: &mut Function) {
    Builder::rewrite(function, &mut |b, inst| {
        if matches!(inst.op, Op::Call(_)) && inst.args.len() > MAX_PARAMETERS {
            let cells =
                b.slot(((inst.args.len() + 1 - MAX_PARAMETERS) * STRIDE) as u64, STRIDE as u32);
            for (index, arg) in inst.args.drain(MAX_PARAMETERS - 1..).enumerate() {
                let place = cell(b, cells, index);
                let value = b.resize(arg, in_memory(b.ty(arg)), false);
                b.store(place, value);
            }
            inst.args.push(cells);
        }
        None
    });
}

fn receive_rest(function: &mut Function) {
    if function.params().len() <= MAX_PARAMETERS {
        return;
    }
    let rest: Vec<_> = function.body.params.drain(MAX_PARAMETERS - 1..).collect();
    let cells = function.new_value(Type::Ptr(Space::Private));
    function.body.params.push(cells);
    let mut loaded = None;
    Builder::rewrite(function, &mut |b, inst| {
        let load = |(index, &param): (usize, &Value)| {
            let place = cell(b, cells, index);
            let ty = b.ty(param);
            let value = b.load(place, in_memory(ty));
            (param, if ty == Type::Bool { b.compare_imm(Compare::Ne, value, 0) } else { value })
        };
        let loaded: &rustc_hash::FxHashMap<_, _> =
            loaded.get_or_insert_with(|| rest.iter().enumerate().map(load).collect());
        for arg in &mut inst.args {
            *arg = loaded.get(arg).copied().unwrap_or(*arg);
        }
        None
    });
}
