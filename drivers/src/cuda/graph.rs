//! Recorded dispatches, as a CUDA graph.

use std::sync::Arc;

use cudarc::driver::sys::{CUgraph_st, CUgraphExec_st, CUgraphNode, CUgraphNode_st, CUstream};

use super::api::{CudaApi, CudaHandle, output};
use super::context::CudaContext;
use super::kernel::CudaKernel;
use crate::{Dispatch, Result, downcast};

/// After a longer run of independent dispatches, only the next dispatch depends on all of them, and
/// the rest of its run depend on that one. Two long runs would otherwise need a quadratic number of
/// edges.
const MAX_SHARED_DEPENDENCIES: usize = 64;

/// An instantiated CUDA graph, whose kernel arguments can be updated between launches.
pub struct CudaGraph {
    context: Arc<CudaContext>,
    /// The graph that `instance` was made from. Its nodes identify those of the instance.
    template: CudaHandle<CUgraph_st>,
    instance: Option<CudaHandle<CUgraphExec_st>>,
    nodes: Vec<CudaHandle<CUgraphNode_st>>,
    /// The dispatches whose arguments the instance holds now.
    dispatches: Arc<[Dispatch]>,
}

impl CudaGraph {
    /// # Safety
    /// As for [`crate::DriverDevice::submit`], and the context is current.
    pub unsafe fn new(
        api: &CudaApi,
        context: &Arc<CudaContext>,
        dispatches: &Arc<[Dispatch]>,
    ) -> Result<Self> {
        // SAFETY: each call writes its output, and copies the parameters of a node.
        unsafe {
            let template = output(|graph| api.cuGraphCreate(graph, 0))?;
            let context = context.clone();
            let dispatches = dispatches.clone();
            let mut graph = Self {
                context,
                template: CudaHandle(template),
                instance: None,
                nodes: Vec::new(),
                dispatches,
            };
            // A node depends on the whole previous run of independent dispatches.
            let mut earlier = Vec::<CUgraphNode>::new();
            let mut beside = Vec::new();
            for dispatch in graph.dispatches.iter() {
                if !dispatch.is_independent {
                    earlier = std::mem::take(&mut beside);
                }
                let list = if earlier.is_empty() { std::ptr::null() } else { earlier.as_ptr() };
                let node = downcast::<CudaKernel>(&*dispatch.kernel).with_launch_params(
                    api,
                    dispatch,
                    |launch| {
                        output(|node| {
                            api.cuGraphAddKernelNode_v2(node, template, list, earlier.len(), launch)
                        })
                    },
                )?;
                if earlier.len() > MAX_SHARED_DEPENDENCIES {
                    earlier = vec![node];
                }
                beside.push(node);
                graph.nodes.push(CudaHandle(node));
            }
            graph.instance = Some(CudaHandle(output(|instance| {
                api.cuGraphInstantiateWithFlags(instance, template, 0)
            })?));
            Ok(graph)
        }
    }

    /// Updates the arguments that differ from the last launch's, and launches the graph.
    ///
    /// # Safety
    /// As for [`CudaGraph::new`].
    pub unsafe fn launch(
        &mut self,
        api: &CudaApi,
        stream: CUstream,
        dispatches: &Arc<[Dispatch]>,
    ) -> Result<()> {
        let instance = self.instance.as_ref().expect("a graph that was made has one").0;
        // SAFETY: the nodes are the instance's. An update does not affect launches that have
        // already been made.
        unsafe {
            if !Arc::ptr_eq(&self.dispatches, dispatches) {
                let pairs = self.dispatches.iter().zip(dispatches.iter()).zip(&self.nodes);
                for ((_, new), node) in
                    pairs.filter(|((old, new), _)| old.arguments != new.arguments)
                {
                    downcast::<CudaKernel>(&*new.kernel).with_launch_params(
                        api,
                        new,
                        |launch| {
                            api.cuGraphExecKernelNodeSetParams_v2(instance, node.0, launch).check()
                        },
                    )?;
                }
                self.dispatches = dispatches.clone();
            }
            api.cuGraphLaunch(instance, stream).check()
        }
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        // SAFETY: `self` owns both the instance and the template.
        unsafe {
            if let Some(instance) = &self.instance {
                self.context.clean_up(|api| api.cuGraphExecDestroy(instance.0));
            }
            self.context.clean_up(|api| api.cuGraphDestroy(self.template.0));
        }
    }
}
