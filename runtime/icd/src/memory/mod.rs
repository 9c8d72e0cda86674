//! Memory objects: buffers, sub-buffers, pipes, and the bytes of images.
//!
//! Under `CL_MEM_USE_HOST_PTR`, a buffer lies in the program's memory if it can (`in_place.rs`).
//! Shared virtual memory is used as it is. Otherwise the program's memory is only where the buffer
//! is mapped.

pub mod in_place;
pub mod mapping;
pub mod rectangle;
pub mod rows;
pub mod transfer;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use petrary::Buffer;
use petrary::pipe::Pipe;
use petrary::sync::Mutex;

use self::in_place::InPlaceRegion;
use crate::c::{ClId, ClObject, HostPointer, InPointer, InfoValue, OwnedHandle, UserData, create};
use crate::context::ClContext;
use crate::device::BUFFER_ALIGN;
use crate::image::ClImage;
use crate::later::{Destructor, Destructors};
use crate::queue::ClQueue;
use crate::{Result, callbacks, require};

pub const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub struct ClMemory {
    handle: OwnedHandle,
    pub context: Arc<ClContext>,
    pub flags: cl_mem_flags,
    pub size: usize,
    pub image: Option<ClImage>,
    /// The pipe, if the object is one. It then has no bytes that the host could reach.
    pub pipe: Option<Arc<Pipe>>,
    /// The object whose bytes this sub-buffer or image shares, and its origin in them.
    parent: Option<(Arc<Self>, usize)>,
    /// The program's memory, under `CL_MEM_USE_HOST_PTR`.
    lent: Option<HostPointer>,
    /// The claim to that memory, if the contents lie there. A sub-buffer uses its parent's.
    in_place: Option<InPlaceRegion>,
    properties: Vec<u64>,
    /// The contents, which are allocated on the device that first needs them.
    bytes: OnceLock<Buffer<u8>>,
    /// The host memory for mappings that are copies, unless the program has lent some.
    shadow: OnceLock<memmap2::MmapRaw>,
    mappings: Mutex<Vec<mapping::Mapping>>,
    destructors: Destructors<Self>,
}

impl ClObject for ClMemory {
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

impl Drop for ClMemory {
    fn drop(&mut self) {
        // A destructor may free the memory, and the next buffer may get the same address.
        self.in_place = None;
        self.destructors.call(self.id());
    }
}

impl ClMemory {
    fn new(handle: OwnedHandle, context: Arc<ClContext>, flags: cl_mem_flags, size: usize) -> Self {
        Self {
            handle,
            context,
            flags,
            size,
            image: None,
            pipe: None,
            parent: None,
            lent: None,
            in_place: None,
            properties: Vec::new(),
            bytes: OnceLock::new(),
            shadow: OnceLock::new(),
            mappings: Mutex::default(),
            destructors: Destructors::default(),
        }
    }

    /// Returns whether the object is a buffer or a sub-buffer, and no image or pipe.
    pub fn is_buffer(&self) -> bool {
        self.image.is_none() && self.pipe.is_none()
    }

    pub fn parent(&self) -> Option<&Arc<Self>> {
        self.parent.as_ref().map(|(parent, _)| parent)
    }

    /// Returns the object that owns this one's bytes, and this one's origin in them.
    fn root(&self) -> (&Self, usize) {
        let Some((parent, origin)) = &self.parent else { return (self, 0) };
        let (root, parents_origin) = parent.root();
        (root, parents_origin + origin)
    }

    /// Checks the flags of a new object that will share this one's bytes, and adds those that it
    /// inherits.
    pub fn flags_for_part(&self, flags: cl_mem_flags) -> Result<cl_mem_flags> {
        check_flags(flags, KERNEL_ACCESS | HOST_ACCESS)?;
        let mut all = flags | self.flags & HOST_POINTER;
        // For each group of flags: the parent's flag that allows any in the part, and the part's
        // flag that any parent allows.
        for (group, widest, narrowest) in
            [(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0), (HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)]
        {
            let own = flags & group;
            let inherited = self.flags & group;
            require(
                [0, inherited, narrowest].contains(&own) || [0, widest].contains(&inherited),
                CL_INVALID_VALUE,
            )?;
            all |= if own == 0 { inherited } else { 0 };
        }
        Ok(all)
    }

    pub fn bytes(
        &self,
        device: &petrary::Device,
        range: Range<usize>,
    ) -> petrary::Result<Buffer<u8>> {
        let (root, origin) = self.root();
        if root.bytes.get().is_none() {
            _ = root.bytes.set(device.zeros(root.size)?);
        }
        root.bytes.wait().slice(origin + range.start..origin + range.end)
    }

    /// Returns whether the buffer was made from a pointer into shared virtual memory.
    fn is_in_svm(&self) -> bool {
        self.root().0.bytes.get().is_some_and(|bytes| bytes.svm_pointer().is_some())
    }

    /// Keeps the buffer alive until a command that uses host memory is done. That memory may be the
    /// buffer's own, or be freed by its destructor callbacks.
    fn keep_until(self: Arc<Self>, queue: &ClQueue, event: &petrary::Event) {
        if !event.is_done() {
            queue.callbacks.add(callbacks::call_when_done(event, || drop(self)));
        }
    }

    fn range(&self, offset: usize, size: usize) -> Result<Range<usize>> {
        offset
            .checked_add(size)
            .filter(|&end| end <= self.size)
            .map(|end| offset..end)
            .ok_or(CL_INVALID_VALUE)
    }

    /// Fails if the buffer's flags forbid the host this access.
    fn allow_host(&self, reads: bool, writes: bool) -> Result {
        let forbidden = [
            (reads, CL_MEM_HOST_WRITE_ONLY),
            (writes, CL_MEM_HOST_READ_ONLY),
            (true, CL_MEM_HOST_NO_ACCESS),
        ];
        require(
            !forbidden.iter().any(|&(applies, flag)| applies && self.flags & flag != 0),
            CL_INVALID_OPERATION,
        )
    }
}

pub fn check_flags(flags: cl_mem_flags, known: cl_mem_flags) -> Result {
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        HOST_POINTER & !CL_MEM_ALLOC_HOST_PTR,
        HOST_POINTER & !CL_MEM_COPY_HOST_PTR,
    ];
    require(
        flags & !known == 0 && exclusive.iter().all(|group| (flags & group).count_ones() <= 1),
        CL_INVALID_VALUE,
    )
}

pub fn check_image_flags(flags: cl_mem_flags) -> Result {
    check_flags(flags, KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER | CL_MEM_KERNEL_READ_AND_WRITE)
}

/// Fails unless the program gives a pointer exactly when its flags call for one.
pub fn check_host_pointer(flags: cl_mem_flags, host: HostPointer) -> Result {
    let needs_pointer = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    require(host.is_null() != needs_pointer, CL_INVALID_HOST_PTR)
}

pub fn create_buffer(
    context: ClId<ClContext>,
    flags: cl_mem_flags,
    size: usize,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    make(context, Vec::new(), flags, size, host)
}

pub fn create_with_properties(
    context: ClId<ClContext>,
    properties: InPointer<u64>,
    flags: cl_mem_flags,
    size: usize,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    make(context, properties.properties(), flags, size, host)
}

fn make(
    context: ClId<ClContext>,
    properties: Vec<u64>,
    flags: cl_mem_flags,
    size: usize,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    let context = context.get()?;
    require(properties.len() <= 1, CL_INVALID_PROPERTY)?;
    check_flags(flags, KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER)?;
    allocate(context, properties, flags, size, host, None)
}

/// Creates a buffer or an image that owns its bytes.
pub fn allocate(
    context: Arc<ClContext>,
    properties: Vec<u64>,
    flags: cl_mem_flags,
    size: usize,
    host: HostPointer,
    image: Option<ClImage>,
) -> Result<ClId<ClMemory>> {
    let has_room = context
        .devices
        .iter()
        .find(|device| (1..=device.own.limits().buffer_bytes).contains(&(size as u64)));
    let device = has_room.ok_or(CL_INVALID_BUFFER_SIZE)?;
    check_host_pointer(flags, host)?;
    let is_lent = flags & CL_MEM_USE_HOST_PTR != 0;
    let in_svm =
        if is_lent { context.svm.bytes(host, size, CL_INVALID_BUFFER_SIZE)? } else { None };
    let first_contents = || {
        device.open()?;
        if let Some(bytes) = in_svm {
            return Ok((None, bytes.into()));
        }
        if is_lent {
            // SAFETY: the program gives that many bytes, under this flag.
            let shared = unsafe { InPlaceRegion::share(&context, host, size) }?;
            if let Some((region, bytes)) = shared {
                return Ok((Some(region), bytes.into()));
            }
        }
        // SAFETY: the program gives that many bytes.
        Ok((None, device.own.buffer(unsafe { host.bytes(size) })?.into()))
    };
    let (in_place, bytes) = if host.is_null() {
        (None, OnceLock::new())
    } else {
        first_contents().map_err(|error| context.report(error))?
    };
    let memory = create(|handle| {
        let mut memory = ClMemory::new(handle, context.clone(), flags, size);
        memory.lent = is_lent.then_some(host);
        memory.in_place = in_place;
        memory.bytes = bytes;
        memory.properties = properties;
        memory.image = image;
        memory
    });
    Ok(memory.retained())
}

/// `clCreateSubBuffer`
pub fn create_part(
    parent: ClId<ClMemory>,
    flags: cl_mem_flags,
    kind: cl_uint,
    region: InPointer<[usize; 2]>,
) -> Result<ClId<ClMemory>> {
    let parent = parent.get()?;
    require(parent.parent.is_none() && parent.is_buffer(), CL_INVALID_MEM_OBJECT)?;
    let flags = parent.flags_for_part(flags)?;
    require(kind == CL_BUFFER_CREATE_TYPE_REGION, CL_INVALID_VALUE)?;
    let [origin, size] = region.first().ok_or(CL_INVALID_VALUE)?;
    require(size > 0, CL_INVALID_BUFFER_SIZE)?;
    let range = parent.range(origin, size)?;
    require(origin.is_multiple_of(BUFFER_ALIGN), CL_MISALIGNED_SUB_BUFFER_OFFSET)?;
    Ok(new_part(parent, range, flags, Vec::new(), None))
}

/// Creates a sub-buffer or an image that shares a range of its parent's bytes.
pub fn new_part(
    parent: Arc<ClMemory>,
    range: Range<usize>,
    flags: cl_mem_flags,
    properties: Vec<u64>,
    image: Option<ClImage>,
) -> ClId<ClMemory> {
    let part = create(|handle| {
        let mut part = ClMemory::new(handle, parent.context.clone(), flags, range.len());
        part.lent = parent.lent.map(|host| host.at(range.start));
        part.parent = Some((parent, range.start));
        part.properties = properties;
        part.image = image;
        part
    });
    part.retained()
}

pub fn new_pipe(context: Arc<ClContext>, flags: cl_mem_flags, pipe: Pipe) -> ClId<ClMemory> {
    let memory = create(|handle| {
        let size = pipe.packet_bytes() * pipe.capacity();
        let mut memory = ClMemory::new(handle, context, flags, size);
        memory.pipe = Some(pipe.into());
        memory
    });
    memory.retained()
}

pub fn on_destruction(
    memory: ClId<ClMemory>,
    callback: Option<Destructor<ClMemory>>,
    data: UserData,
) -> Result {
    memory.get()?.destructors.add(callback, data)
}

pub fn info(memory: ClId<ClMemory>, name: cl_uint) -> Result<InfoValue> {
    let memory = memory.get()?;
    Ok(match name {
        CL_MEM_TYPE if memory.pipe.is_some() => CL_MEM_OBJECT_PIPE.into(),
        CL_MEM_TYPE => {
            memory.image.map_or(CL_MEM_OBJECT_BUFFER, |image| image.object_type()).into()
        }
        CL_MEM_FLAGS => memory.flags.into(),
        CL_MEM_SIZE => memory.size.into(),
        CL_MEM_HOST_PTR => memory.lent.map_or(0, |host| host.0.addr()).into(),
        CL_MEM_MAP_COUNT => (memory.mappings.lock().len() as cl_uint).into(),
        CL_MEM_REFERENCE_COUNT => memory.references().into(),
        CL_MEM_CONTEXT => memory.context.id().into(),
        CL_MEM_ASSOCIATED_MEMOBJECT => {
            memory.parent().map_or(ClId::NULL, |parent| parent.id()).into()
        }
        CL_MEM_OFFSET => memory.parent.as_ref().map_or(0, |(_, origin)| *origin).into(),
        CL_MEM_USES_SVM_POINTER => memory.is_in_svm().into(),
        CL_MEM_PROPERTIES => InfoValue::list(&memory.properties),
        _ => return Err(CL_INVALID_VALUE),
    })
}
