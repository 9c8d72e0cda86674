//! Finds the words behind the operands of dot products. Front ends split vectors, so a vector of
//! four bytes arrives as a word that is put together from them again.

use rustc_hash::FxHashMap;

use crate::analysis::definitions::Definitions;
use crate::ir::{
    AccessFlags, Binary, Builder, Conversion, Effect, Function, Inst, Op, Type, Value,
};

/// A load of one byte that is not volatile.
#[derive(Clone, Copy)]
struct ByteLoad {
    base: Value,
    offset: i64,
    access: AccessFlags,
    /// The number of earlier instructions that may write memory or branch.
    epoch: usize,
}

struct PackedBytes<'a> {
    function: &'a Function,
    definitions: Definitions,
    loads: FxHashMap<Value, ByteLoad>,
}

pub fn is_dot_product(inst: &Inst) -> bool {
    matches!(inst.op, Op::Binary { op: Binary::UDot | Binary::SDot | Binary::USDot, .. })
}

/// Gives each dot product the word that its bytes were cut from, or loads them as one word.
pub fn reuse_words(function: &mut Function) {
    let packed = PackedBytes::of(function);
    // By operand, the word that equals it, and the first byte of those that can be loaded at once.
    let mut words = FxHashMap::default();
    let mut first_bytes = Vec::new();
    function.body.walk(&mut |inst| {
        for &operand in inst.args.iter().filter(|_| is_dot_product(inst)) {
            let Some(bytes) = packed.bytes_of(operand) else { continue };
            if let Some(word) = packed.word_cut_into(bytes) {
                words.insert(operand, word);
            } else if packed.are_loaded_from_one_word(bytes) {
                first_bytes.push((operand, bytes[0]));
            }
        }
    });
    let mut wider_loads = FxHashMap::default();
    for (operand, byte) in first_bytes {
        let word = *wider_loads.entry(byte).or_insert_with(|| function.new_value(Type::I32));
        words.insert(operand, word);
    }
    Builder::rewrite(function, &mut |b, inst| {
        if let Some(&word) = inst.results.first().and_then(|byte| wider_loads.get(byte)) {
            b.push(Inst::new(inst.op.clone(), &inst.args, &[word], inst.pos));
        }
        if is_dot_product(inst) {
            for operand in &mut inst.args {
                *operand = words.get(operand).copied().unwrap_or(*operand);
            }
        }
        None
    });
}

impl<'a> PackedBytes<'a> {
    fn of(function: &'a Function) -> Self {
        let definitions = Definitions::of(function);
        let mut loads = FxHashMap::default();
        let mut epoch = 0;
        function.body.walk(&mut |inst| match inst.op {
            _ if !matches!(inst.op.effect(), Effect::Pure | Effect::Removable) => epoch += 1,
            Op::Load(access) if function.ty(inst.result()) == Type::I8 => {
                let (base, offset) = definitions.base_and_offset(function, inst.args[0]);
                loads
                    .insert(inst.result(), ByteLoad { base, offset: offset.into(), access, epoch });
            }
            _ => {}
        });
        Self { function, definitions, loads }
    }

    /// Returns the operand of the conversion that defines `value`, if it has the type `from`.
    fn converted(&self, value: Value, conversion: Conversion, from: Type) -> Option<Value> {
        let definition = self.definitions.get(value)?;
        let operand = definition.args[0];
        (definition.op == Op::Convert(conversion) && self.function.ty(operand) == from)
            .then_some(operand)
    }

    /// Returns the value that gives `value` when it is shifted by this many bytes.
    fn shifted(&self, value: Value, shift: Binary, bytes: usize) -> Option<Value> {
        if bytes == 0 {
            return Some(value);
        }
        let [operand, count] = self.definitions.binary(value, shift)?;
        (self.function.as_constant(count)? == 8 * bytes as u64).then_some(operand)
    }

    /// Returns the bytes, lowest first, from which an i32 is put together.
    fn bytes_of(&self, word: Value) -> Option<[Value; 4]> {
        if self.function.ty(word) != Type::I32 {
            return None;
        }
        let byte = |part, index| {
            self.converted(
                self.shifted(part, Binary::Shl, index)?,
                Conversion::ZeroExtend,
                Type::I8,
            )
        };
        let mut bytes = [word; 4];
        let mut rest = word;
        for index in (1..4).rev() {
            let [a, b] = self.definitions.binary(rest, Binary::Or)?;
            (bytes[index], rest) = byte(b, index).zip(Some(a)).or(byte(a, index).zip(Some(b)))?;
        }
        bytes[0] = byte(rest, 0)?;
        Some(bytes)
    }

    /// Returns the i32 whose bytes these are.
    fn word_cut_into(&self, bytes: [Value; 4]) -> Option<Value> {
        let source = |index: usize| {
            let lowered = self.converted(bytes[index], Conversion::Truncate, Type::I32)?;
            self.shifted(lowered, Binary::UShr, index)
        };
        let word = source(0)?;
        (1..4).all(|index| source(index) == Some(word)).then_some(word)
    }

    /// Returns whether the bytes are those of one aligned word, with no store between their loads.
    fn are_loaded_from_one_word(&self, bytes: [Value; 4]) -> bool {
        let Some(first) = self.loads.get(&bytes[0]) else { return false };
        let follows = |(byte, offset): (&Value, i64)| {
            self.loads.get(byte).is_some_and(|load| {
                (load.base, load.offset, load.epoch, load.access.unchanging)
                    == (first.base, offset, first.epoch, first.access.unchanging)
            })
        };
        first.access.align >= 4 && bytes.iter().zip(first.offset..).all(follows)
    }
}
