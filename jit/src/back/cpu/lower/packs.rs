//! Lowers a work-item's [packs](crate::back::cpu::packs) to vectors.
//!
//! A pack's vector is written once all its members have been, as scalars. From then on, a use of a
//! member takes it out of the vector, so that the scalars are mostly dead.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::LaneLowering;
use crate::back::cpu::lane::{LaneOp, LaneReg, LaneRegs, LaneType, LaneVar};
use crate::back::cpu::packs::{PackSource, Packs};
use crate::ir::{Binary, Inst, Type, Value};

/// How far the packs of a function have been lowered.
pub struct LoweredPacks<'a> {
    found: &'a Packs<'a>,
    /// For each pack, the number of members that have been lowered, and then its vector.
    progress: Vec<(usize, Option<LaneReg>)>,
    /// For each store that is part of a run, the run.
    runs: FxHashMap<*const Inst, &'a [&'a Inst]>,
}

/// The packs among a jump target's receivers, each with the variable that carries it.
pub type PackVars = SmallVec<[(usize, LaneVar); 2]>;

impl<'a> LoweredPacks<'a> {
    pub fn new(found: &'a Packs<'a>) -> Self {
        let members =
            |run: &'a Vec<&'a Inst>| run.iter().map(|&store| (std::ptr::from_ref(store), &run[..]));
        let runs = found.stores.iter().flat_map(members).collect();
        Self { found, progress: vec![(0, None); found.all.len()], runs }
    }

    /// Returns the vector that holds a value, and the value's lane.
    fn holder(&self, value: Value) -> Option<(LaneReg, usize)> {
        let (pack, lane) = self.found.place(value)?;
        Some((self.progress[pack].1?, lane))
    }
}

impl LaneLowering<'_> {
    /// Notes that an instruction's result has been lowered, and writes its pack if that was the
    /// last member.
    pub(super) fn complete_pack(&mut self, value: Value) {
        let found = self.packs.found;
        let Some((pack, _)) = found.place(value) else { return };
        self.packs.progress[pack].0 += 1;
        if self.packs.progress[pack].0 < found.all[pack].members.len() {
            return;
        }
        let ty = self.ty(value);
        let vector = match &found.all[pack].source {
            PackSource::Arithmetic { first, operands } => {
                let args: LaneRegs = operands.iter().map(|tuple| self.vector_of(tuple)).collect();
                self.apply(first, &args)
            }
            PackSource::Loads { first } => {
                let (address, offset) = self.scalar_address(first.args[0]);
                let stride = ty.bytes() as i32;
                self.out.value(LaneOp::LoadRow { address, offset, stride }, LaneType::wide(ty))
            }
            PackSource::Jumps { .. } => unreachable!("jumps define these"),
        };
        self.packs.progress[pack].1 = Some(self.out.splat(vector));
    }

    /// Returns whether a store is part of a run. The last of them stores for all.
    pub(super) fn store_in_run(&mut self, store: &Inst) -> bool {
        let Some(&run) = self.packs.runs.get(&std::ptr::from_ref(store)) else { return false };
        if std::ptr::eq(store, run[run.len() - 1]) {
            let value = self.vector_of(&Vec::from_iter(run.iter().map(|store| store.args[1])));
            let value = self.out.splat(value);
            let (address, offset) = self.scalar_address(run[0].args[0]);
            self.out.effect(LaneOp::StoreRow { address, offset, value });
        }
        true
    }

    /// Takes a value out of its pack's vector, if it has one. A load is cheaper to repeat.
    pub(super) fn unpacked(&mut self, value: Value) -> Option<LaneReg> {
        let (vector, lane) = self.packs.holder(value)?;
        let (pack, _) = self.packs.found.place(value)?;
        if let PackSource::Loads { .. } = self.packs.found.all[pack].source {
            return None;
        }
        if self.ty(value) == Type::Bool {
            let bits = self.out.bits_of(vector);
            let own = self.out.binary_imm(Binary::And, bits, 1 << lane);
            return Some(self.out.compare_imm(crate::ir::Compare::Ne, own, 0));
        }
        let moved = if lane == 0 { vector } else { self.permute(vector, |_| lane as u32) };
        Some(self.first_lane(moved))
    }

    /// Returns a vector of the values, or a scalar if they are all the same.
    fn vector_of(&mut self, values: &[Value]) -> LaneReg {
        if values.iter().all(|&value| value == values[0]) {
            return self.materialize(values[0]);
        }
        let holders: SmallVec<[_; 8]> = values.iter().map(|&it| self.packs.holder(it)).collect();
        if let Some((vector, _)) = holders[0]
            && holders.iter().all(|holder| holder.is_some_and(|(other, _)| other == vector))
        {
            let source = |lane: u32| holders[lane as usize].map_or(0, |(_, from)| from as u32);
            if (0..self.plan.lanes).all(|lane| source(lane) == lane) {
                return vector;
            } else if self.ty(values[0]) != Type::Bool {
                return self.permute(vector, source);
            }
        }
        let mut vector = self.materialize(values[0]);
        for (first, &value) in values.iter().enumerate() {
            if !values[..first].contains(&value) && first > 0 {
                let lanes = (0..values.len()).filter(|&lane| values[lane] == value);
                let bits = self.out.int(Type::I32, lanes.map(|lane| 1 << lane).sum());
                let is_own = self.out.pure(LaneOp::FromBits { bits }, LaneType::wide(Type::Bool));
                let scalar = self.materialize(value);
                vector = self.out.select(is_own, scalar, vector);
            }
        }
        vector
    }

    pub(super) fn pack_vars(&mut self, receivers: &[Value]) -> PackVars {
        let mut vars = PackVars::new();
        for &receiver in receivers {
            if let Some((pack, 0)) = self.packs.found.place(receiver) {
                vars.push((pack, self.out.var(LaneType::wide(self.ty(receiver)))));
            }
        }
        vars
    }

    /// Sets the variables of packs from the arguments of a jump.
    pub(super) fn pass_packs(&mut self, vars: &[(usize, LaneVar)], args: &[Value]) {
        for &(pack, var) in vars {
            let PackSource::Jumps { indices } = &self.packs.found.all[pack].source else {
                continue;
            };
            let vector = self.vector_of(&Vec::from_iter(indices.iter().map(|&at| args[at])));
            let vector = self.out.splat(vector);
            self.out.set(var, vector);
        }
    }

    pub(super) fn receive_packs(&mut self, vars: &[(usize, LaneVar)]) {
        for &(pack, var) in vars {
            self.packs.progress[pack].1 = Some(self.out.get(var));
        }
    }
}
