//! Conversions of numbers and of pointers.

use ::spirv::{Decoration, FPRoundingMode, MemorySemantics, Op};

use super::FunctionTranslator;
use super::library::Signedness::{self, Signed, Unsigned};
use super::library::c_scalar;
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::{Result, fail, require};
use crate::ir::{Binary, Compare, Conversion, Space, Type, Unary, Value, Values};

/// Returns the suffix that OpenCL C's functions have for a rounding mode.
pub fn rounding_suffix(mode: u32) -> Result<&'static str> {
    Ok(match FPRoundingMode::from_u32(mode) {
        Some(FPRoundingMode::RTE) => "_rte",
        Some(FPRoundingMode::RTZ) => "_rtz",
        Some(FPRoundingMode::RTP) => "_rtp",
        Some(FPRoundingMode::RTN) => "_rtn",
        None => return fail(format!("the rounding mode {mode} is not known")),
    })
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_conversion(&mut self, inst: Instruction<'a>) -> Result<bool> {
        match inst.op {
            Op::SConvert | Op::FConvert | Op::ConvertFToS | Op::ConvertSToF => {
                self.convert_numbers(inst, Signed, Signed)
            }
            Op::UConvert | Op::ConvertFToU | Op::ConvertUToF => {
                self.convert_numbers(inst, Unsigned, Unsigned)
            }
            Op::SatConvertSToU => self.convert_numbers(inst, Signed, Unsigned),
            Op::SatConvertUToS => self.convert_numbers(inst, Unsigned, Signed),
            Op::QuantizeToF16 => self.lanewise(inst, |this, [a]| this.quantise(a)),
            Op::Bitcast => {
                let ty = self.shared.ty(inst.ty)?;
                let mut lanes = self.lanes(inst, 0)?;
                if !ty.scalar()?.is_ptr()
                    && let Some(bits) = self.kept_bits(inst.id_at(0)?)
                {
                    lanes[0] = bits;
                }
                let results = self.regroup_bits(&lanes, ty.scalar()?, ty.lanes.len())?;
                self.define(inst, results)
            }
            Op::ConvertPtrToU if let Some(bits) = self.kept_bits(inst.id_at(0)?) => {
                self.define_converted(inst, Values::from_slice(&[bits]))
            }
            Op::ConvertPtrToU => self.convert_lanes(inst, |this, pointer, ty| {
                let address = this.builder.convert(Conversion::PtrToInt, pointer, Type::I64);
                this.builder.resize(address, ty, false)
            }),
            Op::ConvertUToPtr => self.convert_lanes(inst, |this, address, ty| {
                let address = this.builder.resize(address, Type::I64, false);
                if ty.is_ptr() {
                    return this.builder.convert(Conversion::IntToPtr, address, ty);
                }
                // The result is an event. clang's null event has all bits set, and the IR's none.
                let is_null = this.builder.compare_imm(Compare::Eq, address, u64::MAX);
                let null = this.builder.constant(Type::I64, 0);
                this.builder.select(is_null, null, address)
            }),
            Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::GenericCastToPtrExplicit
            | Op::PtrCastToCrossWorkgroupINTEL
            | Op::CrossWorkgroupCastToPtrINTEL => self.convert_lanes(inst, |this, pointer, ty| {
                this.builder.convert(Conversion::Space, pointer, ty)
            }),
            Op::GenericPtrMemSemantics => self.convert_lanes(inst, |this, pointer, ty| {
                let builder = &mut this.builder;
                let local = builder.convert(Conversion::Space, pointer, Type::Ptr(Space::Local));
                let is_local = builder.compare_imm(Compare::Ne, local, 0);
                let [if_local, if_not] =
                    [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY]
                        .map(|flag| builder.constant(ty, flag.bits().into()));
                builder.select(is_local, if_local, if_not)
            }),
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    /// Defines the result by applying `convert` to each lane and the result's scalar type.
    fn convert_lanes(
        &mut self,
        inst: Instruction<'a>,
        convert: fn(&mut Self, Value, Type) -> Value,
    ) -> Result<()> {
        let ty = self.result_scalar(inst)?;
        self.lanewise(inst, |this, [lane]| Ok(convert(this, lane, ty)))
    }

    fn convert_numbers(
        &mut self,
        inst: Instruction<'a>,
        from: Signedness,
        to: Signedness,
    ) -> Result<()> {
        let index = self.shared.index;
        let target = c_scalar(self.result_scalar(inst)?, to)?;
        let saturates = from != to || index.has(inst.id, Decoration::SaturatedConversion);
        let rounding = index.literal((inst.id, None), Decoration::FPRoundingMode);
        if !saturates && rounding.is_none() {
            return self.lanewise(inst, |this, [lane]| {
                let source = c_scalar(this.builder.ty(lane), from)?;
                let conversion = source.conversion(target).expect("neither type is bool");
                Ok(this.builder.convert(conversion, lane, target.ty()))
            });
        }
        let saturation = if saturates { "_sat" } else { "" };
        let rounding = rounding.map_or(Ok(""), rounding_suffix)?;
        let name = format!("convert_{}{saturation}{rounding}", target.name());
        self.lanewise(inst, |this, [lane]| this.call_scalar(&name, from, &[lane]))
    }

    /// Rounds a float to a half and back. What would be subnormal as a half becomes zero.
    fn quantise(&mut self, value: Value) -> Result<Value> {
        let least = self.float_like(value, 2f64.powi(-14))?;
        let zero = self.float_like(value, 0.0)?;
        let zero = self.call_scalar("copysign", Signed, &[zero, value])?;
        let builder = &mut self.builder;
        let half = builder.convert(Conversion::FloatResize, value, Type::F16);
        let rounded = builder.convert(Conversion::FloatResize, half, builder.ty(value));
        let magnitude = builder.unary(Unary::FAbs, rounded);
        let is_subnormal = builder.compare(Compare::FLt, magnitude, least);
        Ok(builder.select(is_subnormal, zero, rounded))
    }

    /// Returns the bits of `lanes` as `count` lanes of the type `to`. The first holds the lowest.
    pub(super) fn regroup_bits(
        &mut self,
        lanes: &[Value],
        to: Type,
        count: usize,
    ) -> Result<Values> {
        let builder = &mut self.builder;
        let from = builder.ty(lanes[0]);
        let is_uniform = lanes.iter().all(|&lane| builder.ty(lane) == from);
        let is_same_size = from.bits() as usize * lanes.len() == to.bits() as usize * count;
        let has_bits = from != Type::Bool && to != Type::Bool;
        require!(is_uniform && is_same_size && has_bits, "the two types differ in their size");
        if lanes.len() == count {
            return Ok(lanes.iter().map(|&lane| builder.reinterpret(lane, to)).collect());
        }
        let bits: Values =
            lanes.iter().map(|&lane| builder.reinterpret(lane, from.as_int())).collect();
        let mut results = Values::new();
        for first_bit in (0..count).map(|lane| lane * to.bits() as usize) {
            let sources = &bits[first_bit / from.bits() as usize..];
            let skipped = first_bit as u64 % u64::from(from.bits());
            let lowest = builder.binary_imm(Binary::UShr, sources[0], skipped);
            let mut joined = builder.resize(lowest, to.as_int(), false);
            for index in 1..to.bits() / from.bits() {
                let part = builder.resize(sources[index as usize], to.as_int(), false);
                let part = builder.binary_imm(Binary::Shl, part, (index * from.bits()).into());
                joined = builder.binary(Binary::Or, joined, part);
            }
            results.push(builder.reinterpret(joined, to));
        }
        Ok(results)
    }
}
