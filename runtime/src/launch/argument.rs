//! Kernel arguments, and the checks that they match their parameters.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use petrary_jit::front::foreign::takes_buffers;
use petrary_jit::ir::{Element, KernelParam, KernelParamKind, Number, Signature};
use petrary_target::layout::MemoryRole;
use smallvec::SmallVec;

use super::images::ImageDescription;
use crate::error::{Error, Result};
use crate::plain::{Plain, as_bytes};
use crate::program::LoadedKernel;
use crate::range::Range;
use crate::scheduler::{DeviceAllocation, Engine, RawBuffer};

/// The largest alignment that any Vulkan device demands of a descriptor's offset.
const DESCRIPTOR_ALIGN: u64 = 256;
/// The element size of an untyped argument. Zero is a multiple of every size, so it passes all
/// checks.
const UNTYPED: usize = 0;

/// A kernel argument for [`Queue::launch`](crate::Queue::launch): a [`Buffer`](crate::Buffer), a
/// [`Local`], or a [`Plain`] value. A `Vec` counts as one value, for a vector or struct whose size
/// is known only at run time.
///
/// Signed and unsigned integers of the same size are interchangeable in buffers, and as values if
/// the number fits both.
#[diagnostic::on_unimplemented(
    note = "a kernel takes buffers, `Local`s, numbers, arrays and `Plain` structs"
)]
pub trait Argument {
    #[doc(hidden)]
    fn erase(&self) -> ErasedArgument<'_>;

    #[doc(hidden)]
    fn parameter(&self) -> Option<&str> {
        None
    }
}

/// An argument that is matched to its parameter by name.
#[derive(Clone, Copy)]
pub struct Named<'a>(pub &'a str, pub &'a dyn Argument);

impl Argument for Named<'_> {
    fn erase(&self) -> ErasedArgument<'_> {
        self.1.erase()
    }

    fn parameter(&self) -> Option<&str> {
        Some(self.0)
    }
}

/// An argument whose element type is not checked, for programs that hold only bytes. A value must
/// still have its parameter's size. An empty buffer is passed as a null pointer.
#[derive(Clone, Copy)]
pub struct Untyped<'a>(pub &'a dyn Argument);

impl Argument for Untyped<'_> {
    fn erase(&self) -> ErasedArgument<'_> {
        let typed = self.0.erase();
        if typed.image.is_some() || typed.number == Some(Number::Sampler) {
            return typed;
        }
        ErasedArgument { number: None, size: UNTYPED, ..typed }
    }

    fn parameter(&self) -> Option<&str> {
        self.0.parameter()
    }
}

/// The argument for a `local` pointer: an array in each group's local memory, like CUDA's dynamic
/// shared memory.
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Local<T> {
    /// Requests `len` values. `Local<u8>` counts bytes, and fits a pointer of any type.
    pub fn new(len: usize) -> Self {
        Self { len, element: PhantomData }
    }
}

/// An argument with its Rust type erased.
#[derive(Clone)]
pub struct ErasedArgument<'a> {
    pub(crate) kind: ArgumentKind<'a>,
    /// The number type of the elements, if known.
    pub(super) number: Option<Number>,
    /// The size of one element, or [`UNTYPED`].
    size: usize,
    type_name: fn() -> &'static str,
    /// The description, if the buffer is an image.
    pub(super) image: Option<Arc<ImageDescription>>,
    /// The size of a packet, if the buffer is a pipe.
    packet_bytes: Option<u32>,
}

#[derive(Clone)]
pub(crate) enum ArgumentKind<'a> {
    Buffer(Cow<'a, RawBuffer>),
    /// Another library's memory, which each launch imports as a buffer.
    #[cfg_attr(not(feature = "cust"), expect(dead_code))]
    Foreign {
        address: u64,
        bytes: u64,
        import: fn(&Arc<Engine>, u64) -> Result<Arc<DeviceAllocation>>,
    },
    Local {
        bytes: u64,
    },
    Value(SmallVec<[u8; 16]>),
}

pub(crate) type ArgumentList<'a> = SmallVec<[ErasedArgument<'a>; 8]>;

impl<'a> ErasedArgument<'a> {
    pub(crate) fn new<T: Plain>(kind: ArgumentKind<'a>) -> Self {
        let type_name = std::any::type_name::<T>;
        Self {
            kind,
            number: T::NUMBER,
            size: size_of::<T>(),
            type_name,
            image: None,
            packet_bytes: None,
        }
    }

    /// Makes an image of a buffer argument.
    pub(crate) fn described_by(self, description: Arc<ImageDescription>) -> Self {
        Self { image: Some(description), ..self }
    }

    /// Makes a pipe of a buffer argument.
    pub(crate) fn holding_packets(self, packet_bytes: u32) -> Self {
        Self { packet_bytes: Some(packet_bytes), ..self }
    }

    pub(crate) fn to_owned(&self) -> ErasedArgument<'static> {
        let kind = match self.kind.clone() {
            ArgumentKind::Buffer(buffer) => ArgumentKind::Buffer(Cow::Owned(buffer.into_owned())),
            ArgumentKind::Foreign { address, bytes, import } => {
                ArgumentKind::Foreign { address, bytes, import }
            }
            ArgumentKind::Local { bytes } => ArgumentKind::Local { bytes },
            ArgumentKind::Value(bytes) => ArgumentKind::Value(bytes),
        };
        let Self { number, size, type_name, packet_bytes, .. } = *self;
        ErasedArgument { kind, number, size, type_name, image: self.image.clone(), packet_bytes }
    }

    pub(crate) fn is_null(&self) -> bool {
        // An empty slice of shared virtual memory is a pointer to its end.
        let is_nothing = |buffer: &RawBuffer| buffer.range.is_empty() && !buffer.is_svm();
        self.size == UNTYPED && self.buffer().is_some_and(is_nothing)
    }

    pub(crate) fn is_value(&self) -> bool {
        matches!(self.kind, ArgumentKind::Value(_))
    }

    pub(crate) fn is_foreign(&self) -> bool {
        matches!(self.kind, ArgumentKind::Foreign { .. })
    }

    pub(crate) fn buffer(&self) -> Option<&RawBuffer> {
        if let ArgumentKind::Buffer(buffer) = &self.kind { Some(buffer) } else { None }
    }

    /// Returns the local memory that the argument asks for, which is zero for other kinds.
    pub(crate) fn local_bytes(&self) -> u64 {
        if let ArgumentKind::Local { bytes } = self.kind { bytes } else { 0 }
    }

    /// Returns the argument with a buffer in place of another library's memory.
    pub(crate) fn imported(&self, engine: &Arc<Engine>) -> Result<Self> {
        let ArgumentKind::Foreign { address, bytes, import } = self.kind else {
            return Ok(self.clone());
        };
        let allocation = if bytes == 0 { engine.allocate(0)? } else { import(engine, address)? };
        Ok(Self {
            kind: ArgumentKind::Buffer(Cow::Owned(RawBuffer::whole(allocation, bytes))),
            image: None,
            ..*self
        })
    }

    /// Returns a scalar argument, from the low bits of `bits`.
    pub(crate) fn number(number: Number, bits: u64, type_name: fn() -> &'static str) -> Self {
        let size = number.ty().bytes() as usize;
        let kind = ArgumentKind::Value(SmallVec::from_slice(&bits.to_le_bytes()[..size]));
        Self { kind, number: Some(number), size, type_name, image: None, packet_bytes: None }
    }

    /// Returns a struct argument.
    pub(crate) fn bytes(bytes: &[u8], type_name: fn() -> &'static str) -> Self {
        let kind = ArgumentKind::Value(SmallVec::from_slice(bytes));
        Self { kind, number: None, size: bytes.len(), type_name, image: None, packet_bytes: None }
    }

    fn value<T: Plain>(values: &[T]) -> Self {
        Self::new::<T>(ArgumentKind::Value(SmallVec::from_slice(&as_bytes(values))))
    }
}

impl<T: Plain> Argument for T {
    fn erase(&self) -> ErasedArgument<'_> {
        ErasedArgument::value(std::slice::from_ref(self))
    }
}

impl<T: Plain> Argument for Vec<T> {
    fn erase(&self) -> ErasedArgument<'_> {
        ErasedArgument::value(self)
    }
}

impl<T: Plain> Argument for Local<T> {
    fn erase(&self) -> ErasedArgument<'_> {
        ErasedArgument::new::<T>(ArgumentKind::Local {
            bytes: self.len.saturating_mul(size_of::<T>()) as u64,
        })
    }
}

/// Returns the index of the parameter with this name.
pub(crate) fn index_of(signature: &Signature, name: &str) -> Result<usize> {
    let params = signature.declared_params();
    params.iter().position(|param| param.name == name).ok_or_else(|| {
        let names: Vec<_> = params.iter().map(|param| format!("`{}`", param.name)).collect();
        Error::invalid(format!(
            "kernel `{}` has no parameter `{name}`; it has {}",
            signature.name,
            names.join(", ")
        ))
    })
}

/// Returns the arguments in the order of the parameters, with each named one in its place.
pub(crate) fn in_order<'a>(
    signature: &Signature,
    arguments: &[&'a dyn Argument],
) -> Result<ArgumentList<'a>> {
    let positional_count =
        arguments.iter().take_while(|argument| argument.parameter().is_none()).count();
    let (positional, named) = arguments.split_at(positional_count);
    let positional = positional.iter().map(|&argument| argument.erase());
    let kernel = &signature.name;
    if named.is_empty() {
        return Ok(positional.collect());
    }
    let mut all: SmallVec<[_; 8]> = positional.map(Some).collect();
    all.resize(all.len().max(signature.declared_params().len()), None);
    for &argument in named {
        let name = argument.parameter().ok_or_else(|| {
            Error::invalid("arguments without a name must come before those with one")
        })?;
        let earlier = all[index_of(signature, name)?].replace(argument.erase());
        if earlier.is_some() {
            return Err(Error::invalid(format!(
                "parameter `{name}` of kernel `{kernel}` got two arguments"
            )));
        }
    }
    let missing = |index: usize| {
        Error::invalid(format!(
            "kernel `{kernel}` got no argument for `{}`",
            signature.params[index].name
        ))
    };
    all.into_iter()
        .enumerate()
        .map(|(index, argument)| argument.ok_or_else(|| missing(index)))
        .collect()
}

/// Returns the last argument of a kernel that has dynamic shared memory.
pub(crate) fn shared_memory(
    kernel: &LoadedKernel,
    range: Range,
) -> Result<ErasedArgument<'static>> {
    if range.shared_bytes.is_none() && kernel.layout().dynamic_local {
        return Err(Error::invalid(format!(
            "kernel `{}` uses `extern __shared__` memory, and the launch gives no size for it; \
             use `Range::with_shared_bytes`, or `--shared BYTES` in `petrary run`",
            kernel.signature().name
        )));
    }
    Ok(ErasedArgument::new::<u8>(ArgumentKind::Local { bytes: range.shared_bytes.unwrap_or(0) }))
}

/// Checks that there is one matching argument for each parameter.
pub fn check(loaded: &LoadedKernel, arguments: &[ErasedArgument<'_>]) -> Result<()> {
    let signature = loaded.signature();
    let kernel = &signature.name;
    let params = signature.declared_params();
    let hidden = signature.params.len() - params.len();
    let arguments = &arguments[..arguments.len() - hidden];
    if params.len() != arguments.len() {
        let names: Vec<_> = params.iter().map(|param| format!("`{}`", param.name)).collect();
        let missing = names
            .get(arguments.len())
            .map(|name| format!(": there is none for {name}"))
            .unwrap_or_default();
        let wanted = params.len();
        let names = names.join(", ");
        let given = arguments.len();
        let plural = if wanted == 1 { "" } else { "s" };
        return Err(Error::invalid(format!(
            "kernel `{kernel}` takes {wanted} argument{plural} ({names}), and got {given}{missing}"
        )));
    }
    for (index, (param, argument)) in params.iter().zip(arguments).enumerate() {
        let given = match loaded.foreign() {
            Some(interface) => {
                foreign_mismatch(interface.descriptors.len(), index, param, argument)
            }
            None if loaded.has_signless_integers() => signless_mismatch(param, argument),
            None => mismatch(param, argument),
        };
        if let Some(given) = given {
            return Err(Error::invalid(format!(
                "parameter `{}` of kernel `{kernel}` is `{}`, and got {given}",
                param.name, param.type_name
            )));
        }
    }
    Ok(())
}

/// Returns whether a kernel can reach one of its program's variables both by name and through an
/// argument.
pub(super) fn aliases_variables(kernel: &LoadedKernel, arguments: &[ErasedArgument<'_>]) -> bool {
    kernel.has_exported_variables()
        && kernel.layout().uses_memory(MemoryRole::Data)
        && arguments.iter().filter_map(ErasedArgument::buffer).any(|it| kernel.is_in_data(it))
}

/// Like [`mismatch`], for a parameter whose integers may have either sign.
fn signless_mismatch(param: &KernelParam, argument: &ErasedArgument<'_>) -> Option<String> {
    match (param.kind, argument.number) {
        (KernelParamKind::Value(Element::Numbers(wanted, _)), Some(given))
            if argument.is_value() && same_bits(wanted, given) && wanted != Number::Sampler =>
        {
            mismatch(param, &ErasedArgument { number: Some(wanted), ..argument.clone() })
        }
        _ => mismatch(param, argument),
    }
}

/// Like [`mismatch`], for another compiler's kernel, whose first parameters are its descriptors.
fn foreign_mismatch(
    descriptors: usize,
    index: usize,
    param: &KernelParam,
    argument: &ErasedArgument<'_>,
) -> Option<String> {
    match (param.kind, &argument.kind) {
        (_, ArgumentKind::Buffer(buffer))
            if index < descriptors
                && (buffer.range.start % DESCRIPTOR_ALIGN != 0 || buffer.range.is_empty()) =>
        {
            Some(format!(
                "a buffer that is empty, or a part that does not start at a multiple of \
                     {DESCRIPTOR_ALIGN} bytes"
            ))
        }
        (kind @ KernelParamKind::Value(_), ArgumentKind::Buffer(_)) if takes_buffers(kind) => None,
        // PTX has only unsigned parameters, even for C's `int`.
        (KernelParamKind::Value(Element::Numbers(wanted, 1)), ArgumentKind::Value(bytes))
            if descriptors == 0
                && argument.number != Some(Number::Sampler)
                && argument.number.is_some_and(|given| same_bits(wanted, given))
                && bytes.len() == argument.size =>
        {
            None
        }
        _ => mismatch(param, argument),
    }
}

/// Describes the argument for an error message, or returns `None` if it matches the parameter.
fn mismatch(param: &KernelParam, argument: &ErasedArgument<'_>) -> Option<String> {
    let name = argument.type_name;
    if let Some(image) = &argument.image {
        let fits = param.kind.image_type().is_some_and(|ty| ty.kind == image.kind);
        return (!fits).then(|| format!("an image for `{}_t`", image.kind.name()));
    }
    if let Some(bytes) = argument.packet_bytes {
        let fits = param.kind.pipe_type().is_some_and(|ty| ty.takes(bytes));
        return (!fits).then(|| format!("a pipe with packets of {bytes} bytes"));
    }
    if argument.number == Some(Number::Sampler) {
        return (param.kind != KernelParamKind::SAMPLER).then(|| "a sampler".into());
    }
    match (param.kind, &argument.kind) {
        (KernelParamKind::SAMPLER, ArgumentKind::Value(_)) => {
            Some(format!("a value of type `{}`", name()))
        }
        (KernelParamKind::Buffer(_, element), ArgumentKind::Buffer(buffer))
            if buffer.range.start % u64::from(element.align()) != 0 =>
        {
            Some(format!(
                "a part of a buffer from byte {} on, where it needs a multiple of {}",
                buffer.range.start,
                element.align()
            ))
        }
        (KernelParamKind::Buffer(_, Element::Numbers(wanted, 3)), ArgumentKind::Buffer(_))
        | (KernelParamKind::Local(Element::Numbers(wanted, 3)), ArgumentKind::Local { .. })
            if argument.size == 3 * wanted.ty().bytes() as usize =>
        {
            Some(format!("values of `{}`, where a vector of three takes the room of four", name()))
        }
        (KernelParamKind::Buffer(_, element), ArgumentKind::Buffer(_))
            if points_to(element, argument) =>
        {
            None
        }
        (KernelParamKind::Local(_), ArgumentKind::Local { bytes: 0 }) => {
            Some("no local memory at all".into())
        }
        (KernelParamKind::Local(element), ArgumentKind::Local { .. })
            if argument.size == 1 || points_to(element, argument) =>
        {
            None
        }
        (KernelParamKind::Value(element), ArgumentKind::Value(bytes))
            if is_value(element, argument.number, bytes) =>
        {
            None
        }
        (_, ArgumentKind::Buffer(_) | ArgumentKind::Foreign { .. }) => {
            Some(format!("a buffer of `{}`", name()))
        }
        (_, ArgumentKind::Local { .. }) => Some(format!("local memory for `{}`", name())),
        (KernelParamKind::Value(element), ArgumentKind::Value(bytes))
            if bytes.len() as u64 != element.size() =>
        {
            Some(format!(
                "{} bytes of `{}`, where it takes {}",
                bytes.len(),
                name(),
                element.size()
            ))
        }
        (KernelParamKind::Value(Element::Numbers(wanted, _)), ArgumentKind::Value(_))
            if argument.number.is_some_and(|given| same_bits(wanted, given)) =>
        {
            Some(format!("a value of type `{}` that does not fit it", name()))
        }
        (_, ArgumentKind::Value(_)) => Some(format!("a value of type `{}`", name())),
    }
}

/// Returns whether two number types differ at most in their sign, or one is a 16-bit float and the
/// other an integer that can hold its bits.
fn same_bits(a: Number, b: Number) -> bool {
    let holds = |int: Number, float: Number| {
        float.ty().is_narrow_float() && int.ty() == float.ty().as_int()
    };
    a.ty() == b.ty() || holds(a, b) || holds(b, a)
}

/// Returns whether a pointer to `element` may point to the argument's elements.
fn points_to(element: Element, argument: &ErasedArgument<'_>) -> bool {
    match (element, argument.number) {
        (Element::Numbers(wanted, _), Some(given)) => same_bits(wanted, given),
        (Element::Triple(wanted), Some(given)) => {
            same_bits(wanted, given) && argument.size != 4 * wanted.ty().bytes() as usize
        }
        (Element::Triple(_), None) => (argument.size as u64).is_multiple_of(element.size()),
        (Element::Numbers(wanted, _), None) => {
            argument.size.is_multiple_of(wanted.ty().bytes() as usize)
        }
        (Element::Pixels(_) | Element::Packets(_), _) => false,
        // A buffer of numbers is the only way to pass structs for which the host has no type.
        (Element::Opaque { .. }, Some(_)) | (Element::Opaque { size: 0, .. }, None) => true,
        (Element::Opaque { size, .. }, None) => (argument.size as u64).is_multiple_of(size),
    }
}

/// Returns whether a buffer of `T` may stand for memory that holds this kind of element.
pub(crate) fn holds_elements<T: Plain>(element: Element) -> bool {
    points_to(element, &ErasedArgument::value::<T>(&[]))
}

/// Returns whether `bytes`, which hold numbers of the type `given`, are a value of `element`.
fn is_value(element: Element, given: Option<Number>, bytes: &[u8]) -> bool {
    let Some((wanted, lanes)) = element.numbers() else {
        return bytes.len() as u64 == element.size();
    };
    let width = wanted.ty().bytes() as usize;
    let has_size =
        bytes.len() as u64 == element.size() || bytes.len() == width * usize::from(lanes);
    let fits_either_sign = || bytes.chunks(width).all(|number| number[width - 1] < 0x80);
    has_size
        && match given {
            Some(Number::U16) if wanted.ty().is_narrow_float() => true,
            Some(given) => given == wanted || (wanted.ty() == given.ty() && fits_either_sign()),
            None => true,
        }
}
