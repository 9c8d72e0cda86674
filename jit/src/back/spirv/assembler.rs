//! Assembles a module's words by section, and declares each type and constant once.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, MemoryModel, Op as S, StorageClass,
};

use crate::diagnostic::Diagnostic;
use crate::ir::{Space, Type};

pub type SpirVId = u32;

const VERSION: u32 = 0x0001_0500;
/// The specification's limit for ids.
const MAX_BOUND: u32 = 4_194_303;
/// The id of the `GLSL.std.450` instructions.
pub const GLSL: SpirVId = 1;

/// Each extension, with the capabilities that need it.
const EXTENSIONS: &[(&[Capability], &str)] = &[
    (&[Capability::FMAKHR], "SPV_KHR_fma"),
    (&[Capability::DotProduct], "SPV_KHR_integer_dot_product"),
    (
        &[Capability::AtomicFloat32AddEXT, Capability::AtomicFloat64AddEXT],
        "SPV_EXT_shader_atomic_float_add",
    ),
    (
        &[Capability::AtomicFloat32MinMaxEXT, Capability::AtomicFloat64MinMaxEXT],
        "SPV_EXT_shader_atomic_float_min_max",
    ),
];

#[derive(Clone, Copy)]
pub enum Section {
    EntryPoints,
    Modes,
    Decorations,
    Declarations,
    /// The finished functions, and the current function up to its variables.
    Functions,
    /// The rest of the current function.
    Body,
}

pub struct Assembler {
    sections: [Vec<u32>; 6],
    capabilities: BTreeSet<Capability>,
    declared: FxHashMap<(S, SmallVec<[u32; 4]>), SpirVId>,
    bound: SpirVId,
    has_oversized_instruction: bool,
    reconverges_maximally: bool,
}

impl Assembler {
    pub fn new() -> Self {
        use Capability::{Int64, PhysicalStorageBufferAddresses, Shader, VulkanMemoryModel};
        Self {
            sections: Default::default(),
            capabilities: [Shader, Int64, PhysicalStorageBufferAddresses, VulkanMemoryModel].into(),
            declared: FxHashMap::default(),
            bound: GLSL + 1,
            has_oversized_instruction: false,
            reconverges_maximally: false,
        }
    }

    pub fn id(&mut self) -> SpirVId {
        self.bound += 1;
        self.bound - 1
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Asks that the work-items of this entry point meet again wherever its structure allows.
    pub fn reconverge_maximally(&mut self, entry: SpirVId) {
        self.reconverges_maximally = true;
        let mode = ExecutionMode::MaximallyReconvergesKHR as u32;
        self.emit(Section::Modes, S::ExecutionMode, &[entry, mode]);
    }

    pub fn emit(&mut self, section: Section, op: S, operands: &[u32]) {
        self.emit_parts(section, op, &[], operands);
    }

    fn emit_parts(&mut self, section: Section, op: S, head: &[u32], operands: &[u32]) {
        self.has_oversized_instruction |= head.len() + operands.len() >= usize::from(u16::MAX);
        encode(&mut self.sections[section as usize], op, head, operands);
    }

    /// Emits an instruction with a type and a result, and returns the result.
    pub fn define(&mut self, section: Section, op: S, ty: SpirVId, operands: &[u32]) -> SpirVId {
        let id = self.id();
        self.emit_parts(section, op, &[ty, id], operands);
        id
    }

    pub fn decorate(&mut self, id: SpirVId, decoration: Decoration, operands: &[u32]) {
        self.emit_parts(Section::Decorations, S::Decorate, &[id, decoration as u32], operands);
    }

    /// Ends the current function, and appends its body after its variables.
    pub fn end_function(&mut self) {
        let [.., functions, body] = &mut self.sections;
        functions.append(body);
        encode(functions, S::FunctionEnd, &[], &[]);
    }

    pub fn declare_type(&mut self, op: S, operands: &[u32]) -> SpirVId {
        self.once(op, operands, |out| out.new_type(op, operands))
    }

    /// Declares a type that is not shared, so that it can be decorated.
    pub fn new_type(&mut self, op: S, operands: &[u32]) -> SpirVId {
        let id = self.id();
        self.emit_parts(Section::Declarations, op, &[id], operands);
        id
    }

    fn once(
        &mut self,
        op: S,
        operands: &[u32],
        declare: impl FnOnce(&mut Self) -> SpirVId,
    ) -> SpirVId {
        let key = (op, SmallVec::from_slice(operands));
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = declare(self);
            self.declared.insert(key, id);
            id
        })
    }

    /// Returns the SPIR-V type that holds values of an IR type.
    pub fn scalar(&mut self, ty: Type) -> SpirVId {
        match held_type(ty) {
            Type::Bool => self.declare_type(S::TypeBool, &[]),
            Type::BF16 => crate::back::narrow_floats_are_widened(),
            Type::F16 => {
                self.require(Capability::Float16);
                self.declare_type(S::TypeFloat, &[16])
            }
            Type::F32 => self.declare_type(S::TypeFloat, &[32]),
            Type::F64 => {
                self.require(Capability::Float64);
                self.declare_type(S::TypeFloat, &[64])
            }
            int @ (Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::Ptr(_)) => {
                self.declare_type(S::TypeInt, &[int.bits(), 0])
            }
        }
    }

    pub fn pointer(&mut self, class: StorageClass, to: SpirVId) -> SpirVId {
        self.declare_type(S::TypePointer, &[class as u32, to])
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> SpirVId {
        let operands = [self.scalar(ty), bits as u32, (bits >> 32) as u32];
        let (op, operands) = match held_type(ty) {
            Type::Bool => {
                (if bits == 0 { S::ConstantFalse } else { S::ConstantTrue }, &operands[..1])
            }
            ty => (S::Constant, &operands[..=ty.bytes().div_ceil(4) as usize]),
        };
        self.once(op, operands, |out| {
            out.define(Section::Declarations, op, operands[0], &operands[1..])
        })
    }

    pub fn word(&mut self, value: u32) -> SpirVId {
        self.constant(Type::I32, value.into())
    }

    pub fn specialisable(&mut self, number: u32, default: u32) -> SpirVId {
        let word = self.scalar(Type::I32);
        let id = self.define(Section::Declarations, S::SpecConstant, word, &[default]);
        self.decorate(id, Decoration::SpecId, &[number]);
        id
    }

    pub fn variable(&mut self, section: Section, class: StorageClass, ty: SpirVId) -> SpirVId {
        let pointer = self.pointer(class, ty);
        self.define(section, S::Variable, pointer, &[class as u32])
    }

    pub fn finish(self) -> Result<Vec<u32>, Diagnostic> {
        if self.bound > MAX_BOUND || self.has_oversized_instruction {
            let limits =
                format!("{MAX_BOUND} values in a module, and {} words in an instruction", u16::MAX);
            return Err(Diagnostic::error(format!(
                "the kernel is too large for SPIR-V, whose limits are {limits}"
            )));
        }
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION, 0, self.bound, 0];
        for &capability in &self.capabilities {
            encode(&mut words, S::Capability, &[capability as u32], &[]);
        }
        for (capabilities, extension) in EXTENSIONS {
            if capabilities.iter().any(|&capability| self.has(capability)) {
                encode(&mut words, S::Extension, &[], &string(extension));
            }
        }
        if self.reconverges_maximally {
            encode(&mut words, S::Extension, &[], &string("SPV_KHR_maximal_reconvergence"));
        }
        encode(&mut words, S::ExtInstImport, &[GLSL], &string("GLSL.std.450"));
        let model = [AddressingModel::PhysicalStorageBuffer64 as u32, MemoryModel::Vulkan as u32];
        encode(&mut words, S::MemoryModel, &model, &[]);
        words.extend(self.sections.concat());
        Ok(words)
    }
}

fn encode(words: &mut Vec<u32>, op: S, head: &[u32], operands: &[u32]) {
    words.push(((1 + head.len() + operands.len()) as u32) << 16 | op as u32);
    words.extend_from_slice(head);
    words.extend_from_slice(operands);
}

/// Encodes a string with its terminating zero.
pub fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Returns the type of the number that holds a value.
pub fn held_type(ty: Type) -> Type {
    match ty {
        Type::I8 | Type::I16 | Type::Ptr(Space::Local | Space::Private) => Type::I32,
        Type::Ptr(_) => Type::I64,
        Type::Bool | Type::I32 | Type::I64 => ty,
        Type::F16 | Type::BF16 | Type::F32 | Type::F64 => ty,
    }
}
