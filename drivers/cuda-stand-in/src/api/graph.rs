//! Graphs of kernel launches.

use std::ffi::c_void;

use super::launch::{ValidatedLaunch, prepare};
use super::{Out, give, with_context};
use crate::context::{CuContext, Handle};
use crate::error::{Code, Result, require};

#[derive(Clone)]
pub struct CuGraphNode {
    handle: Handle,
    after: Vec<Handle>,
    launch: ValidatedLaunch,
}

#[repr(C)]
pub struct KernelNode {
    kernel: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    pointers: *const *const c_void,
    extra: *const *const c_void,
}

/// # Safety
/// The node describes a launch as [`super::cuLaunchKernel`] takes it.
unsafe fn launch_of(context: &mut CuContext, node: Option<&KernelNode>) -> Result<ValidatedLaunch> {
    let &KernelNode { kernel, grid, block, dynamic_shared_bytes, pointers, extra } =
        node.ok_or_else(|| Code::InvalidValue.because("the node's parameters are null"))?;
    // SAFETY: the caller upholds this function's contract.
    unsafe { prepare(context, kernel, [grid, block], dynamic_shared_bytes, pointers, extra) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphCreate(graph: Out<'_, Handle>, flags: u32) -> Code {
    with_context(|context| {
        require!(flags == 0, InvalidValue, "unknown graph flags {flags:#x}");
        give(graph, context.graphs.insert(Vec::new()))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGraphAddKernelNode_v2(
    node: Out<'_, Handle>,
    graph: Handle,
    after: *const Handle,
    count: usize,
    parameters: Option<&KernelNode>,
) -> Code {
    with_context(|context| {
        // SAFETY: the caller has that many handles there, and vouches for the parameters.
        let (after, launch) = unsafe {
            (
                (0..count).map(|index| *after.add(index)).collect::<Vec<_>>(),
                launch_of(context, parameters)?,
            )
        };
        let nodes = context.graphs.get(graph)?;
        let is_known = |handle: &Handle| nodes.iter().any(|node| node.handle == *handle);
        require!(after.iter().all(is_known), InvalidValue, "a dependency is no node of the graph");
        let handle = graph << 20 | nodes.len();
        nodes.push(CuGraphNode { handle, after, launch });
        give(node, handle)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiateWithFlags(
    instance: Out<'_, Handle>,
    graph: Handle,
    flags: u64,
) -> Code {
    with_context(|context| {
        require!(flags == 0, InvalidValue, "unknown flags {flags:#x}");
        // The newest node that may run goes first, which shows up a missing dependency.
        let mut left = context.graphs.get(graph)?.clone();
        let mut ordered = Vec::<CuGraphNode>::new();
        let is_ready = |node: &CuGraphNode, left: &[CuGraphNode]| {
            !left.iter().any(|other| node.after.contains(&other.handle))
        };
        while let Some(index) = left.iter().rposition(|node| is_ready(node, &left)) {
            ordered.push(left.remove(index));
        }
        give(instance, context.instances.insert(ordered))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGraphExecKernelNodeSetParams_v2(
    instance: Handle,
    node: Handle,
    parameters: Option<&KernelNode>,
) -> Code {
    with_context(|context| {
        // SAFETY: the caller upholds this function's contract.
        let launch = unsafe { launch_of(context, parameters) }?;
        let found = context.instances.get(instance)?.iter_mut().find(|known| known.handle == node);
        found.ok_or_else(|| Code::InvalidValue.because("the node is not of this graph"))?.launch =
            launch;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphLaunch(instance: Handle, stream: Handle) -> Code {
    with_context(|context| {
        context
            .instances
            .get(instance)?
            .clone()
            .into_iter()
            .try_for_each(|node| node.launch.enqueue(context, stream))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecDestroy(instance: Handle) -> Code {
    with_context(|context| context.instances.remove(instance).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphDestroy(graph: Handle) -> Code {
    with_context(|context| context.graphs.remove(graph).map(drop))
}
