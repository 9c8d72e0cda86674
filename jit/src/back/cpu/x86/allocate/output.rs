//! Finishes an allocation: stores each value where that is cheapest, and lays out the stack slots.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regalloc2::{Allocation, Edit, Function, Inst, Output, ProgPoint, RegClass, SpillSlot, VReg};
use rustc_hash::FxHashMap;

use super::registers::physical;
use super::{Allocator, Location, Move};

/// The index of each slot in use, in units of [`super::SLOT_BYTES`].
#[derive(Default)]
struct StackLayout {
    indices: FxHashMap<Location, usize>,
    size: usize,
}

impl StackLayout {
    fn grow(&mut self, units: usize) -> usize {
        self.size = self.size.next_multiple_of(units) + units;
        self.size - units
    }

    fn allocation(&self, location: Location) -> Allocation {
        match location {
            Location::Register(register) => Allocation::reg(physical(register)),
            _ => Allocation::stack(SpillSlot::new(self.indices[&location])),
        }
    }
}

impl Allocator<'_> {
    pub(super) fn finish(mut self) -> Output {
        self.save_at_definitions();
        self.moves.sort_by_key(|it| it.position);
        let stack = self.lay_out_stack();
        let edit = |it: &Move| {
            let [from, to] = [it.from, it.to].map(|location| stack.allocation(location));
            (ProgPoint::before(Inst::new(it.position)), Edit::Move { from, to })
        };
        let mut operands = 0;
        let offsets = self.code.insts.iter().map(|inst| {
            operands += inst.operands.len() as u32;
            operands - inst.operands.len() as u32
        });
        Output {
            num_spillslots: stack.size,
            edits: self.moves.iter().map(edit).collect(),
            allocs: self.operands.iter().map(|&location| stack.allocation(location)).collect(),
            inst_alloc_offsets: offsets.collect(),
            ..Output::default()
        }
    }

    /// Replaces a value's saves with one store at its definition, if that runs less often.
    fn save_at_definitions(&mut self) {
        let code = self.code;
        let mut costs = vec![0.0; code.reg_count];
        let mut values = Vec::new();
        for save in self.moves.iter().filter(|it| it.is_save) {
            let Location::Slot(value) = save.to else { continue };
            if costs[value.vreg()] == 0.0 {
                values.push(value);
            }
            costs[value.vreg()] += self.lifetimes.frequency(code, save.position);
        }
        let mut is_saved_at_birth = vec![false; code.reg_count];
        let mut moves = Vec::with_capacity(self.moves.len());
        for value in values {
            let start = self.lifetimes.start(value);
            if let Some(register) = self.births[value.vreg()]
                && self.lifetimes.frequency(code, start) < costs[value.vreg()]
            {
                is_saved_at_birth[value.vreg()] = true;
                moves.push(Move {
                    position: start + usize::from(!self.is_param(value)),
                    from: Location::Register(register),
                    to: Location::Slot(value),
                    is_save: true,
                });
            }
        }
        let is_needless = |it: &Move| {
            it.is_save && matches!(it.to, Location::Slot(value) if is_saved_at_birth[value.vreg()])
        };
        moves.extend(self.moves.drain(..).filter(|it| !is_needless(it)));
        self.moves = moves;
    }

    fn is_param(&self, value: VReg) -> bool {
        let defining = &self.code.insts[self.lifetimes.start(value)];
        !defining
            .operands
            .iter()
            .any(|operand| operand.vreg() == value && operand.kind() == regalloc2::OperandKind::Def)
    }

    /// Gives each slot its place. Values that are never live together share one.
    fn lay_out_stack(&self) -> StackLayout {
        let mut stack = StackLayout::default();
        // The first and last position of each slot. Jumps write a parameter's before it is live.
        let mut spans: FxHashMap<VReg, (usize, usize)> = FxHashMap::default();
        let moved = self.moves.iter().flat_map(|it| [(it.from, it.position), (it.to, it.position)]);
        for (location, position) in moved {
            match location {
                Location::Slot(value) => {
                    let life = (self.lifetimes.start(value), self.lifetimes.end(value));
                    let span = spans.entry(value).or_insert(life);
                    *span = (span.0.min(position), span.1.max(position));
                }
                Location::Spare(class, _) if !stack.indices.contains_key(&location) => {
                    let index = stack.grow(self.code.spillslot_size(class));
                    stack.indices.insert(location, index);
                }
                _ => {}
            }
        }
        let mut spans = Vec::from_iter(spans);
        spans.sort_unstable_by_key(|&(value, span)| (span, value));
        // For vectors and for the rest, the places in use, by the position at which each is free.
        let mut places = [BinaryHeap::new(), BinaryHeap::new()];
        for (value, (first, last)) in spans {
            let places = &mut places[usize::from(value.class() == RegClass::Float)];
            let index = match places.peek() {
                Some(&Reverse((end, index))) if end < first => {
                    places.pop();
                    index
                }
                _ => stack.grow(self.code.spillslot_size(value.class())),
            };
            places.push(Reverse((last, index)));
            stack.indices.insert(Location::Slot(value), index);
        }
        stack
    }
}
