//! Arguments, and whether they suit their parameters.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use petrary_drivers::ForeignMemory;
use petrary_jit::front::foreign::takes_buffers;
use petrary_jit::ir::{Element, Number, Param, ParamKind, Signature};
use smallvec::SmallVec;

use crate::buffer::{Buffer, RawBuffer};
use crate::error::{Error, Result};
use crate::plain::{Plain, as_bytes};
use crate::program::Built;
use crate::scheduler::Engine;

/// No Vulkan device asks more of where a descriptor starts.
const DESCRIPTOR_ALIGN: u64 = 256;
/// As the size of an element, it is a multiple of every other.
const UNTYPED: usize = 0;

/// What [`Queue::launch`](crate::Queue::launch) can pass: a [`Buffer`], a [`Local`], or a [`Plain`]
/// value. A `Vec` is one value too, for a vector or struct whose size is known only at run time.
///
/// Signed and unsigned integers of one size pass for each other in buffers, and as values where the
/// number fits.
#[diagnostic::on_unimplemented(
    note = "a kernel takes buffers, `Local`s, numbers, arrays and `Plain` structs"
)]
pub trait Argument {
    #[doc(hidden)]
    fn pass(&self) -> Pass<'_>;

    #[doc(hidden)]
    fn parameter(&self) -> Option<&str> {
        None
    }
}

/// The argument for the parameter of this name.
#[derive(Clone, Copy)]
pub struct Named<'a>(pub &'a str, pub &'a dyn Argument);

impl Argument for Named<'_> {
    fn pass(&self) -> Pass<'_> {
        self.1.pass()
    }

    fn parameter(&self) -> Option<&str> {
        Some(self.0)
    }
}

/// An argument whose type of number is not checked, for hosts that hold only bytes. A value must
/// still have its parameter's size. An empty buffer is passed as a null pointer.
#[derive(Clone, Copy)]
pub struct Untyped<'a>(pub &'a dyn Argument);

impl Argument for Untyped<'_> {
    fn pass(&self) -> Pass<'_> {
        Pass { number: None, size: UNTYPED, ..self.0.pass() }
    }

    fn parameter(&self) -> Option<&str> {
        self.0.parameter()
    }
}

/// The argument for a `local` pointer: room for some values in each group's local memory.
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Local<T> {
    /// Room for `len` values. `Local<u8>` counts bytes, for a pointer of any type.
    pub fn new(len: usize) -> Self {
        Self { len, element: PhantomData }
    }
}

/// An argument, whatever its type.
#[derive(Clone)]
pub struct Pass<'a> {
    pub(crate) what: What<'a>,
    /// The type of its elements.
    number: Option<Number>,
    size: usize,
    type_name: fn() -> &'static str,
}

#[derive(Clone)]
pub(crate) enum What<'a> {
    Buffer(Cow<'a, RawBuffer>),
    #[cfg_attr(not(feature = "cust"), expect(dead_code))]
    CudaMemory {
        address: u64,
        bytes: u64,
    },
    Local {
        bytes: u64,
    },
    Value(SmallVec<[u8; 16]>),
}

pub(crate) type Passed<'a> = SmallVec<[Pass<'a>; 8]>;

impl<'a> Pass<'a> {
    fn of<T: Plain>(what: What<'a>) -> Self {
        Self { what, number: T::NUMBER, size: size_of::<T>(), type_name: std::any::type_name::<T> }
    }

    pub(crate) fn to_owned(&self) -> Pass<'static> {
        let what = match self.what.clone() {
            What::Buffer(buffer) => What::Buffer(Cow::Owned(buffer.into_owned())),
            What::CudaMemory { address, bytes } => What::CudaMemory { address, bytes },
            What::Local { bytes } => What::Local { bytes },
            What::Value(bytes) => What::Value(bytes),
        };
        Pass { what, number: self.number, size: self.size, type_name: self.type_name }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.size == UNTYPED
            && matches!(&self.what, What::Buffer(buffer) if buffer.range.is_empty())
    }

    pub(crate) fn is_value(&self) -> bool {
        matches!(self.what, What::Value(_))
    }

    #[cfg(feature = "cust")]
    pub(crate) fn cuda_memory<T: Plain>(address: u64, len: usize) -> Self {
        Self::of::<T>(What::CudaMemory { address, bytes: (len * size_of::<T>()) as u64 })
    }

    pub(crate) fn is_cuda_memory(&self) -> bool {
        matches!(self.what, What::CudaMemory { .. })
    }

    /// With a buffer in place of another library's memory.
    pub(crate) fn imported(&self, engine: &Arc<Engine>) -> Result<Self> {
        let What::CudaMemory { address, bytes } = self.what else { return Ok(self.clone()) };
        let allocation = match bytes {
            0 => engine.allocate(0)?,
            _ if let Some(memory) = engine.driver.import(&ForeignMemory::CudaAddress(address)) => {
                engine.holding(memory, 0)
            }
            _ => {
                return Err(Error::invalid(format!(
                    "a `cust` buffer is not in the memory of {}",
                    engine.id
                )));
            }
        };
        Ok(Self { what: What::Buffer(Cow::Owned(RawBuffer::whole(allocation, bytes))), ..*self })
    }

    /// A scalar, from the low bits.
    pub(crate) fn number(number: Number, bits: u64, type_name: fn() -> &'static str) -> Self {
        let size = number.ty().bytes() as usize;
        Self {
            what: What::Value(SmallVec::from_slice(&bits.to_le_bytes()[..size])),
            number: Some(number),
            size,
            type_name,
        }
    }

    /// A struct.
    pub(crate) fn bytes(bytes: &[u8], type_name: fn() -> &'static str) -> Self {
        Self {
            what: What::Value(SmallVec::from_slice(bytes)),
            number: None,
            size: bytes.len(),
            type_name,
        }
    }

    fn value<T: Plain>(values: &[T]) -> Self {
        Self::of::<T>(What::Value(SmallVec::from_slice(as_bytes(values))))
    }
}

impl<T: Plain> Argument for T {
    fn pass(&self) -> Pass<'_> {
        Pass::value(std::slice::from_ref(self))
    }
}

impl<T: Plain> Argument for Vec<T> {
    fn pass(&self) -> Pass<'_> {
        Pass::value(self)
    }
}

impl<T: Plain> Argument for Buffer<T> {
    fn pass(&self) -> Pass<'_> {
        Pass::of::<T>(What::Buffer(Cow::Borrowed(&self.raw)))
    }
}

/// So that `&x` serves whether `x` is a buffer or borrows one.
impl<T: Plain> Argument for &Buffer<T> {
    fn pass(&self) -> Pass<'_> {
        Buffer::pass(self)
    }
}

impl<T: Plain> Argument for &mut Buffer<T> {
    fn pass(&self) -> Pass<'_> {
        Buffer::pass(self)
    }
}

impl<T: Plain> Argument for Local<T> {
    fn pass(&self) -> Pass<'_> {
        Pass::of::<T>(What::Local { bytes: self.len.saturating_mul(size_of::<T>()) as u64 })
    }
}

pub(crate) fn index_of(signature: &Signature, name: &str) -> Result<usize> {
    signature.params.iter().position(|param| param.name == name).ok_or_else(|| {
        let names: Vec<_> =
            signature.params.iter().map(|param| format!("`{}`", param.name)).collect();
        Error::invalid(format!(
            "kernel `{}` has no parameter `{name}`; it has {}",
            signature.name,
            names.join(", ")
        ))
    })
}

/// Puts the arguments that have names in their places.
pub(crate) fn in_order<'a>(
    signature: &Signature,
    arguments: &[&'a dyn Argument],
) -> Result<Passed<'a>> {
    let (placed, named) = arguments
        .split_at(arguments.iter().take_while(|argument| argument.parameter().is_none()).count());
    let placed = placed.iter().map(|&argument| argument.pass());
    let kernel = &signature.name;
    if named.is_empty() {
        return Ok(placed.collect());
    }
    let mut all: SmallVec<[_; 8]> = placed.map(Some).collect();
    all.resize(all.len().max(signature.params.len()), None);
    for &argument in named {
        let name = argument.parameter().ok_or_else(|| {
            Error::invalid("arguments without a name must come before those with one")
        })?;
        if all[index_of(signature, name)?].replace(argument.pass()).is_some() {
            return Err(Error::invalid(format!(
                "parameter `{name}` of kernel `{kernel}` got two arguments"
            )));
        }
    }
    let lack = |index: usize| {
        Error::invalid(format!(
            "kernel `{kernel}` got no argument for `{}`",
            signature.params[index].name
        ))
    };
    all.into_iter()
        .enumerate()
        .map(|(index, argument)| argument.ok_or_else(|| lack(index)))
        .collect()
}

pub fn check(built: &Built, arguments: &[Pass<'_>]) -> Result<()> {
    let Signature { name: kernel, params, .. } = built.signature();
    if params.len() != arguments.len() {
        let names: Vec<_> = params.iter().map(|param| format!("`{}`", param.name)).collect();
        let lack = names
            .get(arguments.len())
            .map(|name| format!(": there is none for {name}"))
            .unwrap_or_default();
        let wanted = params.len();
        let names = names.join(", ");
        let given = arguments.len();
        let plural = if wanted == 1 { "" } else { "s" };
        return Err(Error::invalid(format!(
            "kernel `{kernel}` takes {wanted} argument{plural} ({names}), and got {given}{lack}"
        )));
    }
    let descriptors = built.foreign().map(|interface| interface.descriptors.len());
    let mismatch = |index: usize, param: &Param, argument: &Pass<'_>| match (
        descriptors,
        param.kind,
        &argument.what,
    ) {
        (Some(count), _, What::Buffer(buffer))
            if index < count
                && (buffer.range.start % DESCRIPTOR_ALIGN != 0 || buffer.range.is_empty()) =>
        {
            Some(format!(
                "a buffer that is empty, or a part that does not start at a multiple of \
                 {DESCRIPTOR_ALIGN} bytes"
            ))
        }
        (Some(_), kind @ ParamKind::Value(_), What::Buffer(_)) if takes_buffers(kind) => None,
        // PTX has only unsigned parameters for C's `int` and its like.
        (Some(0), ParamKind::Value(Element::Numbers(wanted, 1)), What::Value(bytes))
            if argument.number.is_some_and(|given| same_bits(wanted, given))
                && bytes.len() == argument.size =>
        {
            None
        }
        _ => mismatch(param, argument),
    };
    params.iter().zip(arguments).enumerate().try_for_each(|(index, (param, argument))| {
        match mismatch(index, param, argument) {
            None => Ok(()),
            Some(given) => Err(Error::invalid(format!(
                "parameter `{}` of kernel `{kernel}` is `{}`, and got {given}",
                param.name, param.type_name
            ))),
        }
    })
}

/// What was given, unless it suits.
fn mismatch(param: &Param, argument: &Pass<'_>) -> Option<String> {
    let name = argument.type_name;
    match (param.kind, &argument.what) {
        (ParamKind::Buffer(_, element), What::Buffer(buffer))
            if buffer.range.start % u64::from(element.align()) != 0 =>
        {
            Some(format!(
                "a part of a buffer from byte {} on, where it needs a multiple of {}",
                buffer.range.start,
                element.align()
            ))
        }
        (ParamKind::Buffer(_, Element::Numbers(wanted, 3)), What::Buffer(_))
        | (ParamKind::Local(Element::Numbers(wanted, 3)), What::Local { .. })
            if argument.size == 3 * wanted.ty().bytes() as usize =>
        {
            Some(format!("values of `{}`, where a vector of three takes the room of four", name()))
        }
        (ParamKind::Buffer(_, element), What::Buffer(_)) if points_to(element, argument) => None,
        (ParamKind::Local(_), What::Local { bytes: 0 }) => Some("no local memory at all".into()),
        (ParamKind::Local(element), What::Local { .. })
            if argument.size == 1 || points_to(element, argument) =>
        {
            None
        }
        (ParamKind::Value(element), What::Value(bytes))
            if is_value(element, argument.number, bytes) =>
        {
            None
        }
        (_, What::Buffer(_) | What::CudaMemory { .. }) => Some(format!("a buffer of `{}`", name())),
        (_, What::Local { .. }) => Some(format!("local memory for `{}`", name())),
        (ParamKind::Value(element), What::Value(bytes)) if bytes.len() as u64 != element.size() => {
            Some(format!(
                "{} bytes of `{}`, where it takes {}",
                bytes.len(),
                name(),
                element.size()
            ))
        }
        (ParamKind::Value(Element::Numbers(wanted, _)), What::Value(_))
            if argument.number.is_some_and(|given| same_bits(wanted, given)) =>
        {
            Some(format!("a value of type `{}` that does not fit it", name()))
        }
        (_, What::Value(_)) => Some(format!("a value of type `{}`", name())),
    }
}

fn same_bits(a: Number, b: Number) -> bool {
    a.ty() == b.ty()
}

fn points_to(element: Element, argument: &Pass<'_>) -> bool {
    match (element, argument.number) {
        (Element::Numbers(wanted, _), Some(given)) => same_bits(wanted, given),
        (Element::Numbers(wanted, _), None) => {
            argument.size.is_multiple_of(wanted.ty().bytes() as usize)
        }
        // Numbers are the only way to give structs whose type the host does not have.
        (Element::Opaque { .. }, Some(_)) | (Element::Opaque { size: 0, .. }, None) => true,
        (Element::Opaque { size, .. }, None) => (argument.size as u64).is_multiple_of(size),
    }
}

fn is_value(element: Element, given: Option<Number>, bytes: &[u8]) -> bool {
    let Element::Numbers(wanted, lanes) = element else {
        return bytes.len() as u64 == element.size();
    };
    let width = wanted.ty().bytes() as usize;
    let has_size =
        bytes.len() as u64 == element.size() || bytes.len() == width * usize::from(lanes);
    let fits_either_sign = || bytes.chunks(width).all(|number| number[width - 1] < 0x80);
    has_size
        && match given {
            Some(Number::U16) if wanted == Number::F16 => true,
            Some(given) => {
                given == wanted
                    || (same_bits(wanted, given) && wanted != Number::F16 && fits_either_sign())
            }
            None => true,
        }
}
