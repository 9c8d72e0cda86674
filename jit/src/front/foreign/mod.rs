//! PTX for `cuda` and shaders for `vulkan`, from other compilers. Such code goes to the driver
//! unchanged, and only its kernels' interfaces are read.

mod ptx;
mod spirv;

use petrary_target::layout::{ArgumentField, FieldSource, Layout, MemoryRole, MemoryUse};
use petrary_target::target::{CodeFormat, TargetSpec};

pub use self::spirv::shader_interfaces;
pub(super) use self::spirv::{CLSPV, literal_string};
use crate::diagnostic::Diagnostic;
use crate::ir::{Element, KernelParam, KernelParamKind, Number, Signature};

/// The parameters and launch layout of a foreign kernel.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub signature: Signature,
    pub layout: Layout,
    /// For SPIR-V, the descriptor of each of the layout's bindings: its set, its binding number,
    /// and whether it is a uniform buffer.
    pub descriptors: Vec<(u32, u32, bool)>,
    /// For SPIR-V, the group size in each dimension, with the specialisation constant that may
    /// override it.
    pub group_size: Option<[(u32, Option<u32>); 3]>,
}

/// A language that other compilers emit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForeignLanguage {
    Ptx,
    SpirV,
}

/// Recognises foreign code by its start, without reading its kernels.
pub fn language(code: &[u8]) -> Option<ForeignLanguage> {
    if ptx::is_ptx(code) {
        Some(ForeignLanguage::Ptx)
    } else if spirv::is_spirv(code) {
        Some(ForeignLanguage::SpirV)
    } else {
        None
    }
}

/// Returns an error message if the code is PTX and the target does not run that.
pub fn wrong_target_error(name: &str, code: &[u8], target: &TargetSpec) -> Option<String> {
    let is_wrong = ptx::is_ptx(code) && !matches!(target.format, CodeFormat::Ptx { .. });
    is_wrong.then(|| format!("{name} is PTX, which only `cuda` devices run"))
}

/// Reads the interface of each kernel of PTX, or else of SPIR-V.
pub fn read(name: &str, code: &[u8], target: &TargetSpec) -> Result<Vec<Interface>, Diagnostic> {
    if let Some(message) = wrong_target_error(name, code, target) {
        return Err(Diagnostic::error(message));
    }
    let (language, interfaces) = match ptx::read(code) {
        Some(interfaces) => ("PTX", interfaces),
        None => ("SPIR-V", shader_interfaces(code)),
    };
    let limit = target.argument_bytes;
    let checked = interfaces.and_then(|all| {
        match all.iter().find(|kernel| kernel.layout.argument_bytes > limit) {
            Some(Interface { signature, layout, .. }) => Err(format!(
                "`{}` takes {} bytes of arguments, and the device {limit}",
                signature.name, layout.argument_bytes
            )),
            None => Ok(all),
        }
    });
    checked.map_err(|problem| {
        Diagnostic::error(format!("cannot use the {language} of {name}: {problem}"))
    })
}

impl Interface {
    fn new(name: &str) -> Self {
        let layout = Layout { entry: name.into(), observes_groups: true, ..Layout::default() };
        Self {
            signature: Signature { name: name.into(), ..Signature::default() },
            layout,
            ..Self::default()
        }
    }

    /// Adds a parameter and returns its index. A 64-bit integer may be a pointer, and so may take a
    /// buffer.
    fn add_param(
        &mut self,
        name: &str,
        type_name: String,
        kind: KernelParamKind,
        writes: bool,
    ) -> u32 {
        let index = self.signature.params.len() as u32;
        if takes_buffers(kind) {
            self.layout.uses.push((MemoryRole::Param(index), MemoryUse { reads: true, writes }));
        }
        self.signature.params.push(KernelParam { name: name.into(), type_name, kind });
        index
    }

    /// Adds a parameter that is passed by value, at `offset` among the argument bytes.
    fn add_field(
        &mut self,
        name: &str,
        type_name: String,
        kind: KernelParamKind,
        offset: u32,
        size: u32,
    ) {
        let param = self.add_param(name, type_name, kind, true);
        self.layout
            .fields
            .push(ArgumentField { offset, source: FieldSource::Bytes { param, offset: 0, size } });
        self.layout.argument_bytes = self
            .layout
            .argument_bytes
            .max(offset.saturating_add(size).min(1 << 30).next_multiple_of(4));
    }
}

/// Returns whether a foreign kernel's parameter of this kind accepts a buffer.
pub fn takes_buffers(kind: KernelParamKind) -> bool {
    matches!(
        kind,
        KernelParamKind::Buffer(..)
            | KernelParamKind::Value(
                Element::Numbers(Number::U64, 1) | Element::Opaque { size: 8, .. }
            )
    )
}

/// The element type of memory whose contents are unknown.
const UNKNOWN_ELEMENT: Element = Element::Opaque { size: 0, align: 1 };
