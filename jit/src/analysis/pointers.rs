//! Points-to analysis: which objects, and so which address spaces, each pointer may point into.
//!
//! The analysis covers the whole module, and is insensitive to control flow and to the caller. It
//! does not follow pointers through memory or integers. An object whose pointer is stored or
//! converted to an integer has *escaped*, and a pointer that is loaded or converted from an integer
//! may point into any escaped object of its space.

use smallvec::SmallVec;

use crate::ir::{
    Conversion, FuncId, Inst, Module, Op, QueueRequest, Space, Type, Value, VarId, arithmetic_ops,
    collective_ops,
};

/// The object that a pointer is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// The result of a `slot` instruction.
    Slot(FuncId, Value),
    Variable(VarId),
    /// A parameter of the kernel with this function.
    Param(FuncId, u32),
    /// The memory behind a `binding`.
    Binding(u32),
    /// The device-side queue, or the memory of a checked launch.
    Runtime,
    /// Any escaped object of the space. For global and constant pointers, this includes memory that
    /// the module does not know.
    Escaped,
}

/// An object and its address space, which is never generic.
pub type PointerTarget = (Root, Space);

type PointerTargets = SmallVec<[PointerTarget; 2]>;

/// The result of the analysis. Each value and each function result is a node of one graph.
pub struct Pointers {
    /// For each function, the node of its first value. The nodes of its results follow those of its
    /// values.
    first_node: Vec<usize>,
    /// For each node, its sorted targets. The last node holds the escaped objects.
    targets: Vec<PointerTargets>,
}

impl Pointers {
    pub fn of(module: &Module) -> Self {
        let mut first_node = Vec::with_capacity(module.functions.len());
        let mut nodes = 0;
        for function in &module.functions {
            first_node.push(nodes);
            nodes += function.value_count() + function.results.len();
        }
        let pointers = Self { first_node, targets: vec![PointerTargets::new(); nodes + 1] };
        let mut graph = PointerGraph {
            module,
            pointers,
            edges: Vec::new(),
            loaded_generics: Vec::new(),
            escaped: nodes,
        };
        graph.collect();
        graph.solve()
    }

    /// Returns what the pointer may point into. The list is empty if it can only be null.
    pub fn targets(&self, function: FuncId, pointer: Value) -> &[PointerTarget] {
        &self.targets[self.first_node[function.index()] + pointer.index()]
    }

    /// Returns what one of a function's results may point into.
    pub fn result_targets(
        &self,
        module: &Module,
        function: FuncId,
        result: usize,
    ) -> &[PointerTarget] {
        self.targets(function, Value::new(module[function].value_count() + result))
    }

    /// Returns the objects that [`Root::Escaped`] stands for.
    pub fn escaped(&self) -> impl Iterator<Item = PointerTarget> {
        self.targets
            .last()
            .into_iter()
            .flatten()
            .copied()
            .filter(|&(root, _)| root != Root::Escaped)
    }

    /// Returns the objects that a pointer may point into, with [`Root::Escaped`] expanded.
    pub fn objects(&self, function: FuncId, pointer: Value) -> impl Iterator<Item = Root> {
        let targets = self.targets(function, pointer);
        let loaded = targets.iter().filter(|(root, _)| *root == Root::Escaped);
        let escaped =
            loaded.flat_map(|&(_, space)| self.escaped().filter(move |&(_, other)| other == space));
        targets
            .iter()
            .copied()
            .chain(escaped)
            .map(|(root, _)| root)
            .filter(|&root| root != Root::Escaped)
    }
}

/// An edge along which targets pass between nodes. `only` restricts it to one address space.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PointerEdge {
    from: usize,
    to: usize,
    only: Option<Space>,
}

struct PointerGraph<'a> {
    module: &'a Module,
    pointers: Pointers,
    edges: Vec<PointerEdge>,
    /// The nodes of the generic pointers that come from memory or from integers.
    loaded_generics: Vec<usize>,
    /// The node that collects the escaped objects.
    escaped: usize,
}

impl PointerGraph<'_> {
    fn collect(&mut self) {
        let module = self.module;
        for (index, function) in module.functions.iter().enumerate() {
            let mut constructs = vec![None; function.label_count()];
            function.body.walk(&mut |inst| {
                if let Some(label) = inst.op.label() {
                    constructs[label.index()] = Some(inst);
                }
                self.inst(FuncId::new(index), inst, &constructs);
            });
        }
        for kernel in module.entries() {
            for (index, &param) in module[kernel.function].params().iter().enumerate() {
                self.seed(kernel.function, param, Root::Param(kernel.function, index as u32));
            }
        }
        for pointer in module.variables.iter().flat_map(|variable| &variable.pointers) {
            let target = (Root::Variable(pointer.target), module[pointer.target].space);
            insert(&mut self.pointers.targets[self.escaped], target);
        }
    }

    fn inst(&mut self, id: FuncId, inst: &Inst, constructs: &[Option<&Inst>]) {
        let construct = |label: crate::ir::Label| {
            constructs[label.index()].expect("labels enclose their jumps")
        };
        match inst.op {
            Op::Slot { .. } => self.seed(id, inst.result(), Root::Slot(id, inst.result())),
            Op::Address(variable) => self.seed(id, inst.result(), Root::Variable(variable)),
            Op::Binding(number) => self.seed(id, inst.result(), Root::Binding(number)),
            Op::Load(_) | Op::Convert(Conversion::IntToPtr) | Op::Argument(_) => {
                self.seed(id, inst.result(), Root::Escaped);
                // Only the host writes constant memory, and it has only global pointers.
                let function = &self.module[id];
                let is_from_host = matches!(inst.op, Op::Load(_))
                    && function.ty(inst.args[0]) == Type::Ptr(Space::Constant);
                if function.ty(inst.result()) == Type::GENERIC && !is_from_host {
                    self.loaded_generics.push(self.node(id, inst.result()));
                }
            }
            Op::Store(_) => self.add_edge(id, inst.args[1], self.escaped, None),
            Op::Convert(Conversion::PtrToInt) => {
                self.add_edge(id, inst.args[0], self.escaped, None)
            }
            Op::Convert(Conversion::Space) => {
                let only = self.module[id]
                    .ty(inst.result())
                    .space()
                    .filter(|&space| space != Space::Generic);
                self.add_edge(id, inst.args[0], self.node(id, inst.result()), only);
            }
            Op::Queue(QueueRequest::Memory | QueueRequest::Record) | Op::Record(_) => {
                self.seed(id, inst.result(), Root::Runtime)
            }
            Op::Offset => self.add_edges(id, &inst.args, id, &inst.results),
            Op::Select => {
                for index in 1..3 {
                    self.add_edges(id, &inst.args[index..], id, &inst.results);
                }
            }
            Op::Loop(label) | Op::Continue(label) => {
                self.add_edges(id, &inst.args, id, &construct(label).regions[0].params)
            }
            Op::Break(label) => self.add_edges(id, &inst.args, id, &construct(label).results),
            Op::Call(callee) => {
                self.add_edges(id, &inst.args, callee, self.module[callee].params());
                for (index, &result) in inst.results.iter().enumerate() {
                    let from = self.result_node(callee, index);
                    let to = self.node(id, result);
                    self.edges.push(PointerEdge { from, to, only: None });
                }
            }
            Op::Return => {
                for (index, &value) in inst.args.iter().enumerate() {
                    self.add_edge(id, value, self.result_node(id, index), None);
                }
            }
            // These neither make a pointer nor let one escape.
            #[expect(unreachable_patterns, reason = "`select` is matched above")]
            arithmetic_ops!()
            | Op::Copy { .. }
            | Op::Zero { .. }
            | Op::Atomic { .. }
            | Op::Fence(_)
            | Op::Barrier(_)
            | collective_ops!()
            | Op::Range(..)
            | Op::BufferSize(_)
            | Op::Image(..)
            | Op::Fault { .. }
            | Op::Print
            | Op::Queue(_)
            | Op::Hardware(..)
            | Op::MayFault
            | Op::TargetHas(_)
            | Op::If(_)
            | Op::Switch { .. }
            | Op::Block(_)
            | Op::Unreachable => {}
            // A child's captures are followed once the `enqueue` has been lowered to stores.
            Op::Enqueue(_) => {}
        }
    }

    fn node(&self, function: FuncId, value: Value) -> usize {
        self.pointers.first_node[function.index()] + value.index()
    }

    fn result_node(&self, function: FuncId, index: usize) -> usize {
        self.pointers.first_node[function.index()] + self.module[function].value_count() + index
    }

    /// Records that the value, if it is a pointer, points into `root`.
    fn seed(&mut self, function: FuncId, value: Value, root: Root) {
        let space = match self.module[function].ty(value) {
            // `solve` adds the other spaces, if an object of theirs escapes.
            Type::Ptr(Space::Generic) => Space::Global,
            Type::Ptr(space) => space,
            _ => return,
        };
        let node = self.node(function, value);
        insert(&mut self.pointers.targets[node], (root, space));
    }

    fn add_edge(&mut self, function: FuncId, value: Value, to: usize, only: Option<Space>) {
        if self.module[function].ty(value).is_ptr() {
            self.edges.push(PointerEdge { from: self.node(function, value), to, only });
        }
    }

    /// Adds an edge from each of `values` to the receiver in the same position.
    fn add_edges(&mut self, from: FuncId, values: &[Value], to: FuncId, receivers: &[Value]) {
        for (&value, &receiver) in values.iter().zip(receivers) {
            self.add_edge(from, value, self.node(to, receiver), None);
        }
    }

    /// Propagates targets along the edges until nothing changes.
    fn solve(mut self) -> Pointers {
        self.edges.sort_unstable();
        let targets = &mut self.pointers.targets;
        let seeds = targets
            .iter()
            .enumerate()
            .flat_map(|(node, set)| set.iter().map(move |&target| (node, target)));
        let mut work: Vec<_> = seeds.rev().collect();
        let mut unescaped = vec![Space::Private, Space::Local];
        while let Some((node, target)) = work.pop() {
            if node == self.escaped && unescaped.contains(&target.1) {
                unescaped.retain(|&space| space != target.1);
                let loaded = (Root::Escaped, target.1);
                for &node in &self.loaded_generics {
                    if insert(&mut targets[node], loaded) {
                        work.push((node, loaded));
                    }
                }
            }
            let first = self.edges.partition_point(|edge| edge.from < node);
            for edge in self.edges[first..].iter().take_while(|edge| edge.from == node) {
                if edge.only.is_some_and(|space| space != target.1) {
                    continue;
                }
                let is_new = insert(&mut targets[edge.to], target);
                if is_new {
                    work.push((edge.to, target));
                }
            }
        }
        self.pointers
    }
}

/// Inserts a target in order, and returns whether it was new.
fn insert(targets: &mut PointerTargets, target: PointerTarget) -> bool {
    let Err(index) = targets.binary_search(&target) else { return false };
    targets.insert(index, target);
    true
}
