//! Lowers the generic pointers that inference has left to integers, whose top byte is a tag for the
//! address space.
//!
//! An access branches over the spaces that its pointer may have. Local and private pointers carry
//! the same tag in memory and as integers, so that all representations of one pointer agree.

use smallvec::SmallVec;

use crate::analysis::pointers::Pointers;
use crate::ir::{
    Binary, Builder, Compare, Conversion, FuncId, Function, Inst, Module, Op, Space, Type, Value,
    Values,
};
use crate::passes::infer_spaces::has_generic;

const TAG_SHIFT: u64 = 56;

/// Returns the tag of a space. No device has global addresses with these top bytes.
fn tag(space: Space) -> Option<u64> {
    match space {
        Space::Local => Some(0x71),
        Space::Private => Some(0x72),
        _ => None,
    }
}

/// The spaces that a pointer may have. Global comes last, since it has no tag to test for.
type PossibleSpaces = SmallVec<[Space; 3]>;

pub fn run(module: &mut Module) {
    if !module.functions.iter().any(has_generic) {
        return;
    }
    let pointers = Pointers::of(module);
    for (index, function) in module.functions.iter_mut().enumerate() {
        let mut spaces = Vec::new();
        function.body.walk(&mut |inst| {
            let targets =
                inst.args.first().map_or(&[][..], |&arg| pointers.targets(FuncId::new(index), arg));
            let possible = |space: &Space| targets.iter().any(|target| target.1 == *space);
            spaces.push(
                [Space::Private, Space::Local, Space::Global]
                    .into_iter()
                    .filter(possible)
                    .collect::<PossibleSpaces>(),
            );
        });
        retype(function);
        let mut spaces = spaces.into_iter();
        Builder::rewrite(function, &mut |builder, inst| lower(builder, inst, &spaces.next()?));
    }
}

/// Changes the type of every generic pointer to i64.
fn retype(function: &mut Function) {
    let null = function.constant(Type::GENERIC, 0);
    let zero = function.constant(Type::I64, 0);
    for value in (0..function.value_count()).map(Value::new) {
        if value != null && function.ty(value) == Type::GENERIC {
            function.retype(value, Type::I64);
        }
    }
    for ty in function.results.iter_mut().filter(|ty| **ty == Type::GENERIC) {
        *ty = Type::I64;
    }
    function.body.walk_mut(&mut |inst| {
        for arg in inst.args.iter_mut().filter(|arg| **arg == null) {
            *arg = zero;
        }
    });
}

/// Lowers one instruction, whose generic pointers have already been retyped to i64.
fn lower(builder: &mut Builder, inst: &mut Inst, spaces: &[Space]) -> Option<Values> {
    let &first = inst.args.first()?;
    let result_space = inst.results.first().and_then(|&result| builder.ty(result).space());
    let value = match (&inst.op, result_space) {
        (Op::Offset, None) => builder.binary(Binary::Add, first, inst.args[1]),
        (Op::Convert(Conversion::Space | Conversion::PtrToInt | Conversion::IntToPtr), None) => {
            tagged(builder, first)
        }
        (Op::Convert(Conversion::IntToPtr), Some(space)) => untagged(builder, first, space),
        (Op::Convert(Conversion::Space), Some(space)) => {
            let matches = is_in(builder, first, space);
            let zero = builder.constant(Type::I64, 0);
            let bits = builder.select(matches, first, zero);
            untagged(builder, bits, space)
        }
        (Op::Load(_) | Op::Store(_) | Op::Atomic { .. }, _) => {
            if let Some(stored) = inst
                .args
                .get_mut(1)
                .filter(|value| builder.ty(**value).space().and_then(tag).is_some())
            {
                *stored = tagged(builder, *stored);
            }
            let tagged_result = result_space.filter(|&space| tag(space).is_some());
            let ty = inst
                .results
                .first()
                .map(|&result| tagged_result.map_or(builder.ty(result), |_| Type::I64));
            let results = access(builder, inst, ty, spaces);
            let Some(space) = tagged_result else { return Some(results) };
            untagged(builder, results[0], space)
        }
        _ => return None,
    };
    Some(Values::from_slice(&[value]))
}

/// Emits an access, with a branch for each space that its pointer may have.
fn access(builder: &mut Builder, inst: &Inst, result: Option<Type>, spaces: &[Space]) -> Values {
    let through = |builder: &mut Builder, pointer: Value| {
        let results: Values = result.iter().map(|&ty| builder.function.new_value(ty)).collect();
        let mut access = Inst { results: results.clone(), ..inst.clone() };
        access.args[0] = pointer;
        builder.push(access);
        results
    };
    let bits = inst.args[0];
    if builder.ty(bits).is_ptr() {
        return through(builder, bits);
    }
    let within = |builder: &mut Builder, space: Space| {
        let pointer = known_untagged(builder, bits, space);
        through(builder, pointer)
    };
    let (&last, tested) = spaces.split_last().unwrap_or((&Space::Global, &[]));
    for &space in tested {
        let matches = is_in(builder, bits, space);
        builder.begin_if(matches);
        let results = within(builder, space);
        builder.begin_else(&results);
    }
    let results = within(builder, last);
    tested.iter().fold(results, |results, _| builder.end(&results))
}

fn is_in(builder: &mut Builder, bits: Value, space: Space) -> Value {
    let Some(tag) = tag(space) else {
        let [local, private] =
            [Space::Local, Space::Private].map(|space| is_in(builder, bits, space));
        let either = builder.binary(Binary::Or, local, private);
        return builder.unary(crate::ir::Unary::Not, either);
    };
    let top = builder.binary_imm(Binary::UShr, bits, TAG_SHIFT);
    let top = builder.resize(top, Type::I32, false);
    builder.compare_imm(Compare::Eq, top, tag)
}

fn tagged(builder: &mut Builder, pointer: Value) -> Value {
    let bits = builder.convert(Conversion::PtrToInt, pointer, Type::I64);
    let Some(tag) = builder.ty(pointer).space().and_then(tag) else { return bits };
    add_unless_zero(builder, bits, tag << TAG_SHIFT)
}

fn untagged(builder: &mut Builder, bits: Value, space: Space) -> Value {
    let bits = tag(space)
        .map_or(bits, |tag| add_unless_zero(builder, bits, (tag << TAG_SHIFT).wrapping_neg()));
    builder.convert(Conversion::IntToPtr, bits, Type::Ptr(space))
}

/// As [`untagged`], for a pointer that is known not to be null.
fn known_untagged(builder: &mut Builder, bits: Value, space: Space) -> Value {
    let bits = builder.binary_imm(Binary::Sub, bits, tag(space).unwrap_or(0) << TAG_SHIFT);
    builder.convert(Conversion::IntToPtr, bits, Type::Ptr(space))
}

fn add_unless_zero(builder: &mut Builder, bits: Value, addend: u64) -> Value {
    let is_null = builder.compare_imm(Compare::Eq, bits, 0);
    let sum = builder.binary_imm(Binary::Add, bits, addend);
    builder.select(is_null, bits, sum)
}
