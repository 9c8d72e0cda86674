//! Decides what the registers hold at the start of each block.

use regalloc2::VReg;
use rustc_hash::FxHashMap;

use super::lifetimes::{Lifetimes, Loop};
use super::registers::{CLASSES, RegisterFile, allocatable, each, only};
use super::{Allocator, PendingEdge};
use crate::back::cpu::x86::code::Action;

impl<'a> Allocator<'a> {
    /// Takes over the registers of the likeliest edge to the block, and makes the others agree.
    pub(super) fn enter_block(&mut self) {
        let code = self.code;
        let block = &code.blocks[self.block];
        let edges = std::mem::take(&mut self.pending[self.block]);
        let likeliest = edges.iter().max_by_key(|edge| !code.blocks[edge.from].is_cold);
        let arriving = likeliest.map(|edge| edge.registers.clone()).unwrap_or_default();
        self.registers = RegisterFile::default();
        for register in each(arriving.occupied) {
            let value = arriving.value(register);
            if self.lifetimes.end(value) >= self.position {
                self.assign(register, value, arriving.is_saved(register));
            }
        }
        if block.params.is_empty() && block.predecessors.len() == 1 && edges.len() == 1 {
            return;
        }

        let own_loop = self.lifetimes.loop_around(self.block);
        let own_loop = own_loop.filter(|found| found.start == self.position);
        let wanted = own_loop.map(|found| self.prepare_for_loop(found));
        self.place_params(likeliest.map_or(&[], |edge| self.arguments(edge.from)), &arriving);
        for value in wanted.into_iter().flatten() {
            if self.registers.find(value).is_none()
                && let Some(register) = self.free_register(value, 0)
            {
                self.assign(register, value, true);
            }
        }
        // A value counts as saved only if no edge has to save it for that.
        for edge in &edges {
            for unsaved in each(edge.registers.occupied & !edge.registers.saved) {
                if let Some(register) = self.registers.find(edge.registers.value(unsaved)) {
                    self.registers.saved &= !only(register);
                }
            }
        }
        let entry = self.registers.clone();
        for edge in &edges {
            self.connect(edge.from, &edge.registers, &entry);
        }
        if own_loop.is_some() {
            self.headers[self.block] = Some(Box::new(entry));
        }
    }

    pub(super) fn leave_block(&mut self) {
        for to in &self.code.blocks[self.block].successors {
            let registers = self.registers.clone();
            match self.headers[to.index()].clone() {
                Some(header) => self.connect(self.block, &registers, &header),
                None => self.pending[to.index()].push(PendingEdge { from: self.block, registers }),
            }
        }
    }

    /// Returns the values that a block passes to its successor.
    pub(super) fn arguments(&self, block: usize) -> &'a [VReg] {
        let last = &self.code.insts[self.code.blocks[block].insts.end - 1];
        if let Action::Jump(args) = &last.action { args } else { &[] }
    }

    /// Chooses the values from before a loop that stay in registers throughout: those that it reads
    /// most, as far as its own values leave room. Drops the others, and returns the chosen ones.
    fn prepare_for_loop(&mut self, found: Loop) -> Vec<VReg> {
        let code = self.code;
        let header = &code.blocks[self.block];
        let mut weights: FxHashMap<VReg, f32> = FxHashMap::default();
        let mut peaks = [0; 3];
        let last = self.lifetimes.block_at[found.end] as usize;
        for block in &code.blocks[self.block..=last] {
            if block.is_cold && !header.is_cold {
                continue;
            }
            let frequency = self.lifetimes.frequency(code, block.insts.start);
            for position in block.insts.clone() {
                for value in code.insts[position].inputs() {
                    if self.lifetimes.start(value) < found.start {
                        *weights.entry(value).or_default() += frequency;
                    }
                }
                for (class, peak) in peaks.iter_mut().enumerate() {
                    *peak = self.lifetimes.pressure(class, position).max(*peak);
                }
            }
        }
        for register in each(self.registers.occupied) {
            weights.entry(self.registers.value(register)).or_default();
        }
        let mut ranked = Vec::from_iter(weights);
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));

        let mut room = CLASSES.map(|class| {
            let from_before = self.lifetimes.pressure(class as usize, found.start - 1);
            let own = (peaks[class as usize] - from_before).max(0);
            allocatable(code.level, class).count_ones() as i32 - own
        });
        let mut chosen = Vec::new();
        for (value, weight) in ranked {
            let left = &mut room[value.class() as usize];
            // One register is kept for the values that are loaded at each use.
            if *left > i32::from(weight == 0.0) {
                *left -= 1;
                chosen.push(value);
            } else if let Some(register) = self.registers.find(value) {
                self.registers.clear(register);
            }
        }
        chosen
    }

    /// Gives registers to the block's parameters, where possible those that `args` arrive in.
    fn place_params(&mut self, args: &[VReg], arriving: &RegisterFile) {
        let code = self.code;
        let mut homeless = Vec::new();
        for (index, &param) in code.blocks[self.block].params.iter().enumerate() {
            match args.get(index).and_then(|&arg| arriving.find(arg)) {
                Some(register) if self.registers.occupied & only(register) == 0 => {
                    self.define(register, param);
                }
                _ => homeless.push((self.lifetimes.distance(code, param, self.position), param)),
            }
        }
        homeless.sort_unstable();
        for (distance, param) in homeless {
            let register = self.free_register(param, 0).or_else(|| {
                let held = each(allocatable(code.level, param.class())).map(|register| {
                    let value = self.registers.value(register);
                    (self.lifetimes.distance(code, value, self.position), register)
                });
                let (furthest, register) = held.max()?;
                (furthest > distance && Lifetimes::is_near(distance)).then_some(register)
            });
            let Some(register) = register else { continue };
            if self.registers.occupied & only(register) != 0 {
                let displaced = self.registers.value(register);
                if self.lifetimes.start(displaced) == self.position {
                    self.births[displaced.vreg()] = None;
                }
            }
            self.define(register, param);
        }
    }
}
