//! Loads the compiler's image, whose form `petrary-jit` defines in `back/cpu/image.rs`.

use super::code::MachineCode;
use super::pool::STACK_BYTES;
use crate::{Error, Kernel, Result};

/// What a kernel is called with, to run one group.
#[repr(C)]
pub struct Call {
    pub arguments: *const u8,
    pub local: *mut u8,
    pub frames: *mut u8,
    pub frame_bytes: u64,
    pub group_size: [u32; 3],
    pub group_id: [u32; 3],
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub run: unsafe extern "C" fn(*const Call),
    pub stack_bytes: usize,
    pub local_bytes: usize,
    pub frame_bytes: usize,
    /// Zero if one frame serves a whole group.
    pub items_per_frame: u32,
}

pub struct CpuKernel {
    pub entry: Entry,
    _code: MachineCode,
}

impl Kernel for CpuKernel {
    fn max_group_items(&self) -> u32 {
        super::GROUP_ITEMS
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.0.split_off(..4)?.try_into().ok()?) as usize)
    }

    /// A count, and so many names with their numbers.
    fn table<const N: usize>(&mut self) -> Option<Vec<(&'a [u8], [usize; N])>> {
        let rows = (0..self.number()?).map(|_| {
            let length = self.number()?;
            let name = self.0.split_off(..length)?;
            Some((
                name,
                (0..N).map(|_| self.number()).collect::<Option<Vec<_>>>()?.try_into().ok()?,
            ))
        });
        rows.collect()
    }
}

impl CpuKernel {
    pub fn load(image: &[u8], name: &str) -> Result<Self> {
        let malformed = || Error::Failed(format!("the code holds no kernel `{name}` for the CPU"));
        let refused =
            |error| Error::Failed(format!("the system refuses memory for machine code: {error}"));
        let mut reader = Reader(image);
        let (kernels, imports) =
            reader.table::<5>().zip(reader.table::<1>()).ok_or_else(malformed)?;
        let found = kernels
            .iter()
            .find(|(found, [offset, ..])| *found == name.as_bytes() && *offset < reader.0.len());
        let [offset, stack_bytes, local_bytes, frame_bytes, items_per_frame] =
            found.ok_or_else(malformed)?.1;
        if stack_bytes > STACK_BYTES / 2 {
            let limit = STACK_BYTES / 2;
            return Err(Error::Failed(format!(
                "`{name}` needs {stack_bytes} bytes of stack, and the limit is {limit}"
            )));
        }
        let mut code = reader.0.to_vec();
        for (name, [at]) in imports {
            let (place, function) =
                code.get_mut(at..at + 8).zip(import(name)).ok_or_else(malformed)?;
            place.copy_from_slice(&(function as u64).to_le_bytes());
        }
        let code = MachineCode::new(&code).map_err(refused)?;
        let entry = code.start().wrapping_add(offset);
        // SAFETY: the pointer is not null. Whoever calls it vouches for the code.
        let run =
            unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn(*const Call)>(entry) };
        let items_per_frame = items_per_frame as u32;
        Ok(Self {
            entry: Entry { run, stack_bytes, local_bytes, frame_bytes, items_per_frame },
            _code: code,
        })
    }
}

/// The functions that stand in for instructions which a processor lacks.
fn import(name: &[u8]) -> Option<*const ()> {
    macro_rules! method {
        ($ty:ident::$method:ident($($param:ident),*)) => {{
            extern "C" fn function($($param: $ty),*) -> $ty {
                $ty::$method($($param),*)
            }
            function as *const ()
        }};
    }
    Some(match name {
        b"ceilf" => method!(f32::ceil(x)),
        b"ceil" => method!(f64::ceil(x)),
        b"floorf" => method!(f32::floor(x)),
        b"floor" => method!(f64::floor(x)),
        b"fmaf" => method!(f32::mul_add(a, b, c)),
        b"fma" => method!(f64::mul_add(a, b, c)),
        b"roundevenf" => method!(f32::round_ties_even(x)),
        b"roundeven" => method!(f64::round_ties_even(x)),
        b"truncf" => method!(f32::trunc(x)),
        b"trunc" => method!(f64::trunc(x)),
        _ => return None,
    })
}
