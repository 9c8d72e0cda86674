//! Chooses the emitter that makes the code, and its number of lanes.

use std::collections::BTreeSet;

use petrary_target::target::CpuTarget;

use super::cranelift;
use super::image::TextSection;
use super::lane::LaneFunction;
use super::width::{LaneDemand, VectorProfile, suits_most_lanes};
use super::x86::{self, SimdLevel};
use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Op};

/// One way of turning the lane IR into machine code.
pub struct EmitterInfo {
    name: &'static str,
    vectors: VectorProfile,
    /// The numbers of lanes that it can run, in rising order. Sub-groups may also need 32.
    widths: &'static [u32],
    /// Whether an access to a row costs no more with a mask.
    pub has_masks: bool,
    /// Whether it has instructions for the quick inverse square roots.
    pub has_inverse_sqrt: bool,
    /// Whether it converts to and from half precision itself.
    pub converts_halves: bool,
    /// Whether it has [`super::lane::LaneOp::LoadChunks`].
    pub loads_chunks: bool,
    /// Whether one work-item may use the lanes, of which there may then be as few as four.
    pub has_item_vectors: bool,
    /// Returns why the target cannot run this emitter's code, if it cannot.
    unsupported_reason: fn(&CpuTarget) -> Option<String>,
    /// Writes the code of the functions, for a number of lanes. Callees come before their callers.
    pub emit: fn(&[LaneFunction], u32, &CpuTarget) -> Result<TextSection, Diagnostic>,
}

/// All emitters, best first.
static EMITTERS: [EmitterInfo; 3] = [
    EmitterInfo {
        name: "avx512",
        vectors: VectorProfile { lanes: 16, limits: [(0, 0), (2000, 13)] },
        widths: &[16, 32],
        has_masks: true,
        has_inverse_sqrt: true,
        converts_halves: true,
        loads_chunks: true,
        has_item_vectors: true,
        unsupported_reason: |target| x86::unsupported_reason(SimdLevel::Avx512, target),
        emit: |functions, lanes, _| x86::emit(SimdLevel::Avx512, functions, lanes),
    },
    EmitterInfo {
        name: "avx2",
        vectors: VectorProfile { lanes: 8, limits: [(120, 3), (2000, 7)] },
        widths: &[8, 16, 32],
        has_masks: false,
        has_inverse_sqrt: false,
        converts_halves: true,
        loads_chunks: true,
        has_item_vectors: true,
        unsupported_reason: |target| x86::unsupported_reason(SimdLevel::Avx2, target),
        emit: |functions, lanes, _| x86::emit(SimdLevel::Avx2, functions, lanes),
    },
    EmitterInfo {
        name: "portable",
        vectors: VectorProfile { lanes: 4, limits: [(120, 3), (2000, 11)] },
        widths: &[1, 4, 8, 16],
        has_masks: false,
        has_inverse_sqrt: false,
        converts_halves: false,
        loads_chunks: false,
        has_item_vectors: false,
        unsupported_reason: |_| None,
        emit: cranelift::emit,
    },
];

/// Returns the name of each emitter that the target can run, with each of its widths.
pub fn emitter_widths(target: &CpuTarget) -> Vec<(&'static str, u32)> {
    let usable = EMITTERS.iter().filter(|emitter| (emitter.unsupported_reason)(target).is_none());
    usable.flat_map(|emitter| emitter.widths.iter().map(|&lanes| (emitter.name, lanes))).collect()
}

/// Returns the emitters that suit the name and the width which the target forces, or why there is
/// none.
pub fn allowed(target: &CpuTarget) -> Result<Vec<&'static EmitterInfo>, String> {
    let mut allowed: Vec<&EmitterInfo> = EMITTERS.iter().collect();
    if let Some(name) = &target.emitter {
        allowed.retain(|emitter| emitter.name == name);
        let [emitter] = allowed[..] else {
            let names = EMITTERS.each_ref().map(|emitter| emitter.name).join("`, `");
            return Err(format!("the emitter is one of `{names}`, not `{name}`"));
        };
        if let Some(obstacle) = (emitter.unsupported_reason)(target) {
            return Err(format!("the emitter `{name}` cannot be used: {obstacle}"));
        }
    }
    allowed.retain(|emitter| (emitter.unsupported_reason)(target).is_none());
    let Some(lanes) = target.lanes else { return Ok(allowed) };
    let widths: BTreeSet<u32> =
        allowed.iter().flat_map(|emitter| emitter.widths).copied().collect();
    allowed.retain(|emitter| emitter.widths.contains(&lanes));
    if allowed.is_empty() {
        let who = target
            .emitter
            .as_ref()
            .map_or("this processor".into(), |name| format!("the emitter `{name}`"));
        return Err(format!(
            "{who} runs one of {:?} lanes side by side, not {lanes}",
            Vec::from_iter(widths)
        ));
    }
    Ok(allowed)
}

/// Returns the size in bytes of the best emitter's vectors, and the most lanes that it may run.
pub fn widest(target: &CpuTarget) -> Result<(u32, u32), String> {
    let best = allowed(target)?[0];
    Ok((4 * best.vectors.lanes, target.lanes.unwrap_or(best.widths[best.widths.len() - 1])))
}

/// Returns the best emitter for a sub-group of this size. The portable one is slower than one that
/// runs two sub-groups of 4 side by side.
pub fn for_sub_groups(size: u32, target: &CpuTarget) -> Result<&'static EmitterInfo, Diagnostic> {
    let allowed = allowed(target).map_err(Diagnostic::error)?;
    let fitting = allowed.iter().find(|emitter| emitter.widths[0] <= size.max(8));
    Ok(fitting.or(allowed.last()).expect("some emitter is allowed"))
}

/// Returns the number of lanes for a module with collective operations, whose sub-groups have at
/// most this size.
pub fn lanes_for_sub_groups(
    module: &Module,
    size: u32,
    target: &CpuTarget,
) -> Result<u32, Diagnostic> {
    const LANES: std::ops::RangeInclusive<u32> = 4..=32;
    let (_, most) = widest(target).map_err(Diagnostic::error)?;
    let size = if suits_most_lanes(module, most) { size.max(most) } else { size };
    let fewest = target.lanes.unwrap_or(for_sub_groups(size, target)?.widths[0]);
    Ok(size.max(fewest).clamp(*LANES.start(), *LANES.end()))
}

/// The emitters that a module without sub-groups may have, best first.
pub struct Choices {
    emitters: Vec<&'static EmitterInfo>,
    forced_lanes: Option<u32>,
}

impl Choices {
    pub fn new(module: &Module, target: &CpuTarget) -> Result<Self, Diagnostic> {
        let mut emitters = allowed(target).map_err(Diagnostic::error)?;
        // All forms must give the same bits, and the emitters differ in this instruction.
        let mut is_approximate = |inst: &crate::ir::Inst| matches!(inst.op, Op::Quick(_));
        if emitters[0].has_inverse_sqrt
            && module.functions.iter().any(|it| it.body.any(&mut is_approximate))
        {
            emitters.truncate(1);
        }
        // The portable emitter is slower than the others even where it would leave no lane idle.
        if emitters.len() > 1 {
            emitters.pop();
        }
        Ok(Self { emitters, forced_lanes: target.lanes })
    }

    fn last(&self) -> &'static EmitterInfo {
        self.emitters[self.emitters.len() - 1]
    }

    /// Returns the best emitter whose lanes the kernels can fill, and the number of lanes. If they
    /// are too narrow for all, the last emitter is taken.
    pub fn for_demand(&self, demand: &LaneDemand, is_narrow: bool) -> (&'static EmitterInfo, u32) {
        let lanes = |emitter: &EmitterInfo| {
            let most = if is_narrow { self.last().vectors.lanes } else { u32::MAX };
            self.forced_lanes.unwrap_or_else(|| demand.lanes(emitter.vectors).min(most))
        };
        let fitting = self.emitters.iter().find(|emitter| lanes(emitter) >= emitter.widths[0]);
        let emitter = fitting.copied().unwrap_or(self.last());
        (emitter, lanes(emitter).max(emitter.widths[0]))
    }

    /// Returns the emitter for one work-item at a time, which uses this many lanes.
    pub fn for_one_item(&self, lanes: u32) -> &'static EmitterInfo {
        let fitting = self.emitters.iter().find(|emitter| lanes >= emitter.vectors.lanes);
        fitting.copied().unwrap_or(self.last())
    }

    /// Returns the numbers of lanes that a work-item's own vectors may have.
    pub fn pack_widths(&self) -> &'static [u32] {
        match [self.last(), self.emitters[0]].map(|emitter| emitter.vectors.lanes) {
            [16, _] => &[16],
            [_, 16] => &[4, 8, 16],
            _ => &[4, 8],
        }
    }
}
