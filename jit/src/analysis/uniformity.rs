//! Uniformity analysis: finds the barriers that only some work-items of a group may reach.
//!
//! It needs an optimised module, in which variables are SSA values and every barrier is in its
//! kernel's own function. A value is *varying* unless it is certainly the same for the whole group.
//! Code is *divergent* unless the whole group certainly runs it together. The analysis
//! can also ask the same of each sub-group.

use super::pointers::{Pointers, Root};
use crate::ir::{FuncId, Inst, Label, Module, Op, Pos, Region, Space, Value, Variable, Variance};

/// The name prefix of local variables that are read only between two barriers with no write in
/// between. Loading from a uniform address in one gives a uniform value.
pub const GROUP_SCRATCH: &str = "builtin.scratch";

/// The name prefix of the other local variables that collective operations use.
pub const EXCHANGE: &str = "builtin.exchange";

/// Returns whether only collective operations use this variable.
pub fn is_exchange_memory(variable: &Variable) -> bool {
    variable.space == Space::Local
        && [GROUP_SCRATCH, EXCHANGE].iter().any(|prefix| variable.name.starts_with(prefix))
}

pub struct Uniformity<'a> {
    module: &'a Module,
    /// The size of the sub-groups that are analysed, or `None` for whole groups.
    sub_group_size: Option<u32>,
    pointers: Pointers,
    /// For each function, whether it holds a source of varying values.
    varies: Vec<bool>,
    /// Whether plain loads from one address outside private memory give all work-items one value.
    has_no_races: bool,
}

/// The divergent parts of one kernel's function.
pub struct GroupDivergence {
    /// For each barrier and each operation on the group, in program order, its position if it is
    /// divergent.
    pub barriers: Vec<Option<Pos>>,
    /// The position and the width of each convergent sub-group operation that is divergent.
    pub sub_group_operations: Vec<(Pos, u8)>,
    /// For each convergent operation, in program order, whether it is divergent.
    pub convergent_operations: Vec<bool>,
    /// For each `return`, in program order, whether it is divergent.
    pub returns: Vec<bool>,
    /// By value, whether it is varying.
    pub varying: Vec<bool>,
    /// By label, whether only some work-items may jump from within the construct to beyond its end.
    pub is_crossed: Vec<bool>,
    /// By label, whether the loop's iterations are divergent.
    pub divergent_loops: Vec<bool>,
    /// The first result of each call that the whole group makes together, with uniform results.
    pub uniform_calls: Vec<Value>,
}

impl<'a> Uniformity<'a> {
    /// Analyses a module in which callees come before their callers.
    pub fn of(module: &'a Module) -> Self {
        Self::with_varying(module, &vec![false; module.functions.len()])
    }

    /// Analyses a module that is taken to have no data races, as CUDA's barriers take it.
    pub fn without_races(module: &'a Module) -> Self {
        Self { has_no_races: true, ..Self::of(module) }
    }

    /// Analyses a module as if each sub-group of this size were a group.
    pub fn of_sub_groups(module: &'a Module, size: u32) -> Self {
        Self { sub_group_size: Some(size), ..Self::of(module) }
    }

    /// Analyses a module, and treats the results of the marked functions as varying.
    pub fn with_varying(module: &'a Module, is_marked: &[bool]) -> Self {
        let pointers = Pointers::of(module);
        let mut facts = Self {
            module,
            sub_group_size: None,
            pointers,
            varies: Vec::new(),
            has_no_races: false,
        };
        for id in (0..module.functions.len()).map(FuncId::new) {
            let varies =
                is_marked[id.index()] || module[id].body.any(&mut |inst| facts.is_source(id, inst));
            facts.varies.push(varies);
        }
        facts
    }

    /// Returns for each barrier of a kernel's function, in order, its position if it is divergent.
    pub fn divergent_barriers(&self, function: FuncId) -> Vec<Option<Pos>> {
        self.divergence(function, &[]).barriers
    }

    /// Returns whether the function may give varying results for uniform arguments.
    pub fn varies(&self, function: FuncId) -> bool {
        self.varies[function.index()]
    }

    /// Finds the divergent parts of a kernel's function, assuming that a work-item may leave the
    /// loops in `early_exit_loops` at any time.
    pub fn divergence(&self, function: FuncId, early_exit_loops: &[Label]) -> GroupDivergence {
        let values = self.module[function].value_count();
        let labels = self.module[function].label_count();
        let mut walk = DivergenceWalker {
            facts: self,
            function,
            varying: vec![false; values],
            has_divergent_break: vec![false; labels],
            is_crossed: vec![false; labels],
            divergent_loops: vec![false; labels],
            open: Vec::new(),
            barriers: Vec::new(),
            sub_group_operations: Vec::new(),
            convergent_operations: Vec::new(),
            returns: Vec::new(),
            uniform_calls: Vec::new(),
            has_changed: true,
        };
        for label in early_exit_loops {
            walk.has_divergent_break[label.index()] = true;
        }
        while walk.has_changed {
            walk.has_changed = false;
            walk.barriers.clear();
            walk.sub_group_operations.clear();
            walk.convergent_operations.clear();
            walk.returns.clear();
            walk.uniform_calls.clear();
            walk.region(&self.module[function].body, false);
        }
        GroupDivergence {
            barriers: walk.barriers,
            sub_group_operations: walk.sub_group_operations,
            convergent_operations: walk.convergent_operations,
            returns: walk.returns,
            varying: walk.varying,
            is_crossed: walk.is_crossed,
            divergent_loops: walk.divergent_loops,
            uniform_calls: walk.uniform_calls,
        }
    }

    /// Returns whether an instruction's results may be varying although its operands are uniform.
    fn is_source(&self, function: FuncId, inst: &Inst) -> bool {
        let is_volatile = matches!(inst.op, Op::Load(access) if access.volatile);
        let is_unchanging = |&(root, space): &(Root, Space)| match root {
            _ if self.has_no_races && !is_volatile => space != Space::Private,
            Root::Variable(id) if space == Space::Local => {
                self.module[id].name.starts_with(GROUP_SCRATCH)
            }
            // A buffer may change at any time, through an alias or in another launch.
            _ => space == Space::Constant,
        };
        match inst.op.properties().variance {
            Variance::Operands | Variance::Group => false,
            Variance::Cluster => !self.is_always_uniform(inst),
            Variance::Memory => {
                !self.pointers.targets(function, inst.args[0]).iter().all(is_unchanging)
            }
            Variance::Callee => matches!(inst.op, Op::Call(callee) if self.varies[callee.index()]),
            Variance::WorkItemId | Variance::Varying => !inst.results.is_empty(),
        }
    }

    /// Returns whether an instruction's result is uniform even if its operands are varying.
    fn is_always_uniform(&self, inst: &Inst) -> bool {
        match (inst.op.properties().variance, &inst.op) {
            (Variance::Group, _) => true,
            (Variance::Cluster, &Op::SubGroup { width, .. }) => {
                self.sub_group_size.is_some_and(|size| size <= width.into())
            }
            _ => false,
        }
    }
}

struct DivergenceWalker<'a> {
    facts: &'a Uniformity<'a>,
    function: FuncId,
    varying: Vec<bool>,
    /// By label, whether some work-items may `break` from the construct without the others.
    has_divergent_break: Vec<bool>,
    /// By label, whether only some work-items may jump from within the construct to beyond its end.
    is_crossed: Vec<bool>,
    divergent_loops: Vec<bool>,
    /// The constructs around the current instruction.
    open: Vec<&'a Inst>,
    barriers: Vec<Option<Pos>>,
    sub_group_operations: Vec<(Pos, u8)>,
    convergent_operations: Vec<bool>,
    returns: Vec<bool>,
    uniform_calls: Vec<Value>,
    has_changed: bool,
}

impl<'a> DivergenceWalker<'a> {
    fn region(&mut self, region: &'a Region, mut is_divergent: bool) {
        for inst in &region.insts {
            let has_varying = inst.args.iter().any(|arg| self.varying[arg.index()]);
            if inst.op.label().is_none() && inst.op.properties().is_convergent {
                self.convergent_operations.push(is_divergent);
            }
            match inst.op {
                Op::Barrier(_) | Op::Group { .. } => {
                    self.barriers.push(is_divergent.then(|| self.position(inst)))
                }
                Op::SubGroup { op, width } if is_divergent && op.is_convergent() => {
                    self.sub_group_operations.push((self.position(inst), width))
                }
                _ => {}
            }
            match inst.op {
                Op::Break(label) => {
                    let construct = self.jump(Some(label), is_divergent);
                    self.pass(&inst.args, construct.map_or(&[], |it| &it.results), is_divergent);
                    if is_divergent && !self.has_divergent_break[label.index()] {
                        self.has_divergent_break[label.index()] = true;
                        self.has_changed = true;
                    }
                }
                Op::Continue(label) => {
                    let construct = self.jump(Some(label), is_divergent);
                    self.pass(
                        &inst.args,
                        construct.map_or(&[], |it| &it.regions[0].params),
                        is_divergent,
                    );
                }
                Op::Return => {
                    self.returns.push(is_divergent);
                    self.jump(None, is_divergent);
                }
                _ if let Some(label) = inst.op.label() => {
                    let splits = if let Op::Loop(_) = inst.op {
                        self.pass(&inst.args, &inst.regions[0].params, false);
                        self.has_divergent_break[label.index()] || self.is_crossed[label.index()]
                    } else {
                        has_varying
                    };
                    self.divergent_loops[label.index()] = is_divergent || splits;
                    self.open.push(inst);
                    for inner in &inst.regions {
                        self.region(inner, is_divergent || splits);
                    }
                    self.open.pop();
                    is_divergent |= self.is_crossed[label.index()];
                }
                _ if self.facts.is_always_uniform(inst) => {}
                _ if has_varying || self.facts.is_source(self.function, inst) => {
                    for &result in &inst.results {
                        self.mark_varying(result);
                    }
                }
                Op::Call(_) if !is_divergent => self.uniform_calls.extend(inst.results.first()),
                _ => {}
            }
        }
    }

    /// Returns the nearest source position. Built-in functions have none, but their inlined calls
    /// do.
    fn position(&self, inst: &Inst) -> Pos {
        let outwards = self.open.iter().rev().map(|construct| construct.pos);
        std::iter::once(inst.pos).chain(outwards).find(|pos| pos.line != 0).unwrap_or_default()
    }

    /// Marks the constructs that a divergent jump crosses, and returns the jump's target. `None` is
    /// a return.
    fn jump(&mut self, to: Option<Label>, is_divergent: bool) -> Option<&'a Inst> {
        for &construct in self.open.iter().rev() {
            let label = construct.op.label()?;
            if Some(label) == to {
                return Some(construct);
            }
            if is_divergent && !self.is_crossed[label.index()] {
                self.is_crossed[label.index()] = true;
                self.has_changed = true;
            }
        }
        None
    }

    /// Marks the receivers of varying values as varying, and all receivers of a divergent jump.
    fn pass(&mut self, from: &[Value], to: &[Value], is_divergent: bool) {
        for (from, &to) in from.iter().zip(to) {
            if is_divergent || self.varying[from.index()] {
                self.mark_varying(to);
            }
        }
    }

    fn mark_varying(&mut self, value: Value) {
        self.has_changed |= !self.varying[value.index()];
        self.varying[value.index()] = true;
    }
}
