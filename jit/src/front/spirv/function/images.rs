//! The images and samplers of OpenCL's flavour.

use ::spirv::{ImageOperands, Op};
use petrary_target::image::{ChannelOrder, ChannelType, ImageType};

use super::FunctionTranslator;
use super::library::LibraryArgument;
use super::library::Signedness::{self, Signed, Unsigned};
use crate::builtins::{BuiltinType, image};
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::types::SpirvTypeKind;
use crate::front::spirv::{Result, fail, require};
use crate::ir::{Binary, Compare, Type, Value, Values};

/// An image operand, with its sampler if it has one.
struct ImageOperand {
    ty: ImageType,
    image: LibraryArgument,
    sampler: Option<Value>,
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_image(&mut self, inst: Instruction<'a>) -> Result<bool> {
        match inst.op {
            Op::SampledImage => {
                let mut values = self.image(inst)?.image.values;
                values.push(self.scalar(inst, 1)?);
                self.define(inst, values)
            }
            Op::Image => {
                let values = self.image(inst)?.image.values;
                self.define(inst, values)
            }
            Op::ImageRead | Op::ImageFetch | Op::ImageSampleExplicitLod => self.read_image(inst),
            Op::ImageWrite => self.write_image(inst),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.image_size(inst),
            Op::ImageQueryOrder => {
                self.image_format(inst, "get_image_channel_order", ChannelOrder::R as u64)
            }
            Op::ImageQueryFormat => {
                self.image_format(inst, "get_image_channel_data_type", ChannelType::Snorm8 as u64)
            }
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn image(&mut self, inst: Instruction<'a>) -> Result<ImageOperand> {
        let operand = self.operand(inst, 0)?;
        let (SpirvTypeKind::Image(ty) | SpirvTypeKind::SampledImage(ty)) = operand.ty.kind else {
            return fail("its first operand is not an image");
        };
        let (values, rest) = operand.values.split_at(image::VALUE_TYPES.len());
        let image =
            LibraryArgument { values: Values::from_slice(values), ty: BuiltinType::Image(ty) };
        Ok(ImageOperand { ty, image, sampler: rest.first().copied() })
    }

    /// Returns the image, any sampler and the coordinates, as OpenCL C's functions take them.
    fn pixel_arguments(&mut self, inst: Instruction<'a>) -> Result<Vec<LibraryArgument>> {
        let ImageOperand { ty, image, sampler } = self.image(inst)?;
        let mut args = vec![image];
        if let Some(sampler) = sampler {
            args.push(self.numbers(&[sampler], Unsigned)?);
        }
        let mut at = self.lanes(inst, 1)?;
        let dimensions = ty.kind.dimensions();
        require!(at.len() >= dimensions, "the image needs {dimensions} coordinates");
        at.resize(dimensions.next_power_of_two(), at[0]);
        args.push(self.numbers(&at, Signed)?);
        Ok(args)
    }

    /// Reads the image operands from `first` on, and returns the sign that they give the channels.
    fn given_sign(&mut self, inst: Instruction<'a>, first: usize) -> Result<Option<Signedness>> {
        let mask = ImageOperands::from_bits_retain(inst.word(first).unwrap_or(0));
        let signs = ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND;
        let rest = mask - signs - ImageOperands::LOD - ImageOperands::NONTEMPORAL;
        require!(rest.is_empty(), "such image operands are not supported");
        if mask.contains(ImageOperands::LOD) {
            let level = self.scalar(inst, first + 1)?;
            require!(self.builder.function.as_constant(level) == Some(0), "images have no mipmaps");
        }
        let sign = if mask.contains(ImageOperands::SIGN_EXTEND) { Signed } else { Unsigned };
        Ok(mask.intersects(signs).then_some(sign))
    }

    /// Writes `access` with the last letters of the function for colours of the type `ty`. If
    /// integers have no given sign, the image's format decides while the kernel runs.
    fn with_colour_type(
        &mut self,
        image: &LibraryArgument,
        ty: Type,
        sign: Option<Signedness>,
        access: impl Fn(&mut Self, &str, Signedness) -> Result<Values>,
    ) -> Result<Values> {
        match (ty, sign) {
            (Type::F32, _) => return access(self, "f", Signed),
            (Type::F16, _) => return access(self, "h", Signed),
            (Type::I32, Some(Signed)) => return access(self, "i", Signed),
            (Type::I32, Some(Unsigned)) => return access(self, "ui", Unsigned),
            (Type::I32, None) => {}
            _ => return fail(format!("a colour cannot be of `{ty}`")),
        }
        let code =
            self.call_library("get_image_channel_data_type", std::slice::from_ref(image))?[0];
        let is_signed = self.builder.compare_imm(Compare::ULe, code, ChannelType::I32 as u64);
        self.builder.begin_if(is_signed);
        let signed = access(self, "i", Signed);
        self.builder.begin_else(signed.as_deref().unwrap_or_default());
        let unsigned = access(self, "ui", Unsigned);
        let results = self.builder.end(unsigned.as_deref().unwrap_or_default());
        signed.and(unsigned).map(|_| results)
    }

    fn read_image(&mut self, inst: Instruction<'a>) -> Result<()> {
        let args = self.pixel_arguments(inst)?;
        let sign = self.given_sign(inst, 2)?;
        let ty = self.shared.ty(inst.ty)?;
        let mut colour =
            self.with_colour_type(&args[0], ty.scalar()?, sign, |this, letters, _| {
                this.call_library(&format!("read_image{letters}"), &args)
            })?;
        // A depth image gives one number, which some compilers take from a vector.
        if let [depth] = colour[..] {
            colour.resize(ty.lanes.len(), depth);
        }
        self.define(inst, colour)
    }

    fn write_image(&mut self, inst: Instruction<'a>) -> Result<()> {
        let args = self.pixel_arguments(inst)?;
        let colour = self.lanes(inst, 2)?;
        let sign = self.given_sign(inst, 3)?;
        let ty = self.builder.ty(colour[0]);
        let write = |this: &mut Self, letters: &str, sign| {
            let args = [&args[..], &[this.numbers(&colour, sign)?]].concat();
            this.call_library(&format!("write_image{letters}"), &args)
        };
        self.with_colour_type(&args[0], ty, sign, write).map(drop)
    }

    fn image_size(&mut self, inst: Instruction<'a>) -> Result<()> {
        let ImageOperand { ty, image, .. } = self.image(inst)?;
        let mut names = ["get_image_width", "get_image_height", "get_image_depth"];
        let names = &mut names[..ty.kind.dimensions()];
        if ty.kind.is_array() {
            names[names.len() - 1] = "get_image_array_size";
        }
        let mut sizes = Values::new();
        for name in names {
            sizes.extend(self.call_library(name, std::slice::from_ref(&image))?);
        }
        self.define_converted(inst, sizes)
    }

    /// Translates a query of the format. SPIR-V numbers from 0 what OpenCL C numbers from `first`.
    fn image_format(&mut self, inst: Instruction<'a>, name: &str, first: u64) -> Result<()> {
        let image = self.image(inst)?.image;
        let code = self.call_library(name, &[image])?[0];
        let number = self.builder.binary_imm(Binary::Sub, code, first);
        self.define_converted(inst, Values::from_slice(&[number]))
    }
}
