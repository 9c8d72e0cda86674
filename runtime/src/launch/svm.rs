//! Gives a launch its shared virtual memory (SVM).
//!
//! A kernel that takes pointers from memory may reach every allocation among its arguments, and
//! every one that its queue lists. The scheduler is told of them all. Code that was compiled for
//! SVM also gets a [table](petrary_target::svm) of them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use petrary_drivers::MemoryBinding;
use petrary_target::layout::MemoryRole;
use petrary_target::svm::param_entries;

use super::argument::{ArgumentKind, ErasedArgument};
use super::encoder::LaunchMemories;
use super::{LaunchContext, LaunchRequest};
use crate::error::{Error, Result};
use crate::plain::as_bytes;
use crate::scheduler::{AccessMode, BufferAccess, BufferAccesses, HostRecords, RawBuffer};

/// The allocations of a launch, by their address on the host.
type SvmAllocations = BTreeMap<u64, MemoryBinding>;

fn svm_buffer<'a>(argument: &'a ErasedArgument<'_>) -> Option<&'a RawBuffer> {
    argument.buffer().filter(|buffer| buffer.is_svm())
}

/// Returns whether a launch has SVM, and a kernel that could hold pointers to it.
pub(super) fn is_used(context: LaunchContext<'_>, request: LaunchRequest<'_>) -> bool {
    let has_svm = !context.indirect.is_empty()
        || request.arguments.iter().any(|argument| svm_buffer(argument).is_some());
    has_svm && !request.kernel.is_block()
}

/// Refuses a launch whose kernel would misread the pointers in its SVM.
pub(super) fn check(context: LaunchContext<'_>, request: LaunchRequest<'_>) -> Result<()> {
    let engine = context.engine();
    let kernel = request.kernel;
    let name = &kernel.signature().name;
    if kernel.foreign().is_some() && !context.indirect.is_empty() {
        return Err(Error::invalid(format!(
            "kernel `{name}` is another compiler's, so it cannot follow pointers into shared \
             virtual memory; pass each buffer as an argument"
        )));
    }
    if !engine.info.target.has_svm() && kernel.layout().stored_pointers.is_some() {
        return Err(Error::invalid(format!(
            "kernel `{name}` keeps pointers in memory or in integers, and {} has no shared virtual \
             memory; pass it ordinary buffers",
            engine.id
        )));
    }
    Ok(())
}

/// Returns the arguments that code for SVM takes: each pointer into SVM is its whole allocation.
pub(super) fn whole_allocations<'a>(arguments: &[ErasedArgument<'a>]) -> Vec<ErasedArgument<'a>> {
    let mut arguments = arguments.to_vec();
    for argument in &mut arguments {
        if let Some(buffer) = svm_buffer(argument) {
            argument.kind = ArgumentKind::Buffer(Cow::Owned(buffer.reach().into_owned()));
        }
    }
    arguments
}

/// Adds the accesses that the kernel may make through stored pointers, and the table if its code
/// reads one.
pub(super) fn provide(
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
    memories: &mut LaunchMemories,
    accesses: &mut BufferAccesses,
    records: &mut HostRecords,
) -> Result<()> {
    let allocations = access_all(context, request, accesses)?;
    if request.kernel.layout().uses_memory(MemoryRole::SvmTable) {
        check_addresses_differ(&allocations, memories)?;
        let table = table(&allocations, request.arguments);
        let slice = records.for_arguments(context.engine(), &as_bytes(&table))?;
        let range = slice.offset..slice.offset + size_of_val(&table[..]) as u64;
        memories.set(MemoryRole::SvmTable, slice.for_kernels(), range);
    }
    for (address, binding) in allocations {
        memories.0.push((MemoryRole::SvmAllocation(address), binding));
    }
    Ok(())
}

/// Records an access to each allocation of the launch, and returns their memory on the device.
fn access_all(
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
    accesses: &mut BufferAccesses,
) -> Result<SvmAllocations> {
    let writes = request.kernel.layout().stored_pointers.is_some_and(|usage| usage.writes);
    let mode = if writes { AccessMode::Update } else { AccessMode::Read };
    let direct_accesses = accesses.0.len();
    let mut allocations = SvmAllocations::new();
    for buffer in request.arguments.iter().filter_map(svm_buffer).chain(context.indirect) {
        let RawBuffer { storage, range } = buffer.reach().into_owned();
        if allocations.contains_key(&storage.host_address) {
            continue;
        }
        // `BufferAccesses::add` would search all accesses, and a program may list thousands.
        let mut direct = accesses.0[..direct_accesses].iter();
        let allocation = match direct.find(|access| Arc::ptr_eq(&access.storage, &storage)) {
            Some(access) => access.allocation.clone(),
            None => storage.allocation_on(context.engine())?,
        };
        let binding = MemoryBinding { memory: allocation.memory.clone(), range: range.clone() };
        allocations.insert(storage.host_address, binding);
        accesses.0.push(BufferAccess { storage, allocation, range, mode });
    }
    Ok(allocations)
}

fn device_address(binding: &MemoryBinding) -> u64 {
    binding.memory.address().expect("a device with SVM has addresses")
}

/// Refuses a launch in which a pointer to other memory could be taken for one into SVM. Vulkan's
/// addresses are independent of the host's, so the two can meet, though hardly ever.
fn check_addresses_differ(allocations: &SvmAllocations, memories: &LaunchMemories) -> Result<()> {
    for (_, other) in &memories.0 {
        let start = device_address(other).wrapping_add(other.range.start);
        let end = device_address(other).wrapping_add(other.range.end);
        let Some((address, svm)) = allocations.range(..end).next_back() else { continue };
        if address + svm.range.end > start && !Arc::ptr_eq(&svm.memory, &other.memory) {
            return Err(Error::invalid(format!(
                "the shared virtual memory at {address:#x} has the address that one of the \
                 launch's buffers has on the device; allocate it again"
            )));
        }
    }
    Ok(())
}

/// Returns the entries of a launch's table.
fn table(allocations: &SvmAllocations, arguments: &[ErasedArgument<'_>]) -> Vec<u64> {
    let shift = |address: u64| device_address(&allocations[&address]).wrapping_sub(address);
    let mut table = vec![allocations.len() as u64, param_entries(arguments.len() as u32)];
    for argument in arguments {
        table.extend(match svm_buffer(argument) {
            Some(buffer) => [buffer.range.start, shift(buffer.storage.host_address)],
            None => [0; 2],
        });
    }
    for (&address, binding) in allocations {
        table.extend([address, binding.range.end, shift(address)]);
    }
    table
}
