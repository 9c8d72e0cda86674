//! Cuts a module into instructions. `rspirv` checks their operands against SPIR-V's grammar.

use std::fmt;

use ::spirv::{Capability, MAGIC_NUMBER, Op};
use rspirv::binary::{Consumer, ParseAction, ParseState, parse_words};
use rspirv::dr;

use super::{NEWEST_VERSION, Result, fail, require};
use crate::diagnostic::{Diagnostic, Location};
use crate::ir::Pos;

pub(super) const HEADER_WORDS: usize = 5;

/// The two kinds of SPIR-V that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// OpenCL's, which has the capability `Kernel`.
    Kernel,
    /// Vulkan's.
    Shader,
}

/// Returns the flavour of a module, from the capabilities at its start.
pub fn flavour(code: &[u8]) -> Flavour {
    let declares = |operand: u32| [2 << 16 | Op::Capability as u32, operand].map(u32::to_le_bytes);
    let words = code.as_chunks::<4>().0.get(HEADER_WORDS..).unwrap_or_default();
    let mut capabilities = words.chunks_exact(2).take_while(|pair| pair[0] == declares(0)[0]);
    if capabilities.any(|pair| pair == declares(Capability::Kernel as u32)) {
        Flavour::Kernel
    } else {
        Flavour::Shader
    }
}

/// An id of one of the modules that are linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    module: u32,
    number: u32,
}

impl Id {
    /// Returns whether this stands for an operand that the instruction does not have.
    pub fn is_none(self) -> bool {
        self.number == 0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.number)
    }
}

/// An instruction. An `OpSpecConstantOp` appears as the operation that it holds.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    /// The type of the result.
    pub ty: Id,
    /// The result.
    pub id: Id,
    /// The operands that follow the result.
    pub words: &'a [u32],
    /// The index of the module as the file, and the instruction's number as the line.
    pub pos: Pos,
}

impl<'a> Instruction<'a> {
    pub fn word(self, index: usize) -> Result<u32> {
        self.words.get(index).copied().map_or_else(|| fail("an operand is missing"), Ok)
    }

    /// Returns the id that a word of this instruction stands for.
    pub fn to_id(self, number: u32) -> Id {
        Id { module: self.pos.file, number }
    }

    pub fn id_at(self, index: usize) -> Result<Id> {
        Ok(self.to_id(self.word(index)?))
    }

    pub fn words_from(self, first: usize) -> &'a [u32] {
        self.words.get(first..).unwrap_or_default()
    }

    pub fn ids_from(self, first: usize) -> impl Iterator<Item = Id> + use<'a> {
        self.words_from(first).iter().map(move |&number| self.to_id(number))
    }

    /// Returns the instruction without its first `count` operands.
    pub fn skip(self, count: usize) -> Self {
        Self { words: self.words_from(count), ..self }
    }

    /// Decodes an operand that is one of SPIR-V's enums.
    pub fn enumerant<T>(self, index: usize, decode: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word(index)?;
        decode(word).map_or_else(|| fail(format!("the operand {word} is not known")), Ok)
    }

    pub fn string_at(self, index: usize) -> String {
        crate::front::foreign::literal_string(self.words_from(index)).0
    }
}

/// Returns the words of a module, after checking its header.
pub fn words(name: &str, code: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = code.as_chunks();
    let words = Vec::from_iter(words.iter().copied().map(u32::from_le_bytes));
    require!(words.first() == Some(&MAGIC_NUMBER), "{name} is not SPIR-V");
    require!(rest.is_empty() && words.len() > HEADER_WORDS, "{name} is damaged: it is cut short");
    let [_, minor, major, _] = words[1].to_le_bytes();
    let (newest_major, newest_minor) = NEWEST_VERSION;
    require!(
        major == newest_major && minor <= newest_minor,
        "{name} is SPIR-V {major}.{minor}, and Petrary reads 1.0 to {newest_major}.{newest_minor}"
    );
    Ok(words)
}

/// Adds an instruction's name and number to an error that has no location yet.
pub fn locate(name: &str, op: Option<Op>, line: u32, error: Diagnostic) -> Diagnostic {
    if error.location.is_some() {
        return error;
    }
    let subject = op.map_or(String::new(), |op| format!(" (`Op{op:?}`)"));
    let message = format!("SPIR-V instruction {line}{subject}: {}", error.message);
    let location = Location { file: name.into(), line, column: 1, excerpt: None, width: 1 };
    Diagnostic { message, location: Some(location), ..error }
}

/// Returns the instructions of the module with this index.
pub fn instructions<'a>(name: &str, module: u32, words: &'a [u32]) -> Result<Vec<Instruction<'a>>> {
    let mut instructions = Vec::new();
    // `rspirv` gets a copy with correct lengths, and without what it would refuse in a valid module.
    let mut plain = words[..HEADER_WORDS].to_vec();
    let mut rest = &words[HEADER_WORDS..];
    while let Some(&head) = rest.first() {
        let pos = Pos { file: module, line: instructions.len() as u32 + 1, column: 1 };
        let inst = take_instruction(&mut rest, pos, &mut plain);
        instructions.push(
            inst.map_err(|error| locate(name, Op::from_u32(head & 0xffff), pos.line, error))?,
        );
    }
    let mut results = ResultSplitter { instructions: &mut instructions, done: 0 };
    if let Err(state) = parse_words(&plain, &mut results) {
        let done = results.done;
        let problem = match state {
            ParseState::OperandExpected(..) => "an operand is missing",
            ParseState::OperandExceeded(..) => "it has too many operands",
            ParseState::TypeUnsupported(..) => "numbers of this width are not supported",
            _ => "an operand is damaged, or is not known",
        };
        let op = instructions.get(done).map(|inst| inst.op);
        return Err(locate(name, op, done as u32 + 1, Diagnostic::error(problem)));
    }
    Ok(instructions)
}

/// Takes the first instruction from `rest`, and appends the form that `rspirv` reads to `plain`.
fn take_instruction<'a>(
    rest: &mut &'a [u32],
    pos: Pos,
    plain: &mut Vec<u32>,
) -> Result<Instruction<'a>> {
    let decode = |code: u32| {
        Op::from_u32(code).map_or_else(|| fail(format!("the opcode {code} is not known")), Ok)
    };
    let head = rest[0];
    let Some([_, words @ ..]) = rest.split_off(..head as usize >> 16) else {
        return fail("its length is wrong, or the module is cut short");
    };
    let none = Id { module: pos.file, number: 0 };
    let mut inst = Instruction { op: decode(head & 0xffff)?, ty: none, id: none, words, pos };
    match (inst.op, words) {
        // These hold text for people, which need not be UTF-8.
        (Op::Source | Op::SourceContinued | Op::ModuleProcessed | Op::String, _) => {
            inst.op = Op::Nop;
            plain.push(1 << 16);
        }
        (Op::SpecConstantOp, &[ty, id, code, ref operands @ ..]) => {
            let op = decode(code)?;
            let is_operation = code >= Op::AccessChain as u32 && op != Op::SpecConstantOp;
            require!(is_operation, "`Op{op:?}` cannot be part of a constant");
            plain.extend([(words.len() as u32) << 16 | code, ty, id]);
            plain.extend(operands);
            inst = Instruction { op, ty: inst.to_id(ty), id: inst.to_id(id), words: operands, pos };
            require!(!inst.id.is_none() && !inst.ty.is_none(), "an id is zero");
        }
        _ => {
            plain.push(head);
            plain.extend(words);
        }
    }
    Ok(inst)
}

/// Moves each instruction's result and its type out of its operands, as `rspirv` reports them.
struct ResultSplitter<'i, 'a> {
    instructions: &'i mut [Instruction<'a>],
    done: usize,
}

impl Consumer for ResultSplitter<'_, '_> {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, parsed: dr::Instruction) -> ParseAction {
        let results = [parsed.result_type, parsed.result_id];
        let Some(inst) = self.instructions.get_mut(self.done) else { return ParseAction::Stop };
        if results.contains(&Some(0)) {
            return ParseAction::Stop;
        }
        if inst.id.is_none() {
            [inst.ty, inst.id] = results.map(|number| inst.to_id(number.unwrap_or(0)));
            inst.words = inst.words_from(results.iter().flatten().count());
        }
        self.done += 1;
        ParseAction::Continue
    }
}
