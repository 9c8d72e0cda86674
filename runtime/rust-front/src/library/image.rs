//! Images and samplers in device code. The compiler's built-in library does the work.

use petrary_jit::builtins::image::{FloatImage, param_values};
use petrary_jit::ir::{
    Binary, Compare, Conversion, FaultKind, KernelParamKind, Space, Type, Value, Values,
};
use petrary_target::image::{ImageAccess, ImageField, ImageKind, ImageType, Sampler};

use crate::captures::CapturedValue;
use crate::context::StagingContext;
use crate::kernel::KernelParameter;
use crate::methods::methods;
use crate::types::layout::TypeLayout;
use crate::types::{Data, DeviceType, ScalarBits};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, zeros};
use crate::values::std_traits::CopyingClone;
use crate::values::typed::{MethodProbe, TypedPlace, TypedValue, never};

/// A 2-D image as device code sees it. A block gets one by capturing an `Image`. It is a handle,
/// so every copy of it reads and writes the same pixels.
///
/// A colour is red, green, blue and alpha, whatever the format is. The host never has a `Pixels`.
#[derive(Clone, Copy)]
pub struct Pixels(());

impl Pixels {
    /// Returns the number of pixels in a row.
    pub fn width(self) -> usize {
        never()
    }

    /// Returns the number of rows.
    pub fn height(self) -> usize {
        never()
    }

    /// Returns the colour of a pixel. A pixel outside the image is a fault.
    pub fn read(self, x: usize, y: usize) -> [f32; 4] {
        let _ = (x, y);
        never()
    }

    /// Returns the colour at a point, by the sampler's rules. A pixel's centre lies at half a pixel
    /// from its edges. Any point is allowed.
    pub fn sample(self, sampler: Sampler, x: f32, y: f32) -> [f32; 4] {
        let _ = (sampler, x, y);
        never()
    }

    /// Sets a pixel to the nearest colour that the format has. A pixel outside the image is a
    /// fault.
    pub fn write(self, x: usize, y: usize, colour: [f32; 4]) {
        let _ = (x, y, colour);
        never()
    }
}

methods! {
    PixelMethods[; Self: Sized] for [Pixels, MethodProbe<Pixels>, &mut &Pixels, &mut &mut Pixels],
    self: Self; cx;
    fn width(this: Pixels) -> usize = ImageValues::of(cx, this).size(ImageField::Width);
    fn height(this: Pixels) -> usize = ImageValues::of(cx, this).size(ImageField::Height);
    fn read(this: Pixels, x: usize, y: usize) -> [f32; 4] =
        ImageValues::of(cx, this).read([x.scalar(), y.scalar()]);
    fn sample(this: Pixels, sampler: Sampler, x: f32, y: f32) -> [f32; 4] =
        ImageValues::of(cx, this).sample(&sampler.values, [x.scalar(), y.scalar()]);
    fn write(this: Pixels, x: usize, y: usize, colour: [f32; 4]) -> () =
        ImageValues::of(cx, this).write([x.scalar(), y.scalar()], &colour.values);
}

/// The IR values of an image, as the built-in library takes them.
struct ImageValues<'a> {
    cx: &'a StagingContext,
    values: Values,
}

impl<'a> ImageValues<'a> {
    fn of(cx: &'a StagingContext, pixels: RawValue) -> Self {
        let mut values = pixels.values;
        // The layout has a reference to the pixels, whose second value says that it is valid.
        values.remove(1);
        // A handle that has been in memory has a generic pointer.
        values[0] = cx.ir().convert(Conversion::Space, values[0], Type::Ptr(Space::Global));
        Self { cx, values }
    }

    fn size(&self, field: ImageField) -> Value {
        self.cx.ir().resize(self.values[1 + field as usize], Type::I64, false)
    }

    fn with_library<T>(&self, work: impl FnOnce(FloatImage<'_>) -> T) -> T {
        let values = &self.values;
        self.cx.with_module(|module, builder| work(FloatImage { module, builder, values }))
    }

    /// Runs `work` on a pixel's coordinates as i32s. If the image lacks the pixel, this is a fault
    /// and gives zeros for an `R`.
    fn at_pixel<R: DeviceType>(
        &self,
        at: [Value; 2],
        work: impl FnOnce([Value; 2]) -> Values,
    ) -> Values {
        let cx = self.cx;
        let size = [ImageField::Width, ImageField::Height].map(|field| self.size(field));
        let [has_column, has_row] = [0, 1].map(|axis| cx.less(at[axis], size[axis]));
        let is_inside = cx.ir().binary(Binary::And, has_column, has_row);
        cx.ir().begin_if(is_inside);
        let result = work(at.map(|coordinate| cx.ir().resize(coordinate, Type::I32, false)));
        cx.ir().begin_else(&result);
        let at_fault = [at, size].map(|[x, y]| cx.ir().select(has_column, y, x));
        cx.fault(FaultKind::IndexOutOfRange, at_fault);
        let zeros = zeros(cx, &R::device_layout());
        cx.ir().end(&zeros)
    }

    fn read(&self, at: [Value; 2]) -> Values {
        let no_sampler = self.cx.ir().int(Type::I32, 0);
        self.at_pixel::<[f32; 4]>(at, |at| {
            self.with_library(|image| image.read(no_sampler, at)).into_values()
        })
    }

    fn write(&self, at: [Value; 2], colour: &[Value]) -> Values {
        let colour = colour.try_into().expect("a colour has four components");
        self.at_pixel::<()>(at, |at| {
            self.with_library(|image| image.write(at, colour));
            Values::new()
        })
    }

    fn sample(&self, sampler: &[Value], at: [Value; 2]) -> Values {
        let cx = self.cx;
        let &[is_normalised, modes] = sampler else { unreachable!("a sampler has two fields") };
        let [set, clear] =
            [Sampler::NORMALISED_BIT, 0].map(|bit| cx.ir().int(Type::I32, bit.into()));
        let normalised_bit = cx.ir().select(is_normalised, set, clear);
        let code = cx.ir().binary(Binary::Or, modes, normalised_bit);
        // After a fault, a handle may be all zeros, and then has no nearest pixel.
        let width = self.size(ImageField::Width);
        let has_pixels = cx.ir().compare_imm(Compare::Ne, width, 0);
        cx.ir().begin_if(has_pixels);
        let colour = self.with_library(|image| image.read(code, at));
        cx.ir().begin_else(&colour);
        let zeros = zeros(cx, &<[f32; 4]>::device_layout());
        cx.ir().end(&zeros)
    }
}

/// Adds an image parameter, and returns its place as [`Pixels`].
pub fn declare_image(cx: &StagingContext, name: &str) -> RawPlace {
    let ty =
        ImageType { kind: ImageKind::Image2D, access: ImageAccess::ReadWrite, is_depth: false };
    let (index, pointer) = cx.add_param(name, "Pixels".into(), KernelParamKind::image(ty));
    let mut values = param_values(&mut cx.ir(), index, pointer);
    values.insert(1, cx.ir().bool(true));
    RawPlace::temporary(cx, RawValue { layout: Pixels::device_layout(), values }).read_only()
}

impl DeviceType for Pixels {
    fn device_layout() -> TypeLayout {
        let pixels = ("pixels", <&u8>::device_layout());
        let fields = ImageField::ALL.map(|field| (field.name(), u32::device_layout()));
        TypeLayout::record_of(typeid::of::<Self>(), &mut [pixels].into_iter().chain(fields))
    }
}

impl CopyingClone for Pixels {}

impl CapturedValue for Pixels {
    type Value<'a> = Self;

    fn value<'a>(place: TypedPlace<Self>, cx: &StagingContext) -> TypedValue<Self::Value<'a>> {
        place.get(cx)
    }
}

impl<B> KernelParameter<B> for Pixels {
    fn declare(cx: &StagingContext, name: &str) -> RawPlace {
        declare_image(cx, name)
    }
}

/// Device code cannot hold the two modes on their own, so they are one field.
impl DeviceType for Sampler {
    /// There are few samplers, and code for one of them is much shorter.
    const DEVICE_COMPILES_IN: bool = true;

    fn device_layout() -> TypeLayout {
        let fields = [("is_normalised", bool::device_layout()), ("modes", u32::device_layout())];
        TypeLayout::record::<Self>(fields)
    }

    fn device_write(&self, to: &mut ScalarBits) {
        to.push(self.is_normalised.into());
        to.push((self.code() & !Self::NORMALISED_BIT).into());
    }
}

impl Data for Sampler {
    fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
        let is_normalised = bool::device_read(from);
        Self { is_normalised, ..Self::from_code(u32::device_read(from)) }
    }
}

impl CopyingClone for Sampler {}
