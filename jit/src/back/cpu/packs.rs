//! Finds a work-item's own vectors in its scalar code: *packs* of values that one instruction can
//! compute side by side (superword-level parallelism).
//!
//! A pack grows from a *seed*, such as adjacent stores, towards the operands, for as long as those
//! are alike. No choice here can be wrong, only slow: the lowering writes every scalar too, and
//! whichever of the two nothing reads is dropped.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::analysis::definitions::Definitions;
use crate::ir::{Binary, Effect, Function, Inst, Label, Op, Region, Type, Value, arithmetic_ops};

/// One value for each lane.
pub type Tuple = SmallVec<[Value; 8]>;

pub enum PackSource<'a> {
    /// The operation of this instruction, on these operands.
    Arithmetic { first: &'a Inst, operands: Vec<Tuple> },
    /// Loads of adjacent elements, of which this is the lowest.
    Loads { first: &'a Inst },
    /// A loop's parameters or a construct's results, at these indices.
    Jumps { indices: SmallVec<[usize; 8]> },
}

pub struct Pack<'a> {
    pub members: Tuple,
    pub source: PackSource<'a>,
}

/// The packs of one function.
#[derive(Default)]
pub struct Packs<'a> {
    pub all: Vec<Pack<'a>>,
    /// By value, its pack and its lane.
    places: Vec<Option<(u32, u8)>>,
    /// The runs of stores that become one, lowest address first.
    pub stores: Vec<Vec<&'a Inst>>,
    /// An estimate of the instructions that the packs save, with more weight for those in loops.
    pub gain: i64,
}

impl<'a> Packs<'a> {
    pub fn find(function: &'a Function, lanes: usize) -> Self {
        let mut finder = PackFinder {
            function,
            lanes,
            definitions: Definitions::of(function),
            origins: vec![None; function.value_count()],
            jumps: vec![Vec::new(); 2 * function.label_count()],
            seeds: Vec::new(),
            stretches: 0,
            is_settled: vec![false; function.value_count()],
            packs: Self { places: vec![None; function.value_count()], ..Self::default() },
        };
        finder.survey(&function.body, 0);
        let mut seeds = std::mem::take(&mut finder.seeds);
        // Growth goes towards the operands, so a later seed covers many earlier ones.
        seeds.reverse();
        seeds.sort_by_key(|seed| seed.is_guess);
        for seed in seeds {
            finder.grow(seed);
        }
        finder.packs
    }

    /// Returns the index of a value's pack, and the value's lane.
    pub fn place(&self, value: Value) -> Option<(usize, usize)> {
        let (pack, lane) = (*self.places.get(value.index())?)?;
        Some((pack as usize, lane.into()))
    }
}

/// Where a value is defined.
#[derive(Clone, Copy)]
struct Origin<'a> {
    inst: &'a Inst,
    /// For a parameter or a construct's result, its index, and that of its jumps' list.
    receiver: Option<(usize, usize)>,
    /// The number of the region.
    region: usize,
    /// The number of the stretch of the region in which memory does not change.
    stretch: usize,
    weight: i64,
}

struct Seed<'a> {
    values: Tuple,
    stores: Vec<&'a Inst>,
    weight: i64,
    /// Whether nothing but their likeness and their order suggests that the values belong together.
    is_guess: bool,
}

struct PackFinder<'a> {
    function: &'a Function,
    lanes: usize,
    definitions: Definitions,
    origins: Vec<Option<Origin<'a>>>,
    /// For each construct's results and for each loop's parameters, what the jumps pass.
    jumps: Vec<Vec<&'a [Value]>>,
    seeds: Vec<Seed<'a>>,
    stretches: usize,
    /// By value, whether a pack has been tried for it.
    is_settled: Vec<bool>,
    packs: Packs<'a>,
}

fn results_of(label: Label) -> usize {
    2 * label.index()
}

fn params_of(label: Label) -> usize {
    2 * label.index() + 1
}

fn fills_a_lane(ty: Type) -> bool {
    matches!(ty, Type::Bool | Type::I32 | Type::I64 | Type::F32 | Type::F64)
}

/// Returns whether two operations are the same, but for what they assume of wrapping or alignment.
fn are_alike(a: &Op, b: &Op) -> bool {
    match (a, b) {
        (Op::Binary { op: a, .. }, Op::Binary { op: b, .. }) => a == b,
        (Op::Load(a), Op::Load(b)) | (Op::Store(a), Op::Store(b)) => !a.volatile && !b.volatile,
        _ => a == b,
    }
}

impl<'a> PackFinder<'a> {
    /// Notes where the values of a region are defined, and finds its seeds.
    fn survey(&mut self, region: &'a Region, depth: u32) {
        let Self { function, lanes, .. } = *self;
        let weight = 1 << (3 * depth.min(6));
        self.stretches += 1;
        let number = self.stretches;
        let mut stores = Vec::new();
        for inst in &region.insts {
            if inst.op.effect() != Effect::Pure && !matches!(inst.op, Op::Store(_)) {
                self.seed_stores(&std::mem::take(&mut stores), weight);
            }
            if !matches!(inst.op.effect(), Effect::Pure | Effect::Removable)
                || !inst.regions.is_empty()
            {
                self.stretches += 1;
            }
            let origin =
                Origin { inst, receiver: None, region: number, stretch: self.stretches, weight };
            for (index, result) in inst.results.iter().enumerate() {
                let receiver = inst.op.label().map(|label| (index, results_of(label)));
                self.origins[result.index()] = Some(Origin { receiver, ..origin });
            }
            match inst.op {
                Op::Store(_) => stores.push(inst),
                Op::Break(label) => self.jumps[results_of(label)].push(&inst.args),
                Op::Continue(label) => self.jumps[params_of(label)].push(&inst.args),
                Op::Loop(label) => {
                    self.jumps[params_of(label)].push(&inst.args);
                    for (index, param) in inst.regions[0].params.iter().enumerate() {
                        let receiver = Some((index, params_of(label)));
                        self.origins[param.index()] = Some(Origin { receiver, ..origin });
                    }
                    let ty = |value: &Value| function.ty(*value);
                    let runs = inst.regions[0].params.chunk_by(|a, b| ty(a) == ty(b));
                    for values in
                        runs.filter(|run| run.len() % lanes == 0).flat_map(|run| run.chunks(lanes))
                    {
                        self.guess(values.into(), weight);
                    }
                }
                _ => {}
            }
            for inner in &inst.regions {
                self.survey(inner, depth + u32::from(matches!(inst.op, Op::Loop(_))));
            }
        }
        // The front ends write an operation on a vector as one instruction after another.
        let is_same = |a: &Inst, b: &Inst| {
            matches!(a.op, arithmetic_ops!())
                && are_alike(&a.op, &b.op)
                && function.ty(a.result()) == function.ty(b.result())
        };
        let runs = region.insts.chunk_by(is_same).filter(|run| run.len() % lanes == 0);
        for insts in runs.flat_map(|run| run.chunks(lanes)) {
            self.guess(insts.iter().map(Inst::result).collect(), weight);
        }
    }

    fn guess(&mut self, values: Tuple, weight: i64) {
        self.seeds.push(Seed { values, stores: Vec::new(), weight, is_guess: true });
    }

    /// Finds the runs of adjacent elements among stores that follow each other.
    fn seed_stores(&mut self, mut stores: &[&'a Inst], weight: i64) {
        while let Some(run) = stores.get(..self.lanes) {
            let is_run = self.are_adjacent(run);
            if is_run {
                let values = run.iter().map(|store| store.args[1]).collect();
                self.seeds.push(Seed { values, stores: run.into(), weight, is_guess: false });
            }
            stores = &stores[if is_run { self.lanes } else { 1 }..];
        }
    }

    fn are_adjacent(&self, accesses: &[&Inst]) -> bool {
        let ty = self.function.accessed_type(accesses[0]);
        let place = |access: &Inst| self.definitions.base_and_offset(self.function, access.args[0]);
        let (base, first) = place(accesses[0]);
        fills_a_lane(ty)
            && (0..).zip(accesses).all(|(lane, access)| {
                are_alike(&access.op, &accesses[0].op)
                    && self.function.accessed_type(access) == ty
                    && place(access) == (base, first.wrapping_add(lane * ty.bytes() as i32))
            })
    }

    /// Makes all the packs that a seed leads to, and keeps them if they save instructions.
    fn grow(&mut self, seed: Seed<'a>) {
        let lanes = self.lanes as i64;
        let packs_before = self.packs.all.len();
        let mut gain = if seed.is_guess { -lanes * seed.weight } else { (lanes - 1) * seed.weight };
        let mut pending = vec![(seed.values, seed.weight)];
        let mut assembled = FxHashSet::default();
        while let Some((values, weight)) = pending.pop() {
            let Some(source) = self.source(&values) else {
                if assembled.insert(values.clone()) {
                    gain -= self.cost_of_assembling(&values, weight);
                }
                continue;
            };
            let origin = self.origins[values[0].index()].expect("a packed value has an origin");
            match (&source, origin.receiver) {
                (PackSource::Jumps { indices }, Some((_, jumps))) => {
                    let passed = |args: &&[Value]| indices.iter().map(|&at| args[at]).collect();
                    // A jump may lie in a loop that the receivers are outside of.
                    pending.extend(self.jumps[jumps].iter().map(|args| (passed(args), i64::MAX)));
                }
                (PackSource::Arithmetic { operands, .. }, _) => {
                    pending.extend(operands.iter().map(|tuple| (tuple.clone(), origin.weight)));
                    gain += (lanes - 1) * origin.weight;
                }
                _ => gain += (lanes - 1) * origin.weight,
            }
            for (lane, value) in values.iter().enumerate() {
                self.is_settled[value.index()] = true;
                self.packs.places[value.index()] = Some((self.packs.all.len() as u32, lane as u8));
            }
            self.packs.all.push(Pack { members: values, source });
        }
        if gain > 0 {
            self.packs.gain += gain;
            if !seed.is_guess {
                self.packs.stores.push(seed.stores);
            }
            return;
        }
        for value in self.packs.all.drain(packs_before..).flat_map(|pack| pack.members) {
            self.packs.places[value.index()] = None;
        }
    }

    /// Estimates the instructions that put values into one vector, at a use of this weight.
    fn cost_of_assembling(&self, values: &[Value], weight: i64) -> i64 {
        // That is done outside the loops in which the values do not change.
        let weights = values.iter().filter_map(|value| Some(self.origins[value.index()]?.weight));
        let weight = weights.max().unwrap_or(1).min(weight);
        let pack = |value: &Value| self.packs.place(*value).map(|(pack, _)| pack);
        let steps = match pack(&values[0]) {
            Some(first) if self.packs.all[first].members[..] == *values => 0,
            Some(first) if values.iter().all(|value| pack(value) == Some(first)) => 1,
            _ if values.iter().all(|&value| value == values[0]) => 1,
            _ => 2 * self.lanes as i64,
        };
        let are_constant = values.iter().all(|&value| self.function.as_constant(value).is_some());
        if are_constant { 0 } else { steps * weight }
    }

    /// Returns how the values can be computed together, if they are alike and in no pack yet.
    fn source(&self, values: &[Value]) -> Option<PackSource<'a>> {
        let function = self.function;
        let ty = function.ty(values[0]);
        let is_free = |(lane, value): (usize, &Value)| {
            !self.is_settled[value.index()]
                && function.ty(*value) == ty
                && !values[..lane].contains(value)
        };
        if !fills_a_lane(ty) || !values.iter().enumerate().all(is_free) {
            return None;
        }
        let origins = values.iter().map(|value| self.origins[value.index()]);
        let origins = origins.collect::<Option<SmallVec<[Origin<'a>; 8]>>>()?;
        let first = origins[0];
        if let Some((_, jumps)) = first.receiver {
            let index = |origin: &Origin<'_>| Some(origin.receiver.filter(|it| it.1 == jumps)?.0);
            return Some(PackSource::Jumps {
                indices: origins.iter().map(index).collect::<Option<_>>()?,
            });
        }
        let insts: SmallVec<[&Inst; 8]> = origins.iter().map(|origin| origin.inst).collect();
        if !origins
            .iter()
            .all(|it| it.region == first.region && are_alike(&it.inst.op, &first.inst.op))
        {
            return None;
        }
        match first.inst.op {
            Op::Load(_) => {
                let see_the_same = origins.iter().all(|origin| origin.stretch == first.stretch);
                (see_the_same && self.are_adjacent(&insts))
                    .then_some(PackSource::Loads { first: first.inst })
            }
            // Vectors would be taken apart again for these.
            Op::Binary {
                op: Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, ..
            } if ty == Type::I64 => None,
            arithmetic_ops!() => {
                Some(PackSource::Arithmetic { first: first.inst, operands: self.operands(&insts)? })
            }
            _ => None,
        }
    }

    /// Returns the tuple of each operand. Those that commute are put in the order of lane 0's.
    fn operands(&self, insts: &[&Inst]) -> Option<Vec<Tuple>> {
        let first = insts[0];
        let likeness = |a: Value, b: Value| match [a, b].map(|value| self.origins[value.index()]) {
            _ if a == b => 2,
            [Some(a), Some(b)] => u32::from(are_alike(&a.inst.op, &b.inst.op)),
            _ => 0,
        };
        let commutes = first.op.properties().is_commutative;
        let mut operands = vec![Tuple::new(); first.args.len()];
        for inst in insts {
            let mut args = inst.args.clone();
            if commutes
                && likeness(first.args[0], args[1]) + likeness(first.args[1], args[0])
                    > likeness(first.args[0], args[0]) + likeness(first.args[1], args[1])
            {
                args.swap(0, 1);
            }
            for ((tuple, arg), &model) in operands.iter_mut().zip(args).zip(&first.args) {
                let ty = self.function.ty(arg);
                if ty != self.function.ty(model) || !fills_a_lane(ty) {
                    return None;
                }
                tuple.push(arg);
            }
        }
        Some(operands)
    }
}
