//! Recorded dispatches, as a CUDA graph.

use std::sync::Arc;

use cudarc::driver::sys::{CUgraph_st, CUgraphExec_st, CUgraphNode, CUgraphNode_st, CUstream};

use super::api::{Api, Handle, output};
use super::context::Context;
use super::kernel::Function;
use crate::{Dispatch, Result, own};

/// An instantiated CUDA graph, whose kernel arguments can be updated between launches.
pub struct Graph {
    context: Arc<Context>,
    /// The graph that `instance` was made from. Its nodes identify those of the instance.
    template: Handle<CUgraph_st>,
    instance: Option<Handle<CUgraphExec_st>>,
    nodes: Vec<Handle<CUgraphNode_st>>,
    /// The dispatches whose arguments the instance holds now.
    dispatches: Arc<[Dispatch]>,
}

impl Graph {
    /// # Safety
    /// As for [`crate::Device::submit`], and the context is current.
    pub unsafe fn new(
        api: &Api,
        context: &Arc<Context>,
        dispatches: &Arc<[Dispatch]>,
    ) -> Result<Self> {
        // SAFETY: each call writes its output, and copies the parameters of a node.
        unsafe {
            let template = output(|graph| api.cuGraphCreate(graph, 0))?;
            let context = context.clone();
            let dispatches = dispatches.clone();
            let mut graph = Self {
                context,
                template: Handle(template),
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
                let node =
                    own::<Function>(&*dispatch.kernel).describe(api, dispatch, |launch| {
                        output(|node| {
                            api.cuGraphAddKernelNode_v2(node, template, list, earlier.len(), launch)
                        })
                    })?;
                beside.push(node);
                graph.nodes.push(Handle(node));
            }
            graph.instance = Some(Handle(output(|instance| {
                api.cuGraphInstantiateWithFlags(instance, template, 0)
            })?));
            Ok(graph)
        }
    }

    /// Updates the arguments that differ from the last launch's, and launches the graph.
    ///
    /// # Safety
    /// As for [`Graph::new`].
    pub unsafe fn launch(
        &mut self,
        api: &Api,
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
                    own::<Function>(&*new.kernel).describe(api, new, |launch| {
                        api.cuGraphExecKernelNodeSetParams_v2(instance, node.0, launch).check()
                    })?;
                }
                self.dispatches = dispatches.clone();
            }
            api.cuGraphLaunch(instance, stream).check()
        }
    }
}

impl Drop for Graph {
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
