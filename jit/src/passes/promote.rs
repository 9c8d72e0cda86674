//! Promotes slots to SSA values.
//!
//! A slot is cut into *cells* at the edges of all its accesses. An access that spans several cells,
//! as in a union, is assembled from their bits. For each outer cell that a construct writes, it
//! gains a result, and a loop gains a parameter too.

use std::ops::Range;

use crate::analysis::slots::{AccessDirection, SlotByte, Slots};
use crate::ir::{
    Binary, Builder, Function, Inst, Label, Op, Region, Type, Value, ValueMap, Values,
};

/// Returns whether any slot was promoted. Copies of slots must have been through
/// [`super::split_copies`].
pub fn run(function: &mut Function) -> bool {
    let slots = Slots::of(function);
    if slots.none_is_promotable() {
        return false;
    }
    let cells = SlotCells::of(function, slots);
    if cells.has_mixed_accesses {
        access_whole_cells(function, &cells);
        return run(function);
    }
    let mut body = std::mem::take(&mut function.body);
    let written = Writes::of(&body, &cells, function.label_count());
    let current = vec![Value(0); cells.cells.len()];
    Promoter { function, cells: &cells, written: &written, current, map: ValueMap::default() }
        .region(&mut body);
    function.body = body;
    true
}

#[derive(Clone, Copy)]
struct SlotCell {
    offset: usize,
    ty: Type,
}

struct SlotCells {
    slots: Slots,
    /// All cells, sorted by slot and then by offset.
    cells: Vec<SlotCell>,
    /// For each slot, the range of its cells.
    of_slot: Vec<Range<usize>>,
    /// Whether some access does not match exactly one cell and its type.
    has_mixed_accesses: bool,
}

/// Returns the slot byte and the type of a load or store, if its slot is promotable.
fn access(function: &Function, slots: &Slots, inst: &Inst) -> Option<(SlotByte, Type)> {
    let scalar = match inst.op {
        Op::Load(_) => inst.result(),
        Op::Store(_) => inst.args[1],
        _ => return None,
    };
    Some((slots.byte_at(inst.args[0])?, function.ty(scalar)))
}

impl SlotCells {
    fn of(function: &Function, slots: Slots) -> Self {
        let mut accesses = Vec::new();
        function.body.walk(&mut |inst| {
            accesses.extend(
                access(function, &slots, inst)
                    .map(|(place, ty)| (place.slot, place.offset as usize, ty)),
            );
        });
        accesses.sort_unstable();
        accesses.dedup();
        let mut cells = Vec::with_capacity(accesses.len());
        let mut of_slot = vec![0..0; slots.sizes().count()];
        let mut has_mixed_accesses = false;
        for accesses in accesses.chunk_by(|a, b| a.0 == b.0) {
            let first = cells.len();
            if accesses.is_sorted_by(|a, b| a.1 + a.2.bytes() as usize <= b.1) {
                cells.extend(accesses.iter().map(|&(_, offset, ty)| SlotCell { offset, ty }));
            } else {
                has_mixed_accesses = true;
                cut_overlapping(&slots, accesses, &mut cells);
            }
            of_slot[accesses[0].0] = first..cells.len();
        }
        Self { slots, cells, of_slot, has_mixed_accesses }
    }

    /// Returns the index of the cell that starts at this byte.
    fn at(&self, place: SlotByte) -> usize {
        let range = self.of_slot[place.slot].clone();
        range.start + self.cells[range].partition_point(|cell| cell.offset < place.offset as usize)
    }
}

/// Cuts one slot into cells, given its sorted accesses, some of which overlap.
fn cut_overlapping(slots: &Slots, accesses: &[(usize, usize, Type)], cells: &mut Vec<SlotCell>) {
    let edges = accesses.iter().flat_map(|&(_, offset, ty)| [offset, offset + ty.bytes() as usize]);
    let mut edges: Vec<_> = edges.collect();
    edges.sort_unstable();
    edges.dedup();
    let mut started = 0;
    let mut covered = 0;
    for pair in edges.windows(2) {
        let mut offset = pair[0];
        let end = pair[1];
        let starting = &accesses[started..]
            [..accesses[started..].partition_point(|access| access.1 == offset)];
        started += starting.len();
        covered = starting
            .iter()
            .map(|access| offset + access.2.bytes() as usize)
            .fold(covered, usize::max);
        // The last match wins. Types sort with pointers last and floats before them, and those are
        // the best to keep.
        let fits = |&&(slot, _, ty): &&(usize, usize, Type)| {
            let is_only = |direction| {
                slots.is_only_pointer(SlotByte { slot, offset: offset as i64 }, direction, ty)
            };
            ty.bytes() as usize == end - offset
                && (!ty.is_ptr()
                    || is_only(AccessDirection::Read)
                    || is_only(AccessDirection::Write))
        };
        if let Some(&(.., ty)) = starting.iter().rfind(fits) {
            cells.push(SlotCell { offset, ty });
            continue;
        }
        while offset < end.min(covered) {
            let ty = Type::int_of_bytes(1 << (end - offset).ilog2()).expect("within one scalar");
            cells.push(SlotCell { offset, ty });
            offset += ty.bytes() as usize;
        }
    }
}

/// Rewrites every access as accesses of whole cells, each with the cell's type.
fn access_whole_cells(function: &mut Function, cells: &SlotCells) {
    // The rewrite adds pointers that `cells` does not know, so all accesses are looked up first.
    let mut accesses = Vec::new();
    function.body.walk(&mut |inst| accesses.push(access(function, &cells.slots, inst)));
    let mut accesses = accesses.into_iter();
    Builder::rewrite(function, &mut |builder, inst| {
        let (place, ty) = accesses.next().flatten()?;
        let start = place.offset as usize;
        let wide = ty.as_int();
        let parts = &cells.cells[cells.at(place)..cells.of_slot[place.slot].end];
        let parts =
            &parts[..parts.partition_point(|cell| cell.offset < start + ty.bytes() as usize)];
        if parts[0].ty == ty {
            return None;
        }
        let stored = inst.args.get(1).map(|&value| builder.reinterpret(value, wide));
        let mut loaded = builder.constant(wide, 0);
        for cell in parts {
            let pointer = builder.offset_imm(inst.args[0], (cell.offset - start) as i64);
            let shift = 8 * (cell.offset - start) as u64;
            if let Some(bits) = stored {
                let bits = builder.binary_imm(Binary::UShr, bits, shift);
                let bits = builder.resize(bits, cell.ty.as_int(), false);
                let value = builder.reinterpret(bits, cell.ty);
                builder.store(pointer, value);
            } else {
                let value = builder.load(pointer, cell.ty);
                let bits = builder.reinterpret(value, cell.ty.as_int());
                let bits = builder.resize(bits, wide, false);
                let bits = builder.binary_imm(Binary::Shl, bits, shift);
                loaded = builder.binary(Binary::Or, loaded, bits);
            }
        }
        Some(inst.results.iter().map(|_| builder.reinterpret(loaded, ty)).collect())
    });
}

/// Finds, for each construct, the cells from outside it that it writes.
struct Writes<'a> {
    cells: &'a SlotCells,
    written: Vec<Vec<usize>>,
    /// The open constructs, each with the time at which it began.
    open: Vec<(Label, u32)>,
    /// When each cell was last declared or written. Constructs that began before then already list
    /// it, or need not.
    touched: Vec<u32>,
    clock: u32,
}

impl<'a> Writes<'a> {
    fn of(body: &Region, cells: &'a SlotCells, labels: usize) -> Vec<Vec<usize>> {
        let touched = vec![0; cells.cells.len()];
        let mut writes =
            Self { cells, written: vec![Vec::new(); labels], open: Vec::new(), touched, clock: 0 };
        writes.region(body);
        writes.written
    }

    fn region(&mut self, region: &Region) {
        for inst in &region.insts {
            self.clock += 1;
            match inst.op {
                Op::Slot { .. } if let Some(place) = self.cells.slots.byte_at(inst.result()) => {
                    self.touched[self.cells.of_slot[place.slot].clone()].fill(self.clock);
                }
                Op::Store(_) if let Some(place) = self.cells.slots.byte_at(inst.args[0]) => {
                    let cell = self.cells.at(place);
                    let before = std::mem::replace(&mut self.touched[cell], self.clock);
                    for (label, _) in
                        self.open.iter().rev().take_while(|&&(_, began)| began > before)
                    {
                        self.written[label.index()].push(cell);
                    }
                }
                _ if let Some(label) = inst.op.label() => {
                    self.open.push((label, self.clock));
                    for region in &inst.regions {
                        self.region(region);
                    }
                    self.open.pop();
                }
                _ => {}
            }
        }
    }
}

struct Promoter<'a> {
    function: &'a mut Function,
    cells: &'a SlotCells,
    written: &'a [Vec<usize>],
    /// The current value of each cell.
    current: Vec<Value>,
    map: ValueMap,
}

impl Promoter<'_> {
    fn region(&mut self, region: &mut Region) {
        region.insts.retain_mut(|inst| self.keeps(inst));
    }

    /// Rewrites an instruction, and returns whether it stays.
    fn keeps(&mut self, inst: &mut Inst) -> bool {
        let cells = self.cells;
        // Only a pointer that was stored can be replaced, and its slot is not being promoted.
        self.map.apply(&mut inst.args);
        match inst.op {
            Op::Slot { .. } | Op::Offset
                if let Some(place) = cells.slots.byte_at(inst.result()) =>
            {
                if matches!(inst.op, Op::Slot { .. }) {
                    for cell in cells.of_slot[place.slot].clone() {
                        self.current[cell] = self.function.constant(cells.cells[cell].ty, 0);
                    }
                }
                return false;
            }
            Op::Load(_) if let Some(place) = cells.slots.byte_at(inst.args[0]) => {
                self.map.insert(inst.result(), self.current[cells.at(place)]);
                return false;
            }
            Op::Store(_) if let Some(place) = cells.slots.byte_at(inst.args[0]) => {
                self.current[cells.at(place)] = inst.args[1];
                return false;
            }
            Op::Break(label) | Op::Continue(label) => inst.args.extend(self.values(label)),
            _ if let Some(label) = inst.op.label() => self.construct(inst, label),
            _ => {}
        }
        true
    }

    fn construct(&mut self, inst: &mut Inst, label: Label) {
        let before = self.values(label);
        for region in &mut inst.regions {
            if matches!(inst.op, Op::Loop(_)) {
                inst.args.extend_from_slice(&before);
                self.redefine(label, &mut region.params);
            } else {
                for (&cell, &value) in self.written[label.index()].iter().zip(&before) {
                    self.current[cell] = value;
                }
            }
            self.region(region);
        }
        self.redefine(label, &mut inst.results);
    }

    fn values(&self, label: Label) -> Values {
        self.written[label.index()].iter().map(|&cell| self.current[cell]).collect()
    }

    /// Creates a new value for each cell that the construct writes, and appends it to
    /// `definitions`.
    fn redefine(&mut self, label: Label, definitions: &mut Values) {
        for &cell in &self.written[label.index()] {
            self.current[cell] = self.function.new_value(self.cells.cells[cell].ty);
            definitions.push(self.current[cell]);
        }
    }
}
