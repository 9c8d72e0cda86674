//! The instruction set `OpenCL.std`, whose instructions are OpenCL C's built-in functions.

use ::spirv::{Op, OpenclStd100Op as Extended};

use super::FunctionTranslator;
use super::conversions::rounding_suffix;
use super::library::LibraryArgument;
use super::library::Signedness::{Signed, Unsigned};
use crate::builtins::BuiltinType;
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::constants::ConstantValue;
use crate::front::spirv::{Result, require};
use crate::ir::{self, Conversion, Space, Type, Value, Values};
use crate::print::{StringConversion, StringPrecision, string_conversions};

/// The most bytes of a format that are searched for `%s`.
const MAX_FORMAT_BYTES: usize = 1 << 16;

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn opencl_std(&mut self, inst: Instruction<'a>) -> Result<()> {
        let op = inst.enumerant(1, Extended::from_u32)?;
        let inst = inst.skip(2);
        match op {
            Extended::printf => self.printf(inst),
            Extended::fclamp => self.define_by_call(inst, "clamp", Signed),
            Extended::fmin_common => self.define_by_call(inst, "fmin", Signed),
            Extended::fmax_common => self.define_by_call(inst, "fmax", Signed),
            Extended::nan => self.define_by_call(inst, "nan", Unsigned),
            // The high part's sign does not change the bits.
            Extended::s_upsample => self.define_by_call(inst, "upsample", Unsigned),
            Extended::vloadn => self.vector_load(inst, "vload"),
            Extended::vload_half | Extended::vload_halfn => self.vector_load(inst, "vload_half"),
            Extended::vloada_halfn => self.vector_load(inst, "vloada_half"),
            Extended::vstoren => self.vector_store(inst, "vstore"),
            Extended::vstore_half
            | Extended::vstore_half_r
            | Extended::vstore_halfn
            | Extended::vstore_halfn_r => self.vector_store(inst, "vstore_half"),
            Extended::vstorea_halfn | Extended::vstorea_halfn_r => {
                self.vector_store(inst, "vstorea_half")
            }
            _ => {
                let name = format!("{op:?}");
                match name.split_at_checked(2) {
                    Some(("u_", name)) => self.define_by_call(inst, name, Unsigned),
                    Some(("s_", name)) => self.define_by_call(inst, name, Signed),
                    _ => self.define_by_call(inst, &name, Signed),
                }
            }
        }
    }

    fn vector_load(&mut self, inst: Instruction<'a>, stem: &str) -> Result<()> {
        let name = with_lane_count(stem, self.shared.ty(inst.ty)?.lanes.len());
        let args = self.arguments(inst, 0..2, Unsigned)?;
        let results = self.call_library(&name, &args)?;
        self.define(inst, results)
    }

    fn vector_store(&mut self, inst: Instruction<'a>, stem: &str) -> Result<()> {
        let args = self.arguments(inst, 0..3, Unsigned)?;
        let rounding = inst.word(3).map_or(Ok(""), rounding_suffix)?;
        let name = with_lane_count(stem, args[0].values.len()) + rounding;
        self.call_library(&name, &args).map(drop)
    }

    fn printf(&mut self, inst: Instruction<'a>) -> Result<()> {
        let format = self.scalar(inst, 0)?;
        let is_constant = self.builder.ty(format) == Type::Ptr(Space::Constant);
        require!(is_constant, "the format of `printf` must be a string in constant memory");
        let mut values = Values::new();
        for index in 1..inst.words.len() {
            values.extend(self.lanes(inst, index)?);
        }
        let text = self.constant_string(inst)?;
        for string in string_conversions(&text, values.len()) {
            values[string.value] = self.send_string(&values, &string)?;
        }
        let mut args = Values::from_slice(&[format]);
        args.extend(values.into_iter().map(|value| self.printable(value)));
        let status = self.builder.value(ir::Op::Print, &args, Type::I32);
        self.define_converted(inst, Values::from_slice(&[status]))
    }

    /// Returns the text of the format, or none if the module does not show which it is.
    fn constant_string(&mut self, inst: Instruction<'a>) -> Result<Vec<u8>> {
        let variable = self.origin(inst.id_at(0)?)?;
        let mut text = Vec::new();
        if variable.op == Op::Variable
            && let Ok(initial) = variable.id_at(1)
            && let ConstantValue::Members(bytes) = self.shared.constant(initial)?.value
        {
            for byte in bytes.iter().take(MAX_FORMAT_BYTES) {
                match byte {
                    ConstantValue::Lanes(lanes)
                        if let [lane] = lanes[..]
                            && lane.bits != 0 =>
                    {
                        text.push(lane.bits as u8);
                    }
                    _ => break,
                }
            }
        }
        self.shared.spend(text.len() as u64 / 16)?;
        Ok(text)
    }

    /// Sends a string that the host cannot look up, and returns the value that stands for it.
    fn send_string(&mut self, values: &[Value], string: &StringConversion) -> Result<Value> {
        let pointer = values[string.value];
        let Some(space) = self.builder.ty(pointer).space().filter(|&it| it != Space::Constant)
        else {
            return Ok(pointer);
        };
        let limit = match (string.precision, values[..string.value].last()) {
            (StringPrecision::Fixed(bytes), _) => self.builder.constant(Type::I64, bytes as u64),
            (StringPrecision::PreviousValue, Some(&previous)) => previous,
            _ => self.builder.constant(Type::I64, u64::MAX),
        };
        let ty = BuiltinType::Pointer { space, to: None, is_const: true };
        let pointer = LibraryArgument { values: Values::from_slice(&[pointer]), ty };
        let args = [pointer, self.numbers(&[limit], Signed)?];
        Ok(self.call_library("printf.string", &args)?[0])
    }

    /// Converts a value to a type that the IR prints.
    fn printable(&mut self, value: Value) -> Value {
        match self.builder.ty(value) {
            Type::Ptr(Space::Constant) | Type::F32 | Type::F64 => value,
            Type::Ptr(_) => self.builder.convert(Conversion::PtrToInt, value, Type::I64),
            Type::F16 => self.builder.convert(Conversion::FloatResize, value, Type::F32),
            _ => self.builder.resize(value, Type::I64, true),
        }
    }
}

fn with_lane_count(stem: &str, lanes: usize) -> String {
    if lanes == 1 { stem.into() } else { format!("{stem}{lanes}") }
}
