//! Measures how deeply lavapipe nests control flow. It silently ignores the conditions and loops
//! beyond its limit.
//!
//! Mesa inlines every call. Outside loops it has no jumps, so it nests all that follows a possible
//! jump in an `else`.

use crate::analysis::jumps::{JumpFacts, facts};
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Inst, Module, Op, Pos, Region};

/// The most levels of conditions, and of loops. Lavapipe's stacks have 80 entries, and it loses the
/// `else` of a condition in the last.
const MAX_LEVELS: usize = 79;

/// Refuses code that lavapipe would get wrong.
pub fn check_nesting(module: &Module) -> Result<(), Diagnostic> {
    // Callees come first.
    let mut callees = Vec::new();
    for function in &module.functions {
        let mut meter = DepthMeter {
            jumps: JumpEscapes::of(function),
            callees: &callees,
            deepest: NestingDepth::default(),
        };
        if let Err(pos) = meter.region(&function.body, NestingDepth::default(), false) {
            let message = format!(
                "control flow nests more than the {MAX_LEVELS} levels that lavapipe can follow"
            );
            return Err(Diagnostic::error(message).at(module.location(pos)).with_help(
                "the levels of called functions count too, and so does each early exit; `cpu` has \
                 no limit",
            ));
        }
        let deepest = meter.deepest;
        callees.push(deepest);
    }
    Ok(())
}

/// How the jumps of a function leave each of its constructs.
pub struct JumpEscapes {
    facts: Vec<JumpFacts>,
    /// By label, whether a jump leads from within the construct to somewhere other than its end.
    is_escaped: Vec<bool>,
}

impl JumpEscapes {
    pub fn of(function: &Function) -> Self {
        let mut jumps =
            Self { facts: facts(function), is_escaped: vec![false; function.label_count()] };
        jumps.note_escapes(&function.body, &mut vec![0; function.label_count()], 1);
        jumps
    }

    /// Returns the level of the outermost construct that a jump from the region names, or 0 for a
    /// return.
    fn note_escapes(&mut self, region: &Region, levels: &mut [usize], level: usize) -> usize {
        let mut outermost = usize::MAX;
        for inst in &region.insts {
            let target = match (&inst.op, inst.op.label()) {
                (_, Some(label)) => {
                    levels[label.index()] = level;
                    let targets = inst
                        .regions
                        .iter()
                        .map(|region| self.note_escapes(region, levels, level + 1));
                    let target = targets.min().unwrap_or(level);
                    self.is_escaped[label.index()] = target < level;
                    target
                }
                (Op::Break(label) | Op::Continue(label), _) => levels[label.index()],
                (Op::Return, _) => 0,
                _ => continue,
            };
            outermost = outermost.min(target);
        }
        outermost
    }

    pub fn may_escape(&self, inst: &Inst) -> bool {
        inst.op.label().is_some_and(|label| self.is_escaped[label.index()])
    }

    /// Returns whether `inst` is an `if` that SPIR-V and WGSL write without a breakable wrapper.
    pub fn is_simple_if(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::If(label) if !self.facts[label.index()].is_broken_from_within)
    }
}

#[derive(Clone, Copy, Default)]
struct NestingDepth {
    conditions: usize,
    loops: usize,
}

struct DepthMeter<'a> {
    jumps: JumpEscapes,
    callees: &'a [NestingDepth],
    deepest: NestingDepth,
}

impl DepthMeter<'_> {
    /// Measures a region. `is_in_loop` says whether a loop is the first construct that a jump
    /// leaves. The error is the first position that is too deep.
    fn region(
        &mut self,
        region: &Region,
        mut depth: NestingDepth,
        is_in_loop: bool,
    ) -> Result<(), Pos> {
        for inst in &region.insts {
            let own = match inst.op {
                Op::Call(callee) => self.callees[callee.index()],
                Op::If(_) if self.jumps.is_simple_if(inst) => {
                    NestingDepth { conditions: 1, loops: 0 }
                }
                // Mesa turns whatever can be broken from into a loop.
                Op::If(_) | Op::Switch { .. } => NestingDepth { conditions: 1, loops: 1 },
                Op::Loop(_) | Op::Block(_) => NestingDepth { conditions: 0, loops: 1 },
                _ => continue,
            };
            let inner = NestingDepth {
                conditions: depth.conditions + own.conditions,
                loops: depth.loops + own.loops,
            };
            if inner.conditions.max(inner.loops) > MAX_LEVELS {
                return Err(inst.pos);
            }
            self.deepest.conditions = self.deepest.conditions.max(inner.conditions);
            self.deepest.loops = self.deepest.loops.max(inner.loops);
            let stays_in_loop =
                matches!(inst.op, Op::Loop(_)) || (is_in_loop && self.jumps.is_simple_if(inst));
            inst.regions.iter().try_for_each(|region| self.region(region, inner, stays_in_loop))?;
            if !is_in_loop && self.jumps.may_escape(inst) {
                depth.conditions += 1;
            }
        }
        Ok(())
    }
}
