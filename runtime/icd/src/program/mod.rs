//! Programs, and their builds for each device.

mod binary;
pub mod build;
pub mod il;

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use opencl_sys::*;
use petrary::sync::Mutex;

use crate::c::{ClId, ClObject, InPointer, InfoValue, OutPointer, OwnedHandle, create};
use crate::context::ClContext;
use crate::device::{self, ClDevice};
use crate::{Result, require};

pub struct ClProgram {
    handle: OwnedHandle,
    pub context: Arc<ClContext>,
    pub devices: Vec<Arc<ClDevice>>,
    origin: ProgramOrigin,
    /// The build for each of `devices`.
    builds: Mutex<Vec<DeviceBuild>>,
    /// The number of its kernel objects. While it has any, the program cannot be built again.
    pub kernel_count: AtomicUsize,
}

enum ProgramOrigin {
    Source(Vec<u8>),
    Il(il::IlModule),
    Binaries,
    Link,
}

#[derive(Clone)]
struct DeviceBuild {
    status: cl_build_status,
    options: String,
    log: String,
    product: BuildProduct,
}

/// What a build has made.
#[derive(Clone)]
enum BuildProduct {
    Nothing,
    /// Compiled objects, and the type of binary that they count as.
    Objects(cl_program_binary_type, Arc<[u8]>),
    Executable(Arc<Executable>),
}

pub struct Executable {
    program: petrary::Program,
    /// Each kernel's name, and the kernel or the reason why the device cannot run it.
    pub kernels: Vec<(String, petrary::Result<petrary::Kernel>)>,
}

impl ClObject for ClProgram {
    const INVALID: cl_int = CL_INVALID_PROGRAM;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

impl Executable {
    pub fn kernel(&self, name: &str) -> Option<&petrary::Result<petrary::Kernel>> {
        self.kernels.iter().find(|(own, _)| own == name).map(|(_, kernel)| kernel)
    }
}

impl BuildProduct {
    fn kind(&self) -> cl_program_binary_type {
        match self {
            Self::Nothing => CL_PROGRAM_BINARY_TYPE_NONE,
            Self::Objects(kind, _) => *kind,
            Self::Executable(_) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }
    }

    fn objects(&self) -> Arc<[u8]> {
        match self {
            Self::Nothing => Arc::default(),
            Self::Objects(_, objects) => objects.clone(),
            Self::Executable(executable) => executable.program.object().into(),
        }
    }
}

impl ClProgram {
    fn new(
        context: Arc<ClContext>,
        origin: ProgramOrigin,
        products: Vec<(Arc<ClDevice>, BuildProduct)>,
    ) -> Arc<Self> {
        let unbuilt = |product| DeviceBuild {
            status: CL_BUILD_NONE,
            options: String::new(),
            log: String::new(),
            product,
        };
        let (devices, builds) =
            products.into_iter().map(|(device, product)| (device, unbuilt(product))).unzip();
        let builds = Mutex::new(builds);
        let kernel_count = AtomicUsize::new(0);
        create(|handle| Self { handle, context, devices, origin, builds, kernel_count })
    }

    /// Creates a program for all the context's devices.
    fn unbuilt(context: Arc<ClContext>, origin: ProgramOrigin) -> Arc<Self> {
        let products =
            context.devices.iter().map(|device| (device.clone(), BuildProduct::Nothing)).collect();
        Self::new(context, origin, products)
    }

    fn index_of(&self, device: &Arc<ClDevice>) -> Option<usize> {
        self.devices.iter().position(|own| own == device)
    }

    /// Returns the executable of each device that has one, or an error if none has.
    pub fn executables(&self) -> Result<Vec<(Arc<ClDevice>, Arc<Executable>)>> {
        let built = |(device, build): (&Arc<ClDevice>, &DeviceBuild)| match &build.product {
            BuildProduct::Executable(executable) => Some((device.clone(), executable.clone())),
            _ => None,
        };
        let all: Vec<_> = self.devices.iter().zip(&*self.builds.lock()).filter_map(built).collect();
        if all.is_empty() { Err(CL_INVALID_PROGRAM_EXECUTABLE) } else { Ok(all) }
    }

    fn binaries(&self) -> Vec<Vec<u8>> {
        self.builds
            .lock()
            .iter()
            .map(|build| binary::encode(build.product.kind(), &build.product.objects()))
            .collect()
    }
}

pub fn create_from_source(
    context: ClId<ClContext>,
    count: cl_uint,
    strings: InPointer<InPointer<c_char>>,
    lengths: InPointer<usize>,
) -> Result<ClId<ClProgram>> {
    let context = context.get()?;
    let mut source = Vec::new();
    let strings =
        strings.list(count).filter(|strings| !strings.is_empty()).ok_or(CL_INVALID_VALUE)?;
    for (index, string) in strings.iter().enumerate() {
        let length = lengths.slice(strings.len()).map_or(0, |lengths| lengths[index]);
        let bytes = if length == 0 { string.bytes() } else { string.cast().slice(length) };
        source.extend_from_slice(bytes.ok_or(CL_INVALID_VALUE)?);
        // Many programs count the NUL, or give the size of a buffer.
        while strings.len() > 1 && source.last() == Some(&0) {
            source.pop();
        }
    }
    Ok(ClProgram::unbuilt(context, ProgramOrigin::Source(source)).retained())
}

pub fn create_from_binaries(
    context: ClId<ClContext>,
    count: cl_uint,
    devices: InPointer<ClId<ClDevice>>,
    lengths: InPointer<usize>,
    binaries: InPointer<InPointer<u8>>,
    statuses: OutPointer<cl_int>,
) -> Result<ClId<ClProgram>> {
    let context = context.get()?;
    require(count > 0, CL_INVALID_VALUE)?;
    let devices = device::chosen(&context.devices, count, devices)?;
    let (lengths, binaries) =
        lengths.list(count).zip(binaries.list(count)).ok_or(CL_INVALID_VALUE)?;
    let read = |(&length, bytes): (&usize, &InPointer<u8>)| {
        require(length > 0, CL_INVALID_VALUE)?;
        let bytes = bytes.slice(length).ok_or(CL_INVALID_VALUE)?;
        binary::decode(bytes)
            .map(|(kind, objects)| BuildProduct::Objects(kind, objects.into()))
            .ok_or(CL_INVALID_BINARY)
    };
    let products: Vec<_> = lengths.iter().zip(binaries).map(read).collect();
    statuses.set_all(
        products.iter().map(|product| product.as_ref().err().copied().unwrap_or(CL_SUCCESS)),
    );
    let products =
        devices.into_iter().zip(products).map(|(device, product)| Ok((device, product?)));
    Ok(ClProgram::new(context, ProgramOrigin::Binaries, products.collect::<Result<_>>()?)
        .retained())
}

pub fn info(
    program: ClId<ClProgram>,
    name: cl_uint,
    room: usize,
    value: OutPointer<u8>,
    size: OutPointer<usize>,
) -> Result {
    let program = program.get()?;
    let first = || program.executables().map(|mut all| all.swap_remove(0).1);
    let answer: InfoValue = match name {
        CL_PROGRAM_REFERENCE_COUNT => program.references().into(),
        CL_PROGRAM_CONTEXT => program.context.id().into(),
        CL_PROGRAM_NUM_DEVICES => (program.devices.len() as cl_uint).into(),
        CL_PROGRAM_DEVICES => InfoValue::ids(program.devices.iter().map(|device| device.id())),
        CL_PROGRAM_SOURCE => match &program.origin {
            ProgramOrigin::Source(source) => InfoValue::list(&[source, &[0][..]].concat()),
            _ => "".into(),
        },
        CL_PROGRAM_IL => match &program.origin {
            ProgramOrigin::Il(module) => InfoValue::list(&module.given),
            _ => InfoValue::list::<u8>(&[]),
        },
        CL_PROGRAM_BINARY_SIZES => {
            InfoValue::list(&Vec::from_iter(program.binaries().iter().map(Vec::len)))
        }
        CL_PROGRAM_BINARIES => {
            let bytes = program.devices.len() * size_of::<usize>();
            require(value.is_null() || room >= bytes, CL_INVALID_VALUE)?;
            if let Some(places) =
                value.given().cast::<OutPointer<u8>>().slice(program.devices.len())
            {
                for (place, binary) in places.iter().zip(program.binaries()) {
                    place.set_all(binary);
                }
            }
            size.set(bytes);
            return Ok(());
        }
        CL_PROGRAM_NUM_KERNELS => first()?.kernels.len().into(),
        CL_PROGRAM_KERNEL_NAMES => Vec::from_iter(first()?.program.kernel_names()).join(";").into(),
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            first().map(|_| false)?.into()
        }
        _ => return Err(CL_INVALID_VALUE),
    };
    answer.deliver(room, value, size)
}
