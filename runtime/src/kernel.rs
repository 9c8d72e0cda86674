//! The public [`Program`] and [`Kernel`] handles, which keep their device open.

use std::fmt;
use std::sync::Arc;

use petrary_jit::front::c::normalise_kernel_name;
use petrary_jit::ir::{ExportedVariable, Number, Signature};
use petrary_target::fault::CheckLevel;

use crate::buffer::Buffer;
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::launch::{self, GroupChooser};
use crate::plain::Plain;
use crate::program::{
    Compilation, CompilationUnit, KernelInfo, LoadedKernel, Param, ProgramInstance, Source,
    VariableInfo,
};
use crate::range::Range;

/// A source that has been built for a device, like an OpenCL program or a CUDA module. Its kernels
/// share its program-scope variables.
#[derive(Clone)]
pub struct Program {
    pub(crate) device: Device,
    pub(crate) instance: Arc<ProgramInstance>,
}

/// A kernel that is ready to launch on its device.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) device: Device,
    pub(crate) loaded: Arc<LoadedKernel>,
}

impl Device {
    /// Builds a source for this device, or finds it in the cache. This runs the front end, and
    /// reports errors in the source. Each kernel is compiled when it is first asked for.
    pub fn build(&self, source: &Source) -> Result<Program> {
        let instance = ProgramInstance::new(CompilationUnit::of_source(source, self.target())?);
        Ok(Program { device: self.clone(), instance })
    }

    /// Compiles one kernel of a program, or finds it in the cache, and loads it.
    pub(crate) fn load_kernel(
        &self,
        instance: &Arc<ProgramInstance>,
        index: usize,
    ) -> Result<Arc<LoadedKernel>> {
        let code = instance.unit.code(index)?;
        LoadedKernel::new(self.loader()?, instance, index, code)
    }
}

impl Source {
    /// Checks OpenCL C that may call functions defined elsewhere, and returns an object, as
    /// `clCompileProgram` does. The object holds the source, its options and all included files,
    /// and every later release accepts it as the text of a `Source`. Concatenating objects links
    /// them.
    ///
    /// Includes are looked up in `headers`, which are pairs of a name and a text, before the disk.
    ///
    /// ```
    /// # use petrary::{Device, Source};
    /// # let device = Device::open("cpu")?;
    /// let library = Source::new("twice.cl", "int twice(int x) { return 2 * x; }");
    /// let library = library.object(&device, &[])?;
    /// let text = "#include <twice.h>\n kernel void k(global int *x) { *x = twice(*x); }";
    /// let main = Source::new("main.cl", text);
    /// let main = main.object(&device, &[("twice.h", b"int twice(int);")])?;
    /// device.build(&Source::new("linked", [main.code, library.code].concat()))?.kernel("k")?;
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn object(&self, device: &Device, headers: &[(&str, &[u8])]) -> Result<Compilation> {
        self.object_for(device.target(), headers)
    }
}

impl Program {
    /// Returns the build warnings, as a compiler prints them. The text is empty if there are none.
    pub fn warnings(&self) -> &str {
        &self.instance.unit.outline.warnings
    }

    /// Returns the names of the kernels, in source order. A template of CUDA C is listed only with
    /// the instances that the source asks for.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.instance.unit.outline.signatures.iter().map(|signature| signature.name.as_str())
    }

    /// Returns the size in bytes of the program's constants and program-scope variables.
    pub fn variable_bytes(&self) -> u64 {
        self.instance.unit.outline.data.size
    }

    /// Returns an OpenCL C program as an object, like [`Source::object`]. It holds the included
    /// files as they were when the program was built.
    pub fn object(&self) -> Vec<u8> {
        self.instance.unit.object()
    }

    /// Returns the files that the source included.
    #[doc(hidden)]
    pub fn included_files(&self) -> Vec<std::path::PathBuf> {
        self.instance.unit.included_files()
    }

    /// Returns the kernel with this name, which it compiles or finds in the cache. In CUDA C, a
    /// name such as `scale<float, 4>` instantiates a template.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (instance, index) = self.instance.find_kernel(self.device.engine()?, name)?;
        let loaded = self.device.load_kernel(&instance, index)?;
        Ok(Kernel { device: self.device.clone(), loaded })
    }

    /// Lists the `__device__` and `__constant__` variables of a program in CUDA C.
    pub fn variables(&self) -> Vec<VariableInfo> {
        self.instance.unit.outline.exported.iter().map(VariableInfo::of).collect()
    }

    /// Returns a `__device__` or `__constant__` variable of a program in CUDA C, as a buffer. Its
    /// reads and writes are ordered with launches like any buffer's. `T` is what a pointer to the
    /// variable would take as a kernel's argument, or `u8` for its bytes. A launch's failure does
    /// not spread to a variable, so wait for its event to learn of one.
    ///
    /// ```
    /// # use petrary::{Device, Source};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let text = "__constant__ float scale[2]; __device__ float area;
    ///             __global__ void multiply() { area = scale[0] * scale[1]; }";
    /// let program = device.build(&Source::new("area.cu", text))?;
    /// queue.write(&mut program.variable("scale")?, &[2.0f32, 3.0])?;
    /// // SAFETY: the kernel stays within its variables.
    /// unsafe { queue.launch(1, &program.kernel("multiply")?, &[]) }?;
    /// assert_eq!(queue.read(&program.variable::<f32>("area")?)?, [6.0]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn variable<T: Plain>(&self, name: &str) -> Result<Buffer<T>> {
        let all = &self.instance.unit.outline.exported;
        let wanted = normalise_kernel_name(name);
        let is_wanted =
            |variable: &&ExportedVariable| normalise_kernel_name(&variable.name) == wanted;
        let Some(variable) = all.iter().find(is_wanted) else {
            let names = Vec::from_iter(all.iter().map(|variable| format!("`{}`", variable.name)));
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(Error::invalid(format!(
                "the program has no `__device__` or `__constant__` variable `{name}` that is not \
                 `const`; it has {names}"
            )));
        };
        let fits = T::NUMBER == Some(Number::U8) || launch::holds_elements::<T>(variable.element);
        if !fits || !variable.bytes.is_multiple_of(size_of::<T>() as u64) {
            let numbers = variable.element.numbers();
            let held = numbers.map_or("structs".into(), |(number, _)| format!("`{number}`"));
            return Err(Error::invalid(format!(
                "the variable `{name}` holds {} bytes of {held}, which are not values of `{}`",
                variable.bytes,
                std::any::type_name::<T>()
            )));
        }
        let data = self.instance.data(self.device.engine()?)?.buffer;
        let len = data.bytes() as usize;
        let end = variable.offset.saturating_add(variable.bytes);
        let bytes = Buffer::<u8>::from_raw(&self.device, data, len);
        bytes.slice(variable.offset as usize..end as usize)?.cast()
    }
}

impl Kernel {
    /// Returns the kernel's name in the source.
    pub fn name(&self) -> &str {
        &self.loaded.signature().name
    }

    /// Returns the kernel's parameters, in order.
    pub fn params(&self) -> Vec<Param> {
        let is_signless = self.loaded.has_signless_integers();
        self.loaded
            .signature()
            .declared_params()
            .iter()
            .map(|param| Param::of(param, is_signless))
            .collect()
    }

    /// Returns the kernel's attributes, and the limits that its launches must respect.
    pub fn info(&self) -> KernelInfo {
        let Signature {
            required_group_size,
            required_sub_group_size,
            non_uniform_groups,
            max_group_items,
            hints,
            ..
        } = self.loaded.signature().clone();
        let group_items = match self.device.engine() {
            Ok(engine) => self.loaded.max_group_items(engine, None),
            // A forked child has lost the device, and no launch will succeed.
            Err(_) => self.device.limits().group_items,
        };
        let local_bytes = self.loaded.layout().local_bytes;
        let is_checked = self.loaded.checks().level != CheckLevel::Off;
        KernelInfo {
            group_items: group_items.min(max_group_items.unwrap_or(u32::MAX)),
            required_group_size,
            sub_group_size: self.loaded.layout().sub_group_size,
            required_sub_group_size,
            non_uniform_groups,
            local_bytes,
            hints,
            is_checked,
        }
    }

    /// Returns the group size that the kernel sees in a launch over this range. It is always a valid
    /// size for [`Range::in_groups_of`].
    pub fn group_size_for(&self, range: impl Into<Range>) -> Result<[usize; 3]> {
        let range = launch::with_declared_group(&self.loaded, range.into())?;
        let group = GroupChooser::of(self.device.engine()?, &self.loaded).suggest(range)?;
        Ok(group.map(|size| size as usize))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({:?} on {})", self.kernel_names().collect::<Vec<_>>(), self.device.id())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.device.id())
    }
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::program::object_of_built;

    #[test]
    fn an_object_of_version_1_opens_in_every_encoding_that_it_could_hold() -> Result<()> {
        let text = "#include \"n.h\"\n\
                    kernel void k(global uchar *x) { x[0] = \"\u{e9}7\"[0]; x[1] = N; } // \u{e9}";
        let header = "#define N \"\u{fc}7\"[1]";
        let latin_1: fn(&str) -> Vec<u8> =
            |text| text.chars().map(|character| character as u8).collect();
        let little_endian: fn(&str) -> Vec<u8> =
            |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big_endian: fn(&str) -> Vec<u8> =
            |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        // The literals of UTF-16 source hold UTF-8.
        for (save, expected) in
            [(latin_1, [0xe9, b'7']), (little_endian, [0xc3, 0xbc]), (big_endian, [0xc3, 0xbc])]
        {
            let header = save(header);
            let includes = [(Path::new("n.h"), &header[..])];
            let object = object_of_built(&Source::new("k.cl", save(text)), includes.into_iter());
            let kernel = device.build(&Source::new("k.o", object))?.kernel("k")?;
            let out = device.zeros::<u8>(2)?;
            // SAFETY: the kernel writes two bytes.
            unsafe { queue.launch(1, &kernel, &[&out]) }?;
            assert_eq!(queue.read(&out)?, expected);
        }
        Ok(())
    }
}
