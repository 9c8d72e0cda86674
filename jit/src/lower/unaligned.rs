//! Splits a load or store that is aligned to less than its size into aligned parts.

use crate::ir::{Binary, Builder, Function, Inst, Op, Type, Values};

pub fn run(function: &mut Function) {
    if !function.body.any(&mut |inst| unaligned_type(function, inst).is_some()) {
        return;
    }
    Builder::rewrite(function, &mut |builder, inst| {
        let ty = unaligned_type(&builder.function, inst)?;
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let whole = ty.as_int();
        let part = Type::int_of_bytes(access.align)?;
        let stored = inst.args.get(1).map(|&value| builder.reinterpret(value, whole));
        let mut loaded = builder.constant(whole, 0);
        for offset in (0..ty.bytes()).step_by(access.align as usize) {
            let pointer = builder.offset_imm(inst.args[0], offset.into());
            let shift = u64::from(8 * offset);
            if let Some(bits) = stored {
                let bits = builder.binary_imm(Binary::UShr, bits, shift);
                let bits = builder.resize(bits, part, false);
                builder.effect(Op::Store(access), &[pointer, bits]);
            } else {
                let bits = builder.value(Op::Load(access), &[pointer], part);
                let bits = builder.resize(bits, whole, false);
                let bits = builder.binary_imm(Binary::Shl, bits, shift);
                loaded = builder.binary(Binary::Or, loaded, bits);
            }
        }
        Some(inst.results.iter().map(|_| builder.reinterpret(loaded, ty)).collect::<Values>())
    });
}

fn unaligned_type(function: &Function, inst: &Inst) -> Option<Type> {
    let (access, value) = match inst.op {
        Op::Load(access) => (access, inst.result()),
        Op::Store(access) => (access, inst.args[1]),
        _ => return None,
    };
    let ty = function.ty(value);
    (access.align < ty.bytes()).then_some(ty)
}
