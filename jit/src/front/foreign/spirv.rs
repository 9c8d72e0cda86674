//! Reads the compute shaders of a SPIR-V module. A shader's parameters are its buffers, ordered by
//! set and binding, and then its push constants.

use ::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, MAGIC_NUMBER, Op, StorageClass};
use petrary_target::layout::MemoryRole;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Interface, UNKNOWN_ELEMENT};
use crate::ir::{Element, KernelParamKind, Number, Space};

/// The first SPIR-V version in which an entry point lists all the variables that it uses.
const LISTS_VARIABLES: u32 = 0x0001_0400;
/// The number that Khronos has registered for clspv, as the generator in a module's header.
pub const CLSPV: u32 = 21;
const MAX_TYPE_DEPTH: u32 = 32;
const DAMAGED: &str = "it is damaged";

/// The target of a name or decoration: an id, and perhaps the index of one of its members.
type DecorationTarget = (u32, Option<u32>);

#[derive(Default)]
struct ParsedSpirv<'a> {
    /// The instruction that defines each type, constant and variable, with its operands less the
    /// id. For constants and variables, the first operand is the type.
    definitions: FxHashMap<u32, (Op, Vec<u32>)>,
    names: FxHashMap<DecorationTarget, String>,
    decorations: FxHashMap<(DecorationTarget, u32), u32>,
    variables: Vec<u32>,
    /// The ids that each function may use as a variable or a callee.
    references: FxHashMap<u32, Vec<u32>>,
    entries: Vec<&'a [u32]>,
    /// The execution modes of each function.
    modes: FxHashMap<u32, Vec<&'a [u32]>>,
    /// The constant that gives every shader its group size, if there is one.
    group_size_constant: Option<u32>,
}

pub fn is_spirv(code: &[u8]) -> bool {
    code.starts_with(&MAGIC_NUMBER.to_le_bytes())
}

/// Returns the interface of each compute shader.
pub fn shader_interfaces(code: &[u8]) -> Result<Vec<Interface>, String> {
    let (words, rest) = code.as_chunks();
    let words: Vec<_> = words.iter().copied().map(u32::from_le_bytes).collect();
    if !rest.is_empty() {
        return Err(DAMAGED.into());
    }
    let module = words.get(5..).and_then(ParsedSpirv::parse).ok_or(DAMAGED)?;
    let computing =
        module.entries.iter().filter(|entry| entry[0] == ExecutionModel::GLCompute as u32);
    // The shaders of clspv share no parameters, and no shader has two blocks of push constants.
    let are_apart = words[2] >> 16 == CLSPV || module.push_constant_blocks() > 1;
    let interface = |entry: &&[u32]| {
        let used = match words[1] {
            LISTS_VARIABLES.. => Some(literal_string(&entry[2..]).1.iter().copied().collect()),
            _ => are_apart.then(|| module.reached_from(entry[1])),
        };
        module.interface(entry, used)
    };
    computing.map(interface).collect()
}

/// Decodes a literal string, and returns it with the words that follow.
pub fn literal_string(words: &[u32]) -> (String, &[u32]) {
    let bytes: Vec<_> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    (String::from_utf8_lossy(&bytes).into(), words.get(bytes.len() / 4 + 1..).unwrap_or_default())
}

/// Returns the operands of an instruction that may be variables or a callee, if it has any.
fn pointer_operands(op: Op, operands: &[u32]) -> Option<&[u32]> {
    match op {
        Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain => operands.get(2..3),
        Op::Load | Op::ArrayLength | Op::CopyObject | Op::Bitcast => operands.get(2..3),
        Op::FunctionCall | Op::Select | Op::Phi => operands.get(2..),
        Op::Store | Op::CopyMemory => operands.get(..2),
        _ => None,
    }
}

impl<'a> ParsedSpirv<'a> {
    fn parse(mut words: &'a [u32]) -> Option<Self> {
        let mut module = Self::default();
        let mut has_ended = false;
        let mut function = 0;
        while let Some(&head) = words.first() {
            let operands = words.split_off(..head as usize >> 16)?.get(1..)?;
            let op = Op::from_u32(head & 0xffff);
            // clspv describes its kernels in extended instructions after the last function.
            has_ended = op == Some(Op::FunctionEnd) || (has_ended && op == Some(Op::ExtInst));
            match (op, operands) {
                (Some(Op::EntryPoint), [_, _, _, ..]) => module.entries.push(operands),
                (Some(Op::ExecutionMode | Op::ExecutionModeId), [function, mode @ ..]) => {
                    module.modes.entry(*function).or_default().push(mode);
                }
                (Some(Op::Function), [_, id, ..]) => function = *id,
                (Some(op), _) if let Some(ids) = pointer_operands(op, operands) => {
                    module.references.entry(function).or_default().extend(ids);
                }
                (Some(Op::Name), [id, name @ ..]) => {
                    module.names.insert((*id, None), literal_string(name).0);
                }
                (Some(Op::MemberName), [id, member, name @ ..]) => {
                    module.names.insert((*id, Some(*member)), literal_string(name).0);
                }
                (Some(Op::Decorate), [id, decoration, rest @ ..]) => {
                    module.decorate((*id, None), *decoration, rest)
                }
                (Some(Op::MemberDecorate), [id, member, decoration, rest @ ..]) => {
                    module.decorate((*id, Some(*member)), *decoration, rest)
                }
                (
                    Some(
                        op @ (Op::Constant
                        | Op::SpecConstant
                        | Op::ConstantComposite
                        | Op::SpecConstantComposite
                        | Op::Variable),
                    ),
                    [ty, id, rest @ ..],
                ) => {
                    if op == Op::Variable {
                        module.variables.push(*id);
                    }
                    module.definitions.insert(*id, (op, [&[*ty], rest].concat()));
                }
                (Some(op), [id, rest @ ..])
                    if (Op::TypeVoid as u32..=Op::TypePointer as u32).contains(&(op as u32)) =>
                {
                    module.definitions.insert(*id, (op, rest.into()));
                }
                _ => {}
            }
        }
        let is_size = |&id: &u32| {
            module.decoration((id, None), Decoration::BuiltIn)
                == Some(BuiltIn::WorkgroupSize as u32)
        };
        module.group_size_constant = module.definitions.keys().copied().filter(is_size).min();
        has_ended.then_some(module)
    }

    fn decorate(&mut self, subject: DecorationTarget, decoration: u32, operands: &[u32]) {
        self.decorations.insert((subject, decoration), operands.first().copied().unwrap_or(0));
    }

    fn decoration(&self, subject: DecorationTarget, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(subject, decoration as u32)).copied()
    }

    fn definition(&self, id: u32) -> Option<(Op, &[u32])> {
        self.definitions.get(&id).map(|(op, operands)| (*op, &operands[..]))
    }

    fn name(&self, subject: DecorationTarget) -> Option<&str> {
        self.names.get(&subject).map(String::as_str).filter(|name| !name.is_empty())
    }

    fn push_constant_blocks(&self) -> usize {
        let class = |&id: &u32| self.definition(id)?.1.get(1).copied();
        self.variables
            .iter()
            .filter(|id| class(id) == Some(StorageClass::PushConstant as u32))
            .count()
    }

    /// Returns the variables that a function and its callees use, among other ids.
    fn reached_from(&self, function: u32) -> FxHashSet<u32> {
        let mut reached = FxHashSet::default();
        let mut work = vec![function];
        while let Some(id) = work.pop() {
            let is_new = reached.insert(id);
            if is_new {
                work.extend(self.references.get(&id).into_iter().flatten());
            }
        }
        reached
    }

    /// Returns a shader's interface, which has the variables in `used`, or else all.
    fn interface(&self, entry: &[u32], used: Option<FxHashSet<u32>>) -> Result<Interface, String> {
        let (name, _) = literal_string(&entry[2..]);
        let mut interface = Interface::new(&name);
        let mut buffers = Vec::new();
        let mut constants = None;
        for &id in
            self.variables.iter().filter(|id| used.as_ref().is_none_or(|used| used.contains(*id)))
        {
            let Some((_, &[pointer, class, ..])) = self.definition(id) else {
                return Err(DAMAGED.into());
            };
            let Some((Op::TypePointer, &[_, ty])) = self.definition(pointer) else {
                return Err(DAMAGED.into());
            };
            let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
                .map(|decoration| self.decoration((id, None), decoration));
            match (StorageClass::from_u32(class), self.definition(ty), binding) {
                (Some(StorageClass::PushConstant), Some((Op::TypeStruct, members)), _) => {
                    constants = Some((ty, members))
                }
                (
                    Some(class @ (StorageClass::Uniform | StorageClass::StorageBuffer)),
                    Some((Op::TypeStruct, members)),
                    Some(binding),
                ) => {
                    let is_uniform = class == StorageClass::Uniform
                        && self.decoration((ty, None), Decoration::BufferBlock).is_none();
                    buffers.push(((set.unwrap_or(0), binding, is_uniform), id, ty, members));
                }
                (.., Some(binding)) => {
                    return Err(format!(
                        "binding {binding} is an image, a sampler or an array, and only buffers \
                         can be passed"
                    ));
                }
                _ => {}
            }
        }
        buffers.sort_unstable();
        // Several variables may be views of one binding.
        for views in buffers.chunk_by(|a, b| a.0 == b.0) {
            let (descriptor @ (set, binding, is_uniform), id, ty, members) = views[0];
            let is_fixed = |subject| self.decoration(subject, Decoration::NonWritable).is_some();
            let is_read_only = |&(_, id, ty, members): &(_, u32, u32, &[u32])| {
                is_fixed((id, None))
                    || (0..members.len() as u32).all(|member| is_fixed((ty, Some(member))))
            };
            let element = match (members, views.len()) {
                (&[only], 1)
                    if let Some((Op::TypeRuntimeArray, &[element])) = self.definition(only) =>
                {
                    self.numeric_element(element)
                }
                _ => None,
            };
            let only_member = if members.len() == 1 { self.name((ty, Some(0))) } else { None };
            let name = self
                .name((id, None))
                .or(only_member)
                .or(self.name((ty, None)))
                .map_or(format!("binding_{set}_{binding}"), Into::into);
            let kind = KernelParamKind::Buffer(Space::Global, element.unwrap_or(UNKNOWN_ELEMENT));
            let writes = !is_uniform && !views.iter().all(is_read_only);
            let index = interface.add_param(
                &name,
                format!("a buffer of {}", describe(element)),
                kind,
                writes,
            );
            interface.layout.bindings.push(MemoryRole::Param(index));
            interface.descriptors.push(descriptor);
        }
        if let Some((ty, members)) = constants {
            for (index, &member) in (0..).zip(members) {
                self.push_constant(&mut interface, (ty, Some(index)), member).ok_or(DAMAGED)?;
            }
        }
        interface.group_size = Some(
            self.group_size(entry[1])
                .ok_or_else(|| format!("the group size of `{name}` is not understood"))?,
        );
        Ok(interface)
    }

    fn push_constant(
        &self,
        interface: &mut Interface,
        member: DecorationTarget,
        ty: u32,
    ) -> Option<()> {
        let offset = self.decoration(member, Decoration::Offset)?;
        let size = self.size(member, ty, 0)?;
        let (kind, type_name) = match (self.definition(ty)?.0, self.numeric_element(ty)) {
            (Op::TypePointer, _) => (
                KernelParamKind::Buffer(Space::Global, UNKNOWN_ELEMENT),
                "a buffer's address".into(),
            ),
            (_, Some(element)) => (KernelParamKind::Value(element), describe(Some(element))),
            _ => (
                KernelParamKind::Value(Element::Opaque { size: size.into(), align: 1 }),
                format!("{size} bytes"),
            ),
        };
        let name = self.name(member).map_or(format!("constant_{offset}"), Into::into);
        interface.add_field(&name, type_name, kind, offset, size);
        Some(())
    }

    fn numeric_element(&self, ty: u32) -> Option<Element> {
        let (scalar, lanes) = if let (Op::TypeVector, &[scalar, lanes]) = self.definition(ty)? {
            (scalar, lanes)
        } else {
            (ty, 1)
        };
        let name = match self.definition(scalar)? {
            (Op::TypeInt, [bits, 0]) => format!("u{bits}"),
            (Op::TypeInt, [bits, _]) => format!("i{bits}"),
            (Op::TypeFloat, [bits]) => format!("f{bits}"),
            _ => return None,
        };
        Some(Element::Numbers(
            Number::from_name(&name)?,
            u8::try_from(lanes).ok().filter(|&lanes| lanes > 0)?,
        ))
    }

    /// Returns the size in bytes of `ty`, which is the type of `member` or of a part of it.
    fn size(&self, member: DecorationTarget, ty: u32, depth: u32) -> Option<u32> {
        if let Some(Element::Numbers(number, lanes)) = self.numeric_element(ty) {
            return Some(number.ty().bytes() * u32::from(lanes));
        }
        if depth >= MAX_TYPE_DEPTH {
            return None;
        }
        match self.definition(ty)? {
            (Op::TypePointer, _) => Some(8),
            (Op::TypeArray, &[_, length]) => self
                .decoration((ty, None), Decoration::ArrayStride)?
                .checked_mul(self.constant(length)?.0),
            (Op::TypeMatrix, &[column, columns]) => {
                let Element::Numbers(_, rows) = self.numeric_element(column)? else { return None };
                let lines = if self.decoration(member, Decoration::RowMajor).is_some() {
                    rows.into()
                } else {
                    columns
                };
                self.decoration(member, Decoration::MatrixStride)?.checked_mul(lines)
            }
            (Op::TypeStruct, members) => {
                let placed = (0..).zip(members).map(|(index, &inner)| {
                    (self.decoration((ty, Some(index)), Decoration::Offset), index, inner)
                });
                let (offset, index, last) = placed.max()?;
                offset?.checked_add(self.size((ty, Some(index)), last, depth + 1)?)
            }
            _ => None,
        }
    }

    /// Returns a constant's value and its specialisation id, if it has one.
    fn constant(&self, id: u32) -> Option<(u32, Option<u32>)> {
        let (Op::Constant | Op::SpecConstant, &[_, value, ..]) = self.definition(id)? else {
            return None;
        };
        Some((value, self.decoration((id, None), Decoration::SpecId)))
    }

    fn group_size(&self, function: u32) -> Option<[(u32, Option<u32>); 3]> {
        let constants = |x, y, z| Some([self.constant(x)?, self.constant(y)?, self.constant(z)?]);
        if let Some(id) = self.group_size_constant {
            let (_, &[_, x, y, z]) = self.definition(id)? else { return None };
            return constants(x, y, z);
        }
        self.modes.get(&function)?.iter().find_map(|mode| match **mode {
            [mode, x, y, z] if mode == ExecutionMode::LocalSize as u32 => {
                Some([x, y, z].map(|size| (size, None)))
            }
            [mode, x, y, z] if mode == ExecutionMode::LocalSizeId as u32 => constants(x, y, z),
            _ => None,
        })
    }
}

fn describe(element: Option<Element>) -> String {
    match element {
        Some(Element::Numbers(number, 1)) => number.to_string(),
        Some(Element::Numbers(number, lanes)) => format!("[{number}; {lanes}]"),
        _ => "structs".into(),
    }
}
