//! The interpreter, which is the reference for the meaning of IR before the launch ABI is applied.
//!
//! It is strict where devices are lenient. An access that is out of range, misaligned or in the
//! wrong space is an error, as is a barrier that only part of a group reaches. Uninitialised memory
//! holds a pattern, never zeros.

mod collective;
mod device_enqueue;
mod item;
mod memory;

use item::WorkItem;
use memory::ObjectMemory;

use crate::diagnostic::Diagnostic;
use crate::ir::{
    Element, EntryPoint, FaultKind, KernelParamKind, Module, RangeQuery, Space, Verified,
};

pub enum InterpretedArgument {
    /// A buffer's contents, which the launch updates.
    Buffer(Vec<u8>),
    /// An image's pixels, which the launch updates, and the value of each of its fields.
    Image(Vec<u8>, ImageFields),
    /// The same buffer as the earlier argument with this index.
    SameAs(usize),
    Value(Vec<u8>),
    /// This many bytes of local memory.
    Local(usize),
}

type ImageFields = [u32; petrary_target::image::ImageField::ALL.len()];

#[derive(Clone, Copy, Debug)]
pub struct InterpretedLaunch {
    pub dimensions: u8,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// The group size. The last group of a dimension is smaller if this does not divide `global`.
    pub local: [u64; 3],
    /// The size of sub-groups, unless the kernel requires another.
    pub sub_group_size: u32,
    /// The number of instructions that may run before the launch counts as endless.
    pub fuel: u64,
}

impl InterpretedLaunch {
    /// Returns a launch with these global and local sizes, in one to three dimensions.
    pub fn new(global: &[u64], local: &[u64]) -> Self {
        let pad =
            |sizes: &[u64]| [0, 1, 2].map(|dimension| sizes.get(dimension).copied().unwrap_or(1));
        Self {
            dimensions: global.len() as u8,
            offset: [0; 3],
            global: pad(global),
            local: pad(local),
            sub_group_size: 8,
            fuel: 1 << 30,
        }
    }

    fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|dimension| self.global[dimension].div_ceil(self.local[dimension]))
    }

    fn size_of(&self, group: [u64; 3]) -> [u64; 3] {
        [0, 1, 2].map(|d| self.local[d].min(self.global[d] - group[d] * self.local[d]))
    }

    fn query(&self, range: RangeQuery, d: usize, group: [u64; 3], local_id: [u64; 3]) -> u64 {
        match range {
            RangeQuery::GlobalId => self.offset[d] + group[d] * self.local[d] + local_id[d],
            RangeQuery::LocalId => local_id[d],
            RangeQuery::GroupId => group[d],
            RangeQuery::GlobalSize => self.global[d],
            RangeQuery::LocalSize => self.size_of(group)[d],
            RangeQuery::EnqueuedLocalSize => self.local[d],
            RangeQuery::GroupCount => self.groups()[d],
            RangeQuery::GlobalOffset => self.offset[d],
            RangeQuery::Dimensions => u64::from(self.dimensions),
        }
    }
}

/// The report of a launch's first `fault` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReportedFault {
    pub kind: FaultKind,
    pub site: u32,
    pub operands: [u64; 2],
}

/// The results of a launch, other than its buffers.
#[derive(Debug, Default)]
pub struct LaunchOutcome {
    pub fault: Option<ReportedFault>,
    pub printed: Vec<u8>,
}

/// The state that the work-items of a launch share.
struct Machine<'a> {
    module: &'a Module,
    launch: InterpretedLaunch,
    /// The size of the running kernel's sub-groups.
    sub_group_size: u32,
    memory: ObjectMemory,
    /// The address of each variable.
    variables: Vec<u64>,
    /// The value of each of the kernel's parameters.
    params: Vec<u64>,
    /// The description of each parameter that is an image, by its index.
    images: rustc_hash::FxHashMap<u32, ImageFields>,
    outcome: LaunchOutcome,
    string_pieces: crate::print::StringPieces,
    queue: device_enqueue::ChildQueue,
}

/// Runs a launch to its end, with the program's variables at their initial values.
pub fn run(
    module: Verified<'_>,
    kernel: &str,
    launch: InterpretedLaunch,
    arguments: &mut [InterpretedArgument],
) -> Result<LaunchOutcome, Diagnostic> {
    let module = module.module();
    let found = module.kernels.iter().find(|candidate| candidate.signature.name == kernel);
    let kernel =
        found.ok_or_else(|| Diagnostic::error(format!("there is no kernel `{kernel}`")))?;
    let mut machine = Machine {
        module,
        launch,
        sub_group_size: launch.sub_group_size,
        memory: ObjectMemory::new(),
        variables: Vec::new(),
        params: Vec::new(),
        images: Default::default(),
        outcome: LaunchOutcome::default(),
        string_pieces: Default::default(),
        queue: Default::default(),
    };
    machine
        .place_variables()
        .and_then(|()| machine.place_arguments(kernel, arguments))
        .map_err(Diagnostic::error)?;
    machine.run_groups(kernel, &machine.params.clone())?;
    machine.run_children()?;
    for (argument, &pointer) in arguments.iter_mut().zip(&machine.params) {
        if let InterpretedArgument::Buffer(bytes) | InterpretedArgument::Image(bytes, _) = argument
        {
            bytes.copy_from_slice(machine.memory.object(pointer));
        }
    }
    Ok(machine.outcome)
}

/// Returns all coordinates within these sizes, with x changing fastest.
fn points([x, y, z]: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    (0..x * y * z).map(move |index| [index % x, index / x % y, index / x / y])
}

impl Machine<'_> {
    fn place_variables(&mut self) -> Result<(), String> {
        for variable in &self.module.variables {
            let size =
                variable.size.ok_or("a variable of dynamic size exists only in lowered code")?;
            let pointer = self.memory.allocate(variable.space, size)?;
            let object = self.memory.object(pointer);
            object.fill(0);
            object[..variable.bytes.len()].copy_from_slice(&variable.bytes);
            self.variables.push(pointer);
        }
        for (variable, &base) in self.module.variables.iter().zip(&self.variables) {
            for stored in &variable.pointers {
                let address =
                    self.variables[stored.target.index()].wrapping_add_signed(stored.addend);
                self.memory.object(base)[stored.offset as usize..][..8]
                    .copy_from_slice(&address.to_le_bytes());
            }
        }
        Ok(())
    }

    fn place_arguments(
        &mut self,
        kernel: &EntryPoint,
        arguments: &[InterpretedArgument],
    ) -> Result<(), String> {
        let params = &kernel.signature.params;
        if params.len() != arguments.len() {
            return Err(format!(
                "the kernel takes {} arguments, and got {}",
                params.len(),
                arguments.len()
            ));
        }
        for (param, argument) in params.iter().zip(arguments) {
            let value = match (param.kind, argument) {
                (KernelParamKind::Buffer(..), InterpretedArgument::Buffer(bytes)) => {
                    self.memory.allocate_with(Space::Global, bytes)?
                }
                (kind, InterpretedArgument::Image(bytes, fields))
                    if kind.image_type().is_some() =>
                {
                    self.images.insert(self.params.len() as u32, *fields);
                    self.memory.allocate_with(Space::Global, bytes)?
                }
                (KernelParamKind::Buffer(..), &InterpretedArgument::SameAs(index))
                    if index < self.params.len() =>
                {
                    self.params[index]
                }
                (KernelParamKind::Local(_), &InterpretedArgument::Local(size)) => {
                    self.memory.allocate(Space::Local, size as u64)?
                }
                (KernelParamKind::Value(element), InterpretedArgument::Value(bytes))
                    if bytes.len() as u64 == element.size() =>
                {
                    match element {
                        Element::Numbers(_, 1) => memory::from_bytes(bytes),
                        _ => self.memory.allocate_with(Space::Constant, bytes)?,
                    }
                }
                _ => {
                    return Err(format!(
                        "the argument for `{}` does not fit `{}`",
                        param.name, param.type_name
                    ));
                }
            };
            self.params.push(value);
        }
        Ok(())
    }

    fn run_groups(&mut self, kernel: &EntryPoint, params: &[u64]) -> Result<(), Diagnostic> {
        self.sub_group_size =
            kernel.signature.required_sub_group_size.unwrap_or(self.launch.sub_group_size);
        points(self.launch.groups()).try_for_each(|group| self.run_group(kernel, params, group))
    }

    fn run_group(
        &mut self,
        kernel: &EntryPoint,
        params: &[u64],
        group: [u64; 3],
    ) -> Result<(), Diagnostic> {
        self.memory.forget_local();
        let function = &self.module[kernel.function];
        let mut items: Vec<_> = points(self.launch.size_of(group))
            .zip(0..)
            .map(|(id, linear_id)| WorkItem::new(function, params, group, id, linear_id))
            .collect();
        loop {
            for sub_group in items.chunks_mut(self.sub_group_size as usize) {
                collective::run_sub_group(self, sub_group)?;
            }
            let waiting = items.iter().find_map(|item| Some((item, item.awaited()?)));
            let Some((waiting, barrier)) = waiting else { return Ok(()) };
            // In CUDA C, a barrier does not wait for the threads that have returned.
            let has_left =
                |item: &WorkItem<'_>| kernel.signature.is_cuda && item.awaited().is_none();
            if !items.iter().all(|item| has_left(item) || item.is_at_same_barrier(waiting)) {
                let message =
                    format!("not all work-items of group {group:?} reach this barrier together");
                return Err(Diagnostic::error(message).at(self.module.location(barrier.pos)));
            }
            collective::finish_group_operation(&mut items);
        }
    }
}
