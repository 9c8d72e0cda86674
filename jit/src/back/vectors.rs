//! Finds adjacent loads and stores that can be merged into one aligned vector access.
//!
//! Loads move up to the first of them, and stores down to the last. Neither moves past a
//! conflicting access to what may be the same bytes.

use crate::analysis::definitions::Definitions;
use crate::ir::{Effect, Function, Inst, Op, Region, Space, Value};

const VECTOR_BYTES: u32 = 16;

/// Bounds the search for overlapping stores.
const MAX_PENDING_STORES: usize = 64;

/// What a back end writes for one instruction.
#[derive(Clone)]
pub enum MergedAccess<'a> {
    /// The instruction itself.
    Alone,
    /// Nothing, since the instruction is part of a vector access elsewhere.
    Merged,
    /// One vector access for these instructions, lowest address first.
    Vector(Vec<&'a Inst>),
}

#[derive(Clone, Copy)]
pub struct VectorCandidate {
    /// The index of the instruction in its region.
    pub index: usize,
    pub space: Space,
    base: Value,
    offset: i64,
    pub bytes: u32,
    align: u32,
    /// Whether the value is a 16-bit float, which has another kind of register than an i16.
    is_narrow_float: bool,
}

impl VectorCandidate {
    fn end(&self) -> i64 {
        self.offset + i64::from(self.bytes)
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        (self.base, self.bytes, self.end()) == (next.base, next.bytes, next.offset)
            && self.is_narrow_float == next.is_narrow_float
    }

    fn is_disjoint_from(&self, other: &Self) -> bool {
        self.space != other.space
            || self.base == other.base && (self.end() <= other.offset || other.end() <= self.offset)
    }
}

/// Returns what to write for each instruction of the region. Only accesses to the given spaces are
/// merged.
pub fn merge_accesses<'a>(
    function: &Function,
    definitions: &Definitions,
    region: &'a Region,
    spaces: &[Space],
) -> Vec<MergedAccess<'a>> {
    let fits = |first: &VectorCandidate, count: u32| {
        spaces.contains(&first.space)
            && count <= if first.is_narrow_float { 8 } else { 4 }
            && count * first.bytes <= first.align.min(VECTOR_BYTES)
    };
    merge_accesses_where(function, definitions, region, &fits)
}

/// Says whether this many accesses may be merged, starting with the given one.
pub type VectorFits<'a> = &'a dyn Fn(&VectorCandidate, u32) -> bool;

pub fn merge_accesses_where<'a>(
    function: &Function,
    definitions: &Definitions,
    region: &'a Region,
    fits: VectorFits<'_>,
) -> Vec<MergedAccess<'a>> {
    let mut steps = vec![MergedAccess::Alone; region.insts.len()];
    let mut loads = Vec::new();
    let mut stores = Vec::<VectorCandidate>::new();
    for (index, inst) in region.insts.iter().enumerate() {
        let candidate = |value: Value, align| {
            let (base, offset) = definitions.base_and_offset(function, inst.args[0]);
            VectorCandidate {
                index,
                space: function.ty(base).space().expect("an access has a pointer"),
                base,
                offset: offset.into(),
                bytes: function.ty(value).bytes(),
                align,
                is_narrow_float: function.ty(value).is_narrow_float(),
            }
        };
        let mut flush = |pending: &mut Vec<VectorCandidate>, space: Option<Space>| {
            let flushed =
                pending.extract_if(.., |other| space.is_none_or(|space| space == other.space));
            merge(flushed.collect(), region, fits, &mut steps);
        };
        match inst.op {
            Op::Load(access) if !access.volatile => {
                let load = candidate(inst.result(), access.align);
                flush(&mut stores, Some(load.space));
                loads.push(load);
            }
            Op::Store(access) if !access.volatile => {
                let store = candidate(inst.args[1], access.align);
                flush(&mut loads, Some(store.space));
                if stores.len() >= MAX_PENDING_STORES {
                    flush(&mut stores, None);
                } else if !stores.iter().all(|other| other.is_disjoint_from(&store)) {
                    flush(&mut stores, Some(store.space));
                }
                stores.push(store);
            }
            _ if matches!(inst.op.effect(), Effect::Pure | Effect::Removable) => {}
            _ => {
                flush(&mut loads, None);
                flush(&mut stores, None);
            }
        }
    }
    steps
}

/// Merges runs among the candidates, which are all loads or all stores, and may be reordered
/// freely.
fn merge<'a>(
    mut candidates: Vec<VectorCandidate>,
    region: &'a Region,
    fits: VectorFits<'_>,
    steps: &mut [MergedAccess<'a>],
) {
    candidates.sort_by_key(|candidate| (candidate.base, candidate.bytes, candidate.offset));
    let mut rest = &candidates[..];
    while let Some(first) = rest.first() {
        let is_run = |&count: &usize| {
            fits(first, count as u32)
                && rest
                    .get(..count)
                    .is_some_and(|run| run.windows(2).all(|pair| pair[0].is_followed_by(&pair[1])))
        };
        let (run, after) = rest.split_at([16, 8, 4, 2].into_iter().find(is_run).unwrap_or(1));
        rest = after;
        if run.len() > 1 {
            let indices = run.iter().map(|member| member.index);
            for index in indices.clone() {
                steps[index] = MergedAccess::Merged;
            }
            let is_load = matches!(region.insts[first.index].op, Op::Load(_));
            let place =
                indices.clone().fold(first.index, if is_load { usize::min } else { usize::max });
            steps[place] =
                MergedAccess::Vector(indices.map(|index| &region.insts[index]).collect());
        }
    }
}
