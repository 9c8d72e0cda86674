//! SPIR-V and WGSL allow a function 255 parameters. The rest go through the caller's private
//! memory.

use crate::ir::{Builder, Compare, Function, Module, Op, Space, Type, Value};

const MOST: usize = 255;
const STRIDE: usize = 8;

pub fn limit(module: &mut Module) {
    if module.functions.iter().any(|function| function.params().len() > MOST) {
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
        if matches!(inst.op, Op::Call(_)) && inst.args.len() > MOST {
            let cells = b.slot(((inst.args.len() + 1 - MOST) * STRIDE) as u64, STRIDE as u32);
            for (index, arg) in inst.args.drain(MOST - 1..).enumerate() {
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
    if function.params().len() <= MOST {
        return;
    }
    let rest: Vec<_> = function.body.params.drain(MOST - 1..).collect();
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
        inst.args.iter_mut().for_each(|arg| *arg = loaded.get(arg).copied().unwrap_or(*arg));
        None
    });
}
