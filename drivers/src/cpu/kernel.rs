//! Loads a kernel from the compiler's image into executable memory.

use petrary_target::cpu::{CodeImage, KernelFunction, KernelSymbol, ScratchNeeds};

use super::code::MachineCode;
use super::pool::STACK_BYTES;
use crate::{DriverKernel, Error, Result};

/// A loaded kernel's function, and the memory that it needs.
#[derive(Clone, Copy)]
pub struct KernelEntry {
    pub run: KernelFunction,
    pub stack_bytes: usize,
    pub scratch: ScratchNeeds,
    pub starts_in_order: bool,
}

/// A loaded kernel, with the pages that hold its code.
pub struct CpuKernel {
    pub entry: KernelEntry,
    _code: MachineCode,
}

impl DriverKernel for CpuKernel {
    fn max_group_items(&self) -> u32 {
        super::GROUP_ITEMS
    }
}

impl CpuKernel {
    /// Copies the image's code into executable memory, links its imports, and finds the kernel.
    pub fn load(image: &[u8], name: &str) -> Result<Self> {
        let malformed = || Error::Failed(format!("the code holds no kernel `{name}` for the CPU"));
        let refused =
            |error| Error::Failed(format!("the system refuses to map executable memory: {error}"));
        let image = CodeImage::parse(image).ok_or_else(malformed)?;
        let symbol =
            image.kernels.iter().find(|kernel| kernel.name == name).ok_or_else(malformed)?;
        let offset = symbol.offset as usize;
        if offset >= image.code.len() {
            return Err(malformed());
        }
        let stack_bytes = symbol.stack_bytes as usize;
        if stack_bytes > STACK_BYTES / 2 {
            let limit = STACK_BYTES / 2;
            return Err(Error::Failed(format!(
                "`{name}` needs {stack_bytes} bytes of stack, and the limit is {limit}"
            )));
        }
        let mut code = image.code.to_vec();
        for symbol in &image.imports {
            let function = import(symbol.name).ok_or_else(malformed)?;
            let at = symbol.offset as usize;
            let address = code.get_mut(at..at + 8).ok_or_else(malformed)?;
            address.copy_from_slice(&(function as u64).to_le_bytes());
        }
        let code = MachineCode::new(&code).map_err(refused)?;
        let start = code.start().wrapping_add(offset);
        // SAFETY: the pointer is not null. Whoever calls the function vouches for the code.
        let run = unsafe { std::mem::transmute::<*const u8, KernelFunction>(start) };
        let KernelSymbol { scratch, starts_in_order, .. } = *symbol;
        Ok(Self { entry: KernelEntry { run, stack_bytes, scratch, starts_in_order }, _code: code })
    }
}

/// Returns the maths function with this C name. Compiled code calls these in place of instructions
/// that the processor lacks.
fn import(name: &str) -> Option<*const ()> {
    macro_rules! method {
        ($ty:ident::$method:ident($($param:ident),*)) => {{
            extern "C" fn function($($param: $ty),*) -> $ty {
                $ty::$method($($param),*)
            }
            function as *const ()
        }};
    }
    Some(match name {
        "ceilf" => method!(f32::ceil(x)),
        "ceil" => method!(f64::ceil(x)),
        "floorf" => method!(f32::floor(x)),
        "floor" => method!(f64::floor(x)),
        "fmaf" => method!(f32::mul_add(a, b, c)),
        "fma" => method!(f64::mul_add(a, b, c)),
        "roundevenf" => method!(f32::round_ties_even(x)),
        "roundeven" => method!(f64::round_ties_even(x)),
        "truncf" => method!(f32::trunc(x)),
        "trunc" => method!(f64::trunc(x)),
        _ => return None,
    })
}
