//! Shuffles, votes, and the other instructions of a warp.

use super::Decoder;
use crate::error::Result;
use crate::ptx::tokens::ParsedOperand;
use crate::ptx::types::{FundamentalKind, FundamentalType};
use crate::ptx::warp::{ReduceOperator, ShuffleMode, VoteMode, WarpInstruction, WarpOperation};
use crate::ptx::{DecodedOp, RegisterIndex, check};

const SINK: ParsedOperand<'_> = ParsedOperand::SINK;

impl Decoder<'_, '_, '_> {
    /// Emits an instruction that writes a value and a predicate.
    fn meet(
        &mut self,
        operation: WarpOperation,
        [value, predicate]: [ParsedOperand<'_>; 2],
        sources: &[RegisterIndex],
        members: &ParsedOperand<'_>,
    ) -> Result<()> {
        self.required(&["sync"])?;
        self.needs(30, 60)?;
        let members = self.source(members, FundamentalType::U32)?;
        let instruction = WarpInstruction {
            operation,
            members,
            sources: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(members)),
            value: self.destination(&value, FundamentalType::B32)?.register,
            predicate: self.destination(&predicate, FundamentalType::PREDICATE)?.register,
        };
        self.body.globals.module.has_warp_instructions = true;
        self.emit(DecodedOp::Warp(instruction))
    }

    pub(super) fn warp_barrier(&mut self) -> Result<()> {
        self.flag("warp");
        let [members] = self.operands()?;
        self.meet(WarpOperation::Barrier, [SINK, SINK], &[], &members)
    }

    pub(super) fn shuffle(&mut self) -> Result<()> {
        let ty = self.ty("b32")?;
        let mode = match self.required(&["up", "down", "bfly", "idx"])? {
            "up" => ShuffleMode::Up,
            "down" => ShuffleMode::Down,
            "bfly" => ShuffleMode::Butterfly,
            _ => ShuffleMode::Index,
        };
        let [to, value, selector, bounds, members] = self.operands()?;
        let sources =
            [self.source(&value, ty)?, self.source(&selector, ty)?, self.source(&bounds, ty)?];
        self.meet(WarpOperation::Shuffle(mode), to.both_destinations(), &sources, &members)
    }

    pub(super) fn vote(&mut self) -> Result<()> {
        let mode = match self.required(&["all", "any", "uni", "ballot"])? {
            "all" => VoteMode::All,
            "any" => VoteMode::Any,
            "uni" => VoteMode::Uniform,
            _ => VoteMode::Ballot,
        };
        let is_ballot = mode == VoteMode::Ballot;
        self.ty(if is_ballot { "b32" } else { "pred" })?;
        let [to, condition, members] = self.operands()?;
        let condition = self.condition(&condition)?;
        let to = if is_ballot { [to, SINK] } else { [SINK, to] };
        self.meet(WarpOperation::Vote(mode), to, &[condition], &members)
    }

    pub(super) fn match_lanes(&mut self) -> Result<()> {
        self.needs(70, 60)?;
        let ty = self.ty("b32 b64")?;
        let [to, value, members] = self.operands()?;
        let sources = [self.source(&value, ty)?];
        let (operation, to) = match self.required(&["any", "all"])? {
            "any" => (WarpOperation::MatchAny { bits: ty.bits }, [to, SINK]),
            _ => (WarpOperation::MatchAll { bits: ty.bits }, to.both_destinations()),
        };
        self.meet(operation, to, &sources, &members)
    }

    pub(super) fn reduce(&mut self) -> Result<()> {
        self.needs(80, 70)?;
        let (operator, types) = match self.required(&["add", "min", "max", "and", "or", "xor"])? {
            "add" => (ReduceOperator::Add, "u32 s32"),
            "min" => (ReduceOperator::Min, "u32 s32"),
            "max" => (ReduceOperator::Max, "u32 s32"),
            "and" => (ReduceOperator::And, "b32"),
            "or" => (ReduceOperator::Or, "b32"),
            _ => (ReduceOperator::Xor, "b32"),
        };
        let ty = self.ty(types)?;
        let is_signed = ty.kind == FundamentalKind::Signed;
        let [to, value, members] = self.operands()?;
        let sources = [self.source(&value, ty)?];
        self.meet(WarpOperation::Reduce { operator, is_signed }, [to, SINK], &sources, &members)
    }

    pub(super) fn elect(&mut self) -> Result<()> {
        self.needs(90, 80)?;
        let [to, members] = self.operands()?;
        check!(matches!(to, ParsedOperand::Pair(_)), "expected a lane and a predicate");
        self.meet(WarpOperation::Elect, to.both_destinations(), &[], &members)
    }

    /// Lanes run apart, so each finds itself the only active one.
    pub(super) fn active_mask(&mut self) -> Result<()> {
        self.needs(30, 62)?;
        let ty = self.ty("b32")?;
        let [to] = self.operands()?;
        let own_lane = self.body.special("%lanemask_eq").expect("the register exists");
        self.assign(&to, ty, &[own_lane], |[mask, ..]| mask)
    }
}
