//! An index of the modules that are linked: what defines each id, and what is said about it.

use std::ops::Range;

use ::spirv::{AddressingModel, Capability, Decoration, ExecutionMode, LinkageType, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::binary::{self, Flavour, Id, Instruction};
use super::{Result, fail, require};
use crate::diagnostic::Diagnostic;
use crate::front::foreign::CLSPV;
use crate::ir::Pos;

/// An id, or one member of a struct type.
type Subject = (Id, Option<u32>);

/// The most kinds of decoration in a group. Each use of the group copies them.
const MAX_GROUP_DECORATIONS: usize = 64;

pub struct ModuleIndex<'a> {
    pub flavour: Flavour,
    pub is_from_clspv: bool,
    pub word_count: u64,
    /// The types, constants and variables outside functions, in their order.
    pub declarations: Vec<Instruction<'a>>,
    pub entry_points: Vec<Instruction<'a>>,
    file_names: &'a [&'a str],
    instructions: Vec<Instruction<'a>>,
    /// The index of the instruction that defines each id.
    definitions: FxHashMap<Id, usize>,
    /// The instructions of each function, without its `OpFunctionEnd`.
    functions: FxHashMap<Id, Range<usize>>,
    names: FxHashMap<Id, Instruction<'a>>,
    /// Each subject's decorations, whose first operand is their kind.
    decorations: FxHashMap<Subject, Vec<Instruction<'a>>>,
    /// Each function's execution modes, whose first operand is their kind.
    modes: FxHashMap<Id, Vec<Instruction<'a>>>,
    /// The function or variable that each exported name stands for.
    exports: FxHashMap<String, Id>,
    /// The definition to use for each import, and for each repeated `LinkOnceODR` definition.
    links: FxHashMap<Id, Id>,
    /// The imported instruction sets whose instructions have no effect.
    ignored_sets: FxHashSet<Id>,
}

impl<'a> ModuleIndex<'a> {
    pub fn new(file_names: &'a [&'a str], modules: &'a [Vec<u32>]) -> Result<Self> {
        let mut index = Self {
            flavour: Flavour::Shader,
            is_from_clspv: modules.iter().any(|words| words[2] >> 16 == CLSPV),
            word_count: modules.iter().map(|words| words.len() as u64).sum(),
            declarations: Vec::new(),
            entry_points: Vec::new(),
            file_names,
            instructions: Vec::new(),
            definitions: FxHashMap::default(),
            functions: FxHashMap::default(),
            names: FxHashMap::default(),
            decorations: FxHashMap::default(),
            modes: FxHashMap::default(),
            exports: FxHashMap::default(),
            links: FxHashMap::default(),
            ignored_sets: FxHashSet::default(),
        };
        for (number, (name, words)) in (0..).zip(file_names.iter().zip(modules)) {
            index.add_module(name, binary::instructions(name, number, words)?)?;
        }
        index.link()?;
        Ok(index)
    }

    fn add_module(&mut self, name: &str, instructions: Vec<Instruction<'a>>) -> Result<()> {
        let has = |op| instructions.iter().any(|inst| inst.op == op);
        let is_whole = has(Op::MemoryModel) && (has(Op::Function) || has(Op::Variable));
        require!(is_whole, "{name} is damaged: it has no `OpMemoryModel`, or no `OpFunction`");
        let is_kernel = |inst: &Instruction<'_>| {
            inst.op == Op::Capability && inst.words == [Capability::Kernel as u32]
        };
        let flavour =
            if instructions.iter().any(is_kernel) { Flavour::Kernel } else { Flavour::Shader };
        let is_first = self.instructions.is_empty();
        require!(is_first || flavour == self.flavour, "Vulkan's shaders cannot be linked");
        self.flavour = flavour;
        let mut open_function = None;
        for inst in instructions {
            self.add(inst, &mut open_function).map_err(|error| self.locate(inst, error))?;
            self.instructions.push(inst);
        }
        match open_function {
            Some(start) => Err(self.locate(
                self.instructions[start],
                Diagnostic::error("the module ends within this function"),
            )),
            None => Ok(()),
        }
    }

    /// Notes an instruction. `open_function` is the index of the `OpFunction` that it lies within.
    fn add(&mut self, inst: Instruction<'a>, open_function: &mut Option<usize>) -> Result<()> {
        let here = self.instructions.len();
        if !inst.id.is_none() {
            let earlier = self.definitions.insert(inst.id, here);
            require!(earlier.is_none(), "{} is defined twice", inst.id);
        }
        match (inst.op, *open_function) {
            (Op::Function, None) => *open_function = Some(here),
            (Op::FunctionEnd, Some(start)) => {
                self.functions.insert(self.instructions[start].id, start..here);
                *open_function = None;
            }
            (Op::Function, Some(_)) => return fail("the previous function has not ended"),
            (_, Some(_)) => {}
            (_, None) => self.add_outside_functions(inst)?,
        }
        Ok(())
    }

    fn add_outside_functions(&mut self, inst: Instruction<'a>) -> Result<()> {
        match inst.op {
            Op::Nop | Op::Line | Op::NoLine | Op::SourceExtension | Op::MemberName => {}
            // An instruction that needs something is refused where it is used.
            Op::Capability | Op::Extension | Op::DecorationGroup => {}
            Op::ExtInstImport => {
                let name = inst.string_at(0);
                if name.starts_with("NonSemantic.")
                    || name.contains("Debug")
                    || name == "SPIRV.debug"
                {
                    self.ignored_sets.insert(inst.id);
                }
            }
            Op::MemoryModel => {
                let addressing = inst.enumerant(0, AddressingModel::from_u32)?;
                require!(
                    addressing != AddressingModel::Physical32,
                    "the module has 32-bit pointers, and Petrary's have 64; compile it for `spir64`"
                );
            }
            Op::EntryPoint => self.entry_points.push(inst),
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.modes.entry(inst.id_at(0)?).or_default().push(inst.skip(1));
            }
            Op::Name => _ = self.names.insert(inst.id_at(0)?, inst),
            Op::Decorate | Op::DecorateId | Op::DecorateString => {
                self.decorate((inst.id_at(0)?, None), inst.skip(1));
            }
            Op::MemberDecorate | Op::MemberDecorateString => {
                self.decorate((inst.id_at(0)?, Some(inst.word(1)?)), inst.skip(2));
            }
            Op::GroupDecorate | Op::GroupMemberDecorate => self.apply_group(inst)?,
            Op::TypeForwardPointer => self.declarations.push(inst),
            _ if !inst.id.is_none() && inst.op != Op::Label => self.declarations.push(inst),
            _ => return fail("it is not supported outside a function"),
        }
        Ok(())
    }

    /// Adds a decoration, unless the subject has one of its kind. So each list stays short.
    fn decorate(&mut self, subject: Subject, decoration: Instruction<'a>) {
        let list = self.decorations.entry(subject).or_default();
        // A parameter may have several attributes.
        let is_attribute = decoration.words.first() == Some(&(Decoration::FuncParamAttr as u32));
        let compared = 1 + usize::from(is_attribute);
        if !list.iter().any(|known| known.words.get(..compared) == decoration.words.get(..compared))
        {
            list.push(decoration);
        }
    }

    fn apply_group(&mut self, inst: Instruction<'a>) -> Result<()> {
        let group = self.decorations.get(&(inst.id_at(0)?, None)).cloned().unwrap_or_default();
        require!(group.len() <= MAX_GROUP_DECORATIONS, "the group has too many decorations");
        let step = if inst.op == Op::GroupMemberDecorate { 2 } else { 1 };
        for target in inst.words_from(1).chunks(step) {
            for &decoration in &group {
                self.decorate((inst.to_id(target[0]), target.get(1).copied()), decoration);
            }
        }
        Ok(())
    }

    /// Finds the definition for each name that is imported.
    fn link(&mut self) -> Result<()> {
        let is_symbol = |inst: &&Instruction<'a>| matches!(inst.op, Op::Function | Op::Variable);
        let symbols = self.instructions.iter().filter(is_symbol);
        let mut symbols =
            Vec::from_iter(symbols.filter_map(|&it| Some((it, self.linkage(it.id)?))));
        // An exported definition wins over those that may be repeated.
        symbols.sort_by_key(|&(_, (_, kind))| match kind {
            LinkageType::Export => 0,
            LinkageType::Import => 2,
            _ => 1,
        });
        for (inst, (name, kind)) in symbols {
            match (self.exports.get(&name), kind) {
                (Some(_), LinkageType::Export) => {
                    let error = Diagnostic::error(format!("`{name}` is defined twice"));
                    return Err(self.locate(inst, error));
                }
                (Some(&definition), _) => _ = self.links.insert(inst.id, definition),
                (None, LinkageType::Import) => {}
                (None, _) => _ = self.exports.insert(name, inst.id),
            }
        }
        Ok(())
    }

    fn linkage(&self, id: Id) -> Option<(String, LinkageType)> {
        let decoration = self.decoration(id, Decoration::LinkageAttributes)?;
        Some((decoration.string_at(0), LinkageType::from_u32(*decoration.words.last()?)?))
    }

    /// Returns the name of an import that no module defines.
    pub fn missing_import(&self, id: Id) -> Option<String> {
        let linkage = self.decoration(id, Decoration::LinkageAttributes)?;
        let is_import = linkage.words.last() == Some(&(LinkageType::Import as u32));
        (is_import && !self.links.contains_key(&id)).then(|| linkage.string_at(0))
    }

    /// Returns the function or variable that an id stands for after linking.
    pub fn resolve_import(&self, id: Id) -> Result<Id> {
        match self.missing_import(id) {
            Some(name) => fail(format!("`{name}` is declared, but never defined")),
            None => Ok(self.links.get(&id).copied().unwrap_or(id)),
        }
    }

    pub fn definition(&self, id: Id) -> Result<Instruction<'a>> {
        match self.definitions.get(&id) {
            Some(&index) => Ok(self.instructions[index]),
            None => fail(format!("{id} is not defined")),
        }
    }

    /// Returns a function's instructions, from its `OpFunction` up to its `OpFunctionEnd`.
    pub fn function(&self, id: Id) -> Result<&[Instruction<'a>]> {
        match self.functions.get(&id) {
            Some(range) => Ok(&self.instructions[range.clone()]),
            None => fail(format!("{id} is not a function")),
        }
    }

    /// Returns a function's `OpFunctionParameter`s.
    pub fn parameters(&self, id: Id) -> Result<Vec<Instruction<'a>>> {
        let header = self.function(id)?.iter().take_while(|inst| inst.op != Op::Label);
        Ok(header.copied().filter(|inst| inst.op == Op::FunctionParameter).collect())
    }

    /// Returns whether an instruction only carries information for debuggers or other tools.
    pub fn has_no_effect(&self, inst: Instruction<'_>) -> bool {
        match inst.op {
            Op::Nop | Op::Line | Op::NoLine => true,
            Op::ExtInst => inst.id_at(0).is_ok_and(|set| self.ignored_sets.contains(&set)),
            _ => false,
        }
    }

    /// Returns the name that the module gives an id, for people or for the linker.
    pub fn name(&self, id: Id) -> Option<String> {
        let given = self.names.get(&id).map(|inst| inst.string_at(1));
        given.filter(|name| !name.is_empty()).or_else(|| Some(self.linkage(id)?.0))
    }

    /// Returns each of a subject's decorations of one kind, with only the operands after the kind.
    pub fn decorations(
        &self,
        subject: Subject,
        kind: Decoration,
    ) -> impl Iterator<Item = Instruction<'a>> {
        let all = self.decorations.get(&subject).into_iter().flatten();
        all.filter(move |inst| inst.words.first() == Some(&(kind as u32))).map(|inst| inst.skip(1))
    }

    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<Instruction<'a>> {
        self.decorations((id, None), kind).next()
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decoration(id, kind).is_some()
    }

    /// Returns the first operand of a decoration.
    pub fn literal(&self, subject: Subject, kind: Decoration) -> Option<u32> {
        self.decorations(subject, kind).next()?.words.first().copied()
    }

    /// Returns whether other work-items may change the subject's memory at any time.
    pub fn is_volatile(&self, subject: Subject) -> bool {
        let kinds = [Decoration::Volatile, Decoration::Coherent];
        kinds.into_iter().any(|kind| self.decorations(subject, kind).next().is_some())
    }

    /// Returns a function's execution modes, each with only the operands after its kind.
    pub fn modes(&self, function: Id) -> impl Iterator<Item = (ExecutionMode, Instruction<'a>)> {
        let all = self.modes.get(&function).into_iter().flatten();
        all.filter_map(|inst| Some((ExecutionMode::from_u32(*inst.words.first()?)?, inst.skip(1))))
    }

    /// Names the instruction in an error, unless the error already names one.
    pub fn locate(&self, inst: Instruction<'_>, error: Diagnostic) -> Diagnostic {
        binary::locate(self.file_names[inst.pos.file as usize], Some(inst.op), inst.pos.line, error)
    }

    /// Names the instruction at a position of the IR in an error.
    pub fn locate_at(&self, pos: Pos, error: Diagnostic) -> Diagnostic {
        match self.instructions.iter().find(|inst| inst.pos == pos) {
            Some(&inst) => self.locate(inst, error),
            None => error,
        }
    }
}
