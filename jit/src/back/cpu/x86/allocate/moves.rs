//! Writes the moves before a jump that put each value where the jump's target expects it.

use regalloc2::RegClass;
use rustc_hash::FxHashMap;

use super::registers::{RegisterFile, RegisterSet, allocatable, each, only};
use super::{Allocator, Location, Move};

/// One of several moves that are to happen as if all at once.
#[derive(Clone, Copy)]
struct Transfer {
    from: Location,
    to: Location,
    class: RegClass,
}

impl Allocator<'_> {
    /// Ends a block with the moves from the registers that it has to those that are wanted.
    pub(super) fn connect(&mut self, block: usize, present: &RegisterFile, wanted: &RegisterFile) {
        let code = self.code;
        let position = code.blocks[block].insts.end - 1;
        let target = &code.blocks[code.blocks[block].successors[0].index()];
        let start = target.insts.start;
        for register in each(present.occupied & !present.saved) {
            let value = present.value(register);
            let lives_on =
                self.lifetimes.start(value) < start && self.lifetimes.end(value) >= start;
            if lives_on && wanted.find(value).is_none_or(|there| wanted.is_saved(there)) {
                self.save(position, register, value);
            }
        }

        let locate = |file: &RegisterFile, value| {
            file.find(value).map_or(Location::Slot(value), Location::Register)
        };
        let mut transfers = Vec::new();
        for (&param, &arg) in target.params.iter().zip(self.arguments(block)) {
            let to = locate(wanted, param);
            transfers.push(Transfer { from: locate(present, arg), to, class: param.class() });
        }
        for register in each(wanted.occupied) {
            let value = wanted.value(register);
            if self.lifetimes.start(value) < start {
                let to = Location::Register(register);
                transfers.push(Transfer { from: locate(present, value), to, class: value.class() });
            }
        }
        let mut finished = 0;
        transfers.retain(|transfer| {
            if transfer.from == transfer.to {
                finished |= as_set(transfer.to);
            }
            transfer.from != transfer.to
        });
        if !transfers.is_empty() {
            self.transfer_all(position, transfers, finished);
        }
    }

    /// Orders the transfers so that none overwrites what another has yet to read. `finished` are
    /// the registers that hold their final values already.
    fn transfer_all(&mut self, position: usize, mut all: Vec<Transfer>, mut finished: RegisterSet) {
        let mut readers: FxHashMap<Location, u32> = FxHashMap::default();
        let mut writers = FxHashMap::default();
        let mut unread = 0;
        for (index, transfer) in all.iter().enumerate() {
            *readers.entry(transfer.from).or_default() += 1;
            writers.insert(transfer.to, index);
            unread |= as_set(transfer.from);
        }
        let mut ready =
            Vec::from_iter((0..all.len()).filter(|&it| !readers.contains_key(&all[it].to)));
        // Slots are written first, while registers are still free to copy through.
        ready.sort_by_key(|&index| matches!(all[index].to, Location::Slot(_)));
        let mut is_done = vec![false; all.len()];
        for next in 0..all.len() {
            while !is_done[next] {
                let Some(index) = ready.pop() else {
                    // Only cycles are left. Setting one value aside opens its cycle.
                    let Transfer { from, class, .. } = all[next];
                    let free = allocatable(self.code.level, class) & !(finished | unread);
                    let aside =
                        each(free).next().map_or(Location::Spare(class, 0), Location::Register);
                    self.transfer(position, Transfer { from, to: aside, class }, finished | unread);
                    unread = unread & !as_set(from) | as_set(aside);
                    all[next].from = aside;
                    readers.insert(aside, 1);
                    ready.push(writers[&from]);
                    continue;
                };
                let transfer = all[index];
                self.transfer(position, transfer, finished | unread);
                is_done[index] = true;
                finished |= as_set(transfer.to);
                let left = readers.get_mut(&transfer.from).expect("every source is counted");
                *left -= 1;
                if *left == 0 {
                    unread &= !as_set(transfer.from);
                    ready.extend(writers.get(&transfer.from));
                }
            }
        }
    }

    /// Writes one transfer. Between two slots it goes through a register, which is restored if it
    /// is `busy`.
    fn transfer(&mut self, position: usize, transfer: Transfer, busy: RegisterSet) {
        let Transfer { from, to, class } = transfer;
        let mut push = |from, to| self.moves.push(Move { position, from, to, is_save: false });
        if as_set(from) | as_set(to) != 0 {
            return push(from, to);
        }
        let registers = allocatable(self.code.level, class);
        let free = each(registers & !busy).next();
        let through = Location::Register(free.unwrap_or(registers.trailing_zeros() as u8));
        if free.is_none() {
            push(through, Location::Spare(class, 1));
        }
        push(from, through);
        push(through, to);
        if free.is_none() {
            push(Location::Spare(class, 1), through);
        }
    }
}

fn as_set(location: Location) -> RegisterSet {
    if let Location::Register(register) = location { only(register) } else { 0 }
}
