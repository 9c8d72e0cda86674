//! Specialisation constants. A value is set by changing the module's own default, so the cache,
//! recordings and binaries need to know nothing of them.

use ::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use super::binary::{self, HEADER_WORDS, Instruction};
use super::{Result, require};
use crate::ir::Number;

/// One `OpSpecConstant`, `OpSpecConstantTrue` or `OpSpecConstantFalse`.
#[derive(Clone, Copy, Debug)]
pub struct SpecialisationConstant {
    /// Its `SpecId`. Several constants may share one.
    pub id: u32,
    /// Its type, or `None` for a bool.
    pub number: Option<Number>,
    /// The byte at which its instruction starts.
    start: usize,
}

/// Lists the constants of a module that can be set. It is an error if the module is damaged.
pub fn specialisation_constants(name: &str, code: &[u8]) -> Result<Vec<SpecialisationConstant>> {
    let words = binary::words(name, code)?;
    let mut spec_ids = FxHashMap::default();
    let mut numbers = FxHashMap::default();
    let mut constants = Vec::new();
    let mut start = HEADER_WORDS;
    for inst in binary::instructions(name, 0, &words)? {
        let mut add = |id: Option<&u32>, number| {
            constants.extend(id.map(|&id| SpecialisationConstant { id, number, start: 4 * start }));
        };
        match (inst.op, inst.words) {
            (Op::Decorate, &[target, kind, id]) if kind == Decoration::SpecId as u32 => {
                spec_ids.insert(inst.to_id(target), id);
            }
            (Op::GroupDecorate, &[group, ..])
                if let Some(&id) = spec_ids.get(&inst.to_id(group)) =>
            {
                spec_ids.extend(inst.ids_from(1).map(|target| (target, id)));
            }
            (Op::TypeInt | Op::TypeFloat, _) => {
                numbers.extend(number(inst).map(|it| (inst.id, it)))
            }
            (Op::SpecConstantTrue | Op::SpecConstantFalse, _) => add(spec_ids.get(&inst.id), None),
            (Op::SpecConstant, value) if let Some(&number) = numbers.get(&inst.ty) => {
                let has_room = 4 * value.len() as u32 >= number.ty().bytes();
                require!(has_room, "{name} is damaged: the constant {} is cut short", inst.id);
                add(spec_ids.get(&inst.id), Some(number));
            }
            _ => {}
        }
        start += words[start] as usize >> 16;
    }
    Ok(constants)
}

fn number(ty: Instruction<'_>) -> Option<Number> {
    Number::from_name(&match (ty.op, ty.words) {
        (Op::TypeInt, [bits, 0]) => format!("u{bits}"),
        (Op::TypeInt, [bits, _]) => format!("i{bits}"),
        (_, [bits]) => format!("f{bits}"),
        _ => return None,
    })
}

impl SpecialisationConstant {
    /// Returns the size of a value. A bool takes one byte, as in OpenCL.
    pub fn bytes(self) -> usize {
        self.number.map_or(1, |number| number.ty().bytes() as usize)
    }

    /// Sets the constant in the code that it was found in. `value` must have [`Self::bytes`] bytes.
    pub fn set(self, code: &mut [u8], value: &[u8]) {
        let instruction = &mut code[self.start..];
        let Some(number) = self.number else {
            let op = if value == [0] { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
            return instruction[..2].copy_from_slice(&(op as u16).to_le_bytes());
        };
        // A narrow signed number is extended to fill its word.
        let is_negative = matches!(number, Number::I8 | Number::I16) && value.last() >= Some(&0x80);
        let literal = &mut instruction[12..];
        literal[..4].fill(if is_negative { 0xff } else { 0 });
        literal[..value.len()].copy_from_slice(value);
    }
}
