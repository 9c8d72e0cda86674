//! Programs, and their builds for each device.

mod binary;
pub mod build;

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use opencl_sys::*;
use petrary::sync::Mutex;

use crate::c::{Answer, Handle, Id, In, Object, Out, create};
use crate::context::Context;
use crate::device::{self, Device};
use crate::{Result, require};

pub struct Program {
    handle: Handle,
    pub context: Arc<Context>,
    pub devices: Vec<Arc<Device>>,
    origin: Origin,
    /// The build for each of `devices`.
    builds: Mutex<Vec<Build>>,
    /// The number of its kernel objects. While it has any, the program cannot be built again.
    pub kernel_count: AtomicUsize,
}

enum Origin {
    Source(Vec<u8>),
    Binaries,
    Link,
}

#[derive(Clone)]
struct Build {
    status: cl_build_status,
    options: String,
    log: String,
    product: Product,
}

/// What a build has made.
#[derive(Clone)]
enum Product {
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

impl Object for Program {
    const INVALID: cl_int = CL_INVALID_PROGRAM;

    fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Executable {
    pub fn kernel(&self, name: &str) -> Option<&petrary::Result<petrary::Kernel>> {
        self.kernels.iter().find(|(own, _)| own == name).map(|(_, kernel)| kernel)
    }
}

impl Product {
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

impl Program {
    fn new(
        context: Arc<Context>,
        origin: Origin,
        products: Vec<(Arc<Device>, Product)>,
    ) -> Arc<Self> {
        let unbuilt = |product| Build {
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

    fn index_of(&self, device: &Arc<Device>) -> Option<usize> {
        self.devices.iter().position(|own| own == device)
    }

    /// Returns the executable of each device that has one, or an error if none has.
    pub fn executables(&self) -> Result<Vec<(Arc<Device>, Arc<Executable>)>> {
        let built = |(device, build): (&Arc<Device>, &Build)| match &build.product {
            Product::Executable(executable) => Some((device.clone(), executable.clone())),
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
    context: Id<Context>,
    count: cl_uint,
    strings: In<In<c_char>>,
    lengths: In<usize>,
) -> Result<Id<Program>> {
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
    let products =
        context.devices.iter().map(|device| (device.clone(), Product::Nothing)).collect();
    Ok(Program::new(context, Origin::Source(source), products).retained())
}

pub fn create_from_binaries(
    context: Id<Context>,
    count: cl_uint,
    devices: In<Id<Device>>,
    lengths: In<usize>,
    binaries: In<In<u8>>,
    statuses: Out<cl_int>,
) -> Result<Id<Program>> {
    let context = context.get()?;
    require(count > 0, CL_INVALID_VALUE)?;
    let devices = device::chosen(&context.devices, count, devices)?;
    let (lengths, binaries) =
        lengths.list(count).zip(binaries.list(count)).ok_or(CL_INVALID_VALUE)?;
    let read = |(&length, bytes): (&usize, &In<u8>)| {
        require(length > 0, CL_INVALID_VALUE)?;
        let bytes = bytes.slice(length).ok_or(CL_INVALID_VALUE)?;
        binary::decode(bytes)
            .map(|(kind, objects)| Product::Objects(kind, objects.into()))
            .ok_or(CL_INVALID_BINARY)
    };
    let products: Vec<_> = lengths.iter().zip(binaries).map(read).collect();
    statuses.set_all(
        products.iter().map(|product| product.as_ref().err().copied().unwrap_or(CL_SUCCESS)),
    );
    let products =
        devices.into_iter().zip(products).map(|(device, product)| Ok((device, product?)));
    Ok(Program::new(context, Origin::Binaries, products.collect::<Result<_>>()?).retained())
}

pub fn info(
    program: Id<Program>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> Result {
    let program = program.get()?;
    let first = || program.executables().map(|mut all| all.swap_remove(0).1);
    let answer: Answer = match name {
        CL_PROGRAM_REFERENCE_COUNT => program.references().into(),
        CL_PROGRAM_CONTEXT => program.context.id().into(),
        CL_PROGRAM_NUM_DEVICES => (program.devices.len() as cl_uint).into(),
        CL_PROGRAM_DEVICES => Answer::ids(program.devices.iter().map(|device| device.id())),
        CL_PROGRAM_SOURCE => match &program.origin {
            Origin::Source(source) => Answer::list(&[source, &[0][..]].concat()),
            _ => "".into(),
        },
        CL_PROGRAM_IL => Answer::list::<u8>(&[]),
        CL_PROGRAM_BINARY_SIZES => {
            Answer::list(&Vec::from_iter(program.binaries().iter().map(Vec::len)))
        }
        CL_PROGRAM_BINARIES => {
            let bytes = program.devices.len() * size_of::<usize>();
            require(value.is_null() || room >= bytes, CL_INVALID_VALUE)?;
            if let Some(places) = value.given().cast::<Out<u8>>().slice(program.devices.len()) {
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
