//! Builds, compiles and links programs. Each call has finished its work when it returns.

use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use opencl_sys::*;
use petrary::{Error, Source};

use super::{BuildProduct, ClProgram, DeviceBuild, Executable, ProgramOrigin};
use crate::c::{ClId, ClObject, InPointer, InfoValue, OutPointer, UserData};
use crate::context::ClContext;
use crate::device::{self, ClDevice};
use crate::{Result, require};

/// The source's name in messages. With it, quoted includes are looked up in the current folder
/// first.
const NAME: &str = "program.cl";

const PANICKED: &str =
    "error: the compiler failed, which is a bug in Petrary; standard error has its message";

/// The options of the linker. All but the first only permit optimisations, and are ignored.
const LINK_OPTIONS: [&str; 9] = [
    "-create-library",
    "-enable-link-options",
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-no-signed-zeroes",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-unsafe-math-optimizations",
];

type BuildCallback = extern "C" fn(ClId<ClProgram>, UserData);

/// The product of a build, and its warnings.
type BuildResult = petrary::Result<(BuildProduct, String)>;

/// Returns a program's source for one device. OpenCL defines an extension's macro only where the
/// device lists it, and `cl_khr_subgroups` promises more than its functions.
fn source_for(device: &ClDevice, text: &[u8], options: &str) -> Source {
    let unlisted =
        if device.own.limits().independent_sub_groups { "" } else { "-Ucl_khr_subgroups " };
    Source::new(NAME, text).options(&format!("{unlisted}{options}"))
}

/// Builds an executable. Every kernel is compiled now, so that the log has every error. A kernel
/// that the device cannot run fails the build only if no other is left.
fn executable(device: &ClDevice, source: &Source) -> BuildResult {
    device.open()?;
    let program = device.own.build(source)?;
    let kernels =
        Vec::from_iter(program.kernel_names().map(|name| (name.to_owned(), program.kernel(name))));
    let has_working_kernel = kernels.iter().any(|(_, kernel)| kernel.is_ok());
    let mut log = program.warnings().to_owned();
    for (name, kernel) in &kernels {
        match kernel {
            Ok(_) => {}
            Err(error @ (Error::Build { .. } | Error::Driver { .. })) if has_working_kernel => {
                log += &format!(
                    "\n\nwarning: kernel `{name}` cannot be used on this device:\n{error}"
                );
            }
            Err(error) => return Err(error.clone()),
        }
    }
    Ok((
        BuildProduct::Executable(Arc::new(Executable { program, kernels })),
        log.trim_start().into(),
    ))
}

fn objects(
    kind: cl_program_binary_type,
    device: &ClDevice,
    source: &Source,
    headers: &[(&str, &[u8])],
) -> BuildResult {
    source
        .object(&device.own, headers)
        .map(|made| (BuildProduct::Objects(kind, made.code.into()), made.warnings))
}

impl ClProgram {
    /// Builds a program that was created from executable binaries. OpenCL demands `clBuildProgram`
    /// for that, but other platforms let programs leave it out.
    pub fn build_if_executable(&self) -> Result {
        let is_unbuilt = |build: &DeviceBuild| {
            matches!(build.product, BuildProduct::Objects(CL_PROGRAM_BINARY_TYPE_EXECUTABLE, _))
        };
        if self.builds.lock().iter().all(is_unbuilt) {
            self.make(&self.devices, "", |device, binary| {
                executable(device, &Source::new(NAME, binary.objects()))
            })?;
        }
        Ok(())
    }

    /// Builds the program for each device, and returns whether all succeeded. `make` is given the
    /// device's previous product.
    fn make(
        &self,
        devices: &[Arc<ClDevice>],
        options: &str,
        make: impl Fn(&Arc<ClDevice>, &BuildProduct) -> BuildResult,
    ) -> Result<bool> {
        let indices = Vec::from_iter(devices.iter().filter_map(|device| self.index_of(device)));
        let mut builds = self.builds.lock();
        let is_busy = indices.iter().any(|&index| builds[index].status == CL_BUILD_IN_PROGRESS);
        require(!is_busy && self.kernel_count.load(SeqCst) == 0, CL_INVALID_OPERATION)?;
        for &index in &indices {
            builds[index].status = CL_BUILD_IN_PROGRESS;
        }
        let before = builds.clone();
        drop(builds);

        let mut has_succeeded = true;
        for index in indices {
            let earlier = &before[index].product;
            let made = catch_unwind(AssertUnwindSafe(|| make(&self.devices[index], earlier)));
            let made = made.map_or_else(
                |_| Err(PANICKED.into()),
                |made| made.map_err(|error| error.to_string()),
            );
            let (status, (product, log)) = match made {
                Ok(made) => (CL_BUILD_SUCCESS, made),
                Err(error) if matches!(self.origin, ProgramOrigin::Binaries) => {
                    (CL_BUILD_ERROR, (earlier.clone(), error))
                }
                Err(error) => (CL_BUILD_ERROR, (BuildProduct::Nothing, error)),
            };
            has_succeeded &= status == CL_BUILD_SUCCESS;
            self.builds.lock()[index] =
                DeviceBuild { status, options: options.into(), log, product };
        }
        Ok(has_succeeded)
    }
}

/// Returns the code of a failed build: the first if the options are at fault, and otherwise the
/// second.
fn failure(
    devices: &[Arc<ClDevice>],
    options: &str,
    [of_options, of_source]: [cl_int; 2],
) -> cl_int {
    if are_valid(devices, options) { of_source } else { of_options }
}

fn are_valid(devices: &[Arc<ClDevice>], options: &str) -> bool {
    let empty = Source::new(NAME, "").options(options);
    devices.iter().all(|device| empty.object(&device.own, &[]).is_ok())
}

pub fn build(
    id: ClId<ClProgram>,
    count: cl_uint,
    devices: InPointer<ClId<ClDevice>>,
    options: InPointer<c_char>,
    notify: Option<BuildCallback>,
    data: UserData,
) -> Result {
    let program = id.get()?;
    let options = options.text().unwrap_or_default();
    let devices = device::chosen(&program.devices, count, devices)?;
    data.check_for(&notify)?;
    require(!matches!(program.origin, ProgramOrigin::Link), CL_INVALID_OPERATION)?;
    let has_succeeded =
        program.make(&devices, &options, |device, earlier| match &program.origin {
            ProgramOrigin::Source(text) => executable(device, &source_for(device, text, &options)),
            // Making an object refuses a shader, which OpenCL cannot pass arguments to.
            ProgramOrigin::Il(module) => {
                let object = module.source(&options).object(&device.own, &[])?;
                executable(device, &Source::new(NAME, object.code))
            }
            _ => executable(device, &Source::new(NAME, earlier.objects())),
        })?;
    if let Some(notify) = notify {
        notify(id, data);
    }
    if has_succeeded {
        Ok(())
    } else {
        Err(failure(&devices, &options, [CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE]))
    }
}

pub fn compile(
    id: ClId<ClProgram>,
    count: cl_uint,
    devices: InPointer<ClId<ClDevice>>,
    options: InPointer<c_char>,
    header_count: cl_uint,
    headers: InPointer<ClId<ClProgram>>,
    names: InPointer<InPointer<c_char>>,
    notify: Option<BuildCallback>,
    data: UserData,
) -> Result {
    let program = id.get()?;
    let options = options.text().unwrap_or_default();
    let devices = device::chosen(&program.devices, count, devices)?;
    let (headers, names) =
        headers.list(header_count).zip(names.list(header_count)).ok_or(CL_INVALID_VALUE)?;
    data.check_for(&notify)?;
    let headers = headers.iter().map(|header| header.get()).collect::<Result<Vec<_>>>()?;
    let names =
        names.iter().map(|name| name.text()).collect::<Option<Vec<_>>>().ok_or(CL_INVALID_VALUE)?;
    fn text(program: &ClProgram) -> Result<&[u8]> {
        if let ProgramOrigin::Source(text) = &program.origin {
            Ok(text)
        } else {
            Err(CL_INVALID_OPERATION)
        }
    }
    let headers = names.iter().zip(&headers).map(|(name, header)| Ok((&**name, text(header)?)));
    let headers = headers.collect::<Result<Vec<_>>>()?;
    require(
        matches!(program.origin, ProgramOrigin::Source(_) | ProgramOrigin::Il(_)),
        CL_INVALID_OPERATION,
    )?;
    let compile = |device: &Arc<ClDevice>, _: &BuildProduct| {
        let source = match &program.origin {
            ProgramOrigin::Il(module) => module.source(&options),
            _ => source_for(device, text(&program).unwrap_or_default(), &options),
        };
        objects(CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, device, &source, &headers)
    };
    let has_succeeded = program.make(&devices, &options, compile)?;
    if let Some(notify) = notify {
        notify(id, data);
    }
    let codes = [CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE];
    if has_succeeded { Ok(()) } else { Err(failure(&devices, &options, codes)) }
}

/// `clLinkProgram`. A link that fails still gives a program, for its log.
pub fn link(
    context: ClId<ClContext>,
    count: cl_uint,
    devices: InPointer<ClId<ClDevice>>,
    options: InPointer<c_char>,
    input_count: cl_uint,
    inputs: InPointer<ClId<ClProgram>>,
    notify: Option<BuildCallback>,
    data: UserData,
    code: OutPointer<cl_int>,
) -> Option<*const ()> {
    let link = || {
        let context = context.get()?;
        let options = options.text().unwrap_or_default();
        let devices = device::chosen(&context.devices, count, devices)?;
        let inputs =
            inputs.list(input_count).filter(|inputs| !inputs.is_empty()).ok_or(CL_INVALID_VALUE)?;
        data.check_for(&notify)?;
        link_for(
            context,
            devices,
            &options,
            &inputs.iter().map(|input| input.get()).collect::<Result<Vec<_>>>()?,
        )
    };
    code.set(CL_OUT_OF_RESOURCES);
    let (program, has_succeeded) = match link() {
        Ok(linked) => linked,
        Err(failure) => {
            code.set(failure);
            return None;
        }
    };
    let id = program.retained();
    code.set(if has_succeeded { CL_SUCCESS } else { CL_LINK_PROGRAM_FAILURE });
    if let Some(notify) = notify {
        notify(id, data);
    }
    Some(std::ptr::with_exposed_provenance(id.address()))
}

/// Whether this is a build option that programs pass to the linker too, where it has no effect.
fn is_hint(devices: &[Arc<ClDevice>], option: &str) -> bool {
    ["-cl-", "-W", "-w", "-O", "-g"].iter().any(|start| option.starts_with(start))
        && are_valid(devices, option)
}

fn link_for(
    context: Arc<ClContext>,
    devices: Vec<Arc<ClDevice>>,
    options: &str,
    inputs: &[Arc<ClProgram>],
) -> Result<(Arc<ClProgram>, bool)> {
    let has = |option| options.split_whitespace().any(|word| word == option);
    let is_known = options
        .split_whitespace()
        .all(|word| LINK_OPTIONS.contains(&word) || is_hint(&devices, word));
    let is_library = has(LINK_OPTIONS[0]);
    require(is_known && (is_library || !has(LINK_OPTIONS[1])), CL_INVALID_LINKER_OPTIONS)?;
    let mut products = Vec::new();
    for device in devices {
        let part = |input: &Arc<ClProgram>| match &input.builds.lock()[input.index_of(&device)?]
            .product
        {
            BuildProduct::Objects(kind, objects) if *kind != CL_PROGRAM_BINARY_TYPE_EXECUTABLE => {
                Some(objects.clone())
            }
            _ => None,
        };
        let parts: Vec<_> = inputs.iter().filter_map(part).collect();
        require(parts.is_empty() || parts.len() == inputs.len(), CL_INVALID_OPERATION)?;
        let joined = BuildProduct::Objects(CL_PROGRAM_BINARY_TYPE_LIBRARY, parts.concat().into());
        products.push((device, if parts.is_empty() { BuildProduct::Nothing } else { joined }));
    }
    let linked = products.iter().filter(|(_, product)| !matches!(product, BuildProduct::Nothing));
    let linked: Vec<_> = linked.map(|(device, _)| device.clone()).collect();
    require(!linked.is_empty(), CL_INVALID_OPERATION)?;
    let program = ClProgram::new(context, ProgramOrigin::Link, products);
    let has_succeeded = program.make(&linked, options, |device, joined| {
        let source = Source::new(NAME, joined.objects());
        if is_library {
            objects(CL_PROGRAM_BINARY_TYPE_LIBRARY, device, &source, &[])
        } else {
            executable(device, &source)
        }
    })?;
    Ok((program, has_succeeded))
}

pub fn info(program: ClId<ClProgram>, device: ClId<ClDevice>, name: cl_uint) -> Result<InfoValue> {
    let program = program.get()?;
    let build =
        &program.builds.lock()[program.index_of(&device.get()?).ok_or(CL_INVALID_DEVICE)?];
    Ok(match (name, &build.product) {
        (CL_PROGRAM_BUILD_STATUS, _) => build.status.into(),
        (CL_PROGRAM_BUILD_OPTIONS, _) => build.options.as_str().into(),
        (CL_PROGRAM_BUILD_LOG, _) => build.log.replace('\0', " ").into(),
        (CL_PROGRAM_BINARY_TYPE, product) => product.kind().into(),
        (CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, BuildProduct::Executable(made)) => {
            made.program.variable_bytes().into()
        }
        (CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, _) => 0usize.into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}
