//! Makes a kernel's arguments from the text of `--arg`.

use std::rc::Rc;

use petrary::image::Image;
use petrary::{
    Argument, Buffer, Device, Kernel, Local, NumberType, Param, ParamKind, Plain, Queue, Source,
    VariableInfo,
};

use crate::image;
use crate::npy::{Dtype, NpyArray, NpyHeader};
use crate::output::CommandError;

/// An argument from the command line. A buffer or an image is kept apart, so that `--save` can read
/// it.
pub enum ParsedArgument {
    Buffer(Rc<dyn DeviceArray>),
    Other(Box<dyn Argument>),
}

/// An image or a buffer of any element type, with the type and shape that it is saved in.
pub trait DeviceArray {
    fn argument(&self) -> &dyn Argument;
    fn read(&self, queue: &Queue) -> petrary::Result<NpyArray>;

    fn as_image(&self) -> Option<&Image> {
        None
    }
}

/// The type of the values that a parameter or a variable holds.
#[derive(Clone, Copy)]
pub struct ValueType {
    number: Option<NumberType>,
    lanes: usize,
    bytes: usize,
    /// Whether there may be several values.
    is_array: bool,
}

impl ValueType {
    fn of_param(&Param { number, lanes, bytes, kind, .. }: &Param) -> Self {
        Self { number, lanes, bytes, is_array: kind == ParamKind::Buffer }
    }

    pub fn of_variable(&VariableInfo { number, lanes, bytes, len, .. }: &VariableInfo) -> Self {
        Self { number, lanes, bytes, is_array: len > 1 }
    }
}

impl ParsedArgument {
    pub fn argument(&self) -> &dyn Argument {
        match self {
            Self::Buffer(buffer) => buffer.argument(),
            Self::Other(argument) => &**argument,
        }
    }
}

impl<T: Plain> DeviceArray for (Buffer<T>, NpyHeader) {
    fn argument(&self) -> &dyn Argument {
        &self.0
    }

    fn read(&self, queue: &Queue) -> petrary::Result<NpyArray> {
        Ok(NpyArray { form: self.1.clone(), bytes: queue.read(&self.0.cast::<u8>()?)? })
    }
}

/// Evaluates the expression with `T` as the Rust type that holds the number, or as `u8` if there is
/// no number type.
macro_rules! with_type {
    ($number:expr, $body:expr) => {
        with_type!($number, $body; I8 i8, I16 i16, U16 u16, F16 u16, BF16 u16, I32 i32, U32 u32,
            I64 i64, U64 u64, F32 f32, F64 f64)
    };
    ($number:expr, $body:expr; $($name:ident $ty:ty),*) => {
        match $number {
            $(Some(NumberType::$name) => { type T = $ty; $body })*
            _ => { type T = u8; $body }
        }
    };
}

/// Returns the index of the parameter that has this name, or this position counted from 0.
pub fn position(params: &[Param], name: &str) -> Option<usize> {
    let by_number = || name.parse().ok().filter(|&index| index < params.len());
    params.iter().position(|param| param.name == name).or_else(by_number)
}

/// Whether the parameter is one of PTX, whose types start with a dot. They say neither whether an
/// integer is signed, nor whether it is a pointer.
fn is_ptx(param: &Param) -> bool {
    param.type_name.starts_with('.')
}

/// Whether the parameter is a value of PTX that may be a pointer.
fn may_be_pointer(param: &Param) -> bool {
    let is_integer = matches!(param.number, Some(NumberType::U64) | None);
    is_ptx(param) && param.kind == ParamKind::Value && param.bytes == 8 && is_integer
}

/// Replaces the names in the texts of `--arg` and `--save` with positions, if the kernel's
/// parameters have no names, as is usual in SPIR-V. A name then stands for the position of its
/// `--arg`.
pub fn resolve_labels(
    params: &[Param],
    arguments: &mut [(String, String)],
    saves: &mut [(String, String)],
) {
    let has_names = params.iter().enumerate().any(|(index, param)| param.name != index.to_string());
    if has_names || arguments.len() != params.len() {
        return;
    }
    let labels = Vec::from_iter(arguments.iter().map(|(name, _)| name.clone()));
    let resolve = |name: &str| match labels.iter().position(|label| label == name) {
        Some(index) if name.parse::<usize>().is_err() => index.to_string(),
        _ => name.into(),
    };
    for (_, value) in &mut *arguments {
        if let Some(other) = value.strip_prefix("same:") {
            *value = format!("same:{}", resolve(other));
        }
    }
    for (name, _) in arguments.iter_mut().chain(saves) {
        *name = resolve(name);
    }
}

/// Returns an argument for each of the kernel's parameters. `texts` holds the names and values of
/// `--arg`.
pub fn gather(
    device: &Device,
    kernel: &Kernel,
    texts: &[(String, String)],
) -> Result<Vec<ParsedArgument>, CommandError> {
    let params = kernel.params();
    let kernel = kernel.name();
    let position = |name: &str| position(&params, name);
    for (index, (name, _)) in texts.iter().enumerate() {
        if position(name).is_none() {
            let names: Vec<_> = params.iter().map(|param| format!("`{}`", param.name)).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(CommandError::new(format!(
                "kernel `{kernel}` has no parameter `{name}`; it has {names}"
            )));
        }
        if texts[..index].iter().any(|(earlier, _)| position(earlier) == position(name)) {
            return Err(CommandError::new(format!("parameter `{name}` is given twice")));
        }
    }
    let refuse = |Param { name, type_name, .. }: &Param, reason: &str| {
        CommandError::new(format!(
            "parameter `{name}` of kernel `{kernel}` is `{type_name}`: {reason}"
        ))
    };
    let mut given = Vec::new();
    let mut aliases = Vec::new();
    for (index, param) in params.iter().enumerate() {
        let text =
            texts.iter().find(|(name, _)| position(name) == Some(index)).map(|(_, text)| text);
        let key = if param.name.is_empty() { index.to_string() } else { param.name.clone() };
        let text = text.ok_or_else(|| refuse(param, &format!("give it with --arg {key}=...")))?;
        if let Some(other) = text.strip_prefix("same:") {
            aliases.push((index, other));
            // This is a placeholder, until all other buffers have been made.
            given.push(ParsedArgument::Other(Box::new(0u8)));
        } else {
            given.push(make(device, param, text).map_err(|reason| refuse(param, &reason))?);
        }
    }
    let follow = |&at: &usize| {
        aliases.iter().find(|alias| alias.0 == at).and_then(|alias| position(alias.1))
    };
    for &(index, other) in &aliases {
        let last = std::iter::successors(position(other), follow).take(params.len()).last();
        match last.map(|other| &given[other]) {
            Some(ParsedArgument::Buffer(buffer)) => {
                given[index] = ParsedArgument::Buffer(buffer.clone())
            }
            _ => {
                return Err(refuse(
                    &params[index],
                    &format!("`{other}` is not a buffer that an --arg gives"),
                ));
            }
        }
    }
    Ok(given)
}

pub fn is_file(text: &str) -> bool {
    text.to_ascii_lowercase().ends_with(".npy") || std::path::Path::new(text).is_file()
}

/// Makes one parameter's argument from its text.
fn make(device: &Device, param: &Param, text: &str) -> Result<ParsedArgument, String> {
    let is_file = is_file(text);
    let is_zeros = text.starts_with("zeros:");
    let is_ptx_buffer = is_ptx(param) && param.kind == ParamKind::Buffer;
    if (may_be_pointer(param) || is_ptx_buffer) && (is_file || is_zeros) {
        return untyped_buffer(device, param, text);
    }
    match param.kind {
        ParamKind::Buffer if let Some(count) = text.strip_prefix("zeros:") => {
            zeros(device, param.number, param.bytes, count)
        }
        ParamKind::Buffer if image::has_extension(text, "png") => {
            Err("only an image parameter takes a PNG file; a buffer takes FILE.npy".into())
        }
        ParamKind::Buffer if is_file => {
            let (array, number) = read(ValueType::of_param(param), text)?;
            buffer(device, array, number)
        }
        ParamKind::Buffer => Err(format!("it takes FILE.npy or zeros:COUNT, and got `{text}`")),
        ParamKind::Image if let Some(ty) = param.image => {
            Ok(ParsedArgument::Buffer(Rc::new(image::make(device, ty, text)?)))
        }
        ParamKind::Pipe => Err("a pipe links two launches, so it needs a host program".into()),
        ParamKind::Sampler => Ok(ParsedArgument::Other(Box::new(image::sampler(text)?))),
        ParamKind::Local => {
            let bytes =
                text.parse().map_err(|_| format!("it takes a size in bytes, and got `{text}`"))?;
            Ok(ParsedArgument::Other(Box::new(Local::<u8>::new(bytes))))
        }
        _ => match numbers(param, text) {
            Ok((number, bytes)) => Ok(value(Some(number), &bytes)),
            Err(reason) if may_be_pointer(param) => {
                Err(format!("{reason}; as a pointer it takes FILE.npy or zeros:COUNT:DTYPE"))
            }
            Err(reason) if !is_file => Err(reason),
            _ => {
                let (array, number) = read(ValueType::of_param(param), text)?;
                Ok(value(number, &array.bytes))
            }
        },
    }
}

/// Makes the argument of a parameter of PTX that is or [may be a pointer](may_be_pointer), to any
/// type. A file may hold the parameter's own value instead.
fn untyped_buffer(device: &Device, param: &Param, text: &str) -> Result<ParsedArgument, String> {
    if let Some(count) = text.strip_prefix("zeros:") {
        // A count of bytes, where elements were meant, would let the kernel overrun the buffer.
        if !count.contains(':') {
            return Err(format!("PTX does not say what it points to; write zeros:{count}:DTYPE"));
        }
        return zeros(device, None, 0, count);
    }
    let array = NpyArray::read(text.as_ref())?;
    let number = array.form.item.number();
    // A struct of 8 bytes is declared as an array of `.b8`, and may consist of one pointer.
    let is_struct = param.type_name.ends_with(".b8") && array.bytes.len() == param.bytes;
    if param.kind == ParamKind::Value && (is_struct || array.form.shape.is_empty()) {
        return Ok(value(number, &array.bytes));
    }
    buffer(device, array, number)
}

fn buffer(
    device: &Device,
    NpyArray { form, bytes }: NpyArray,
    number: Option<NumberType>,
) -> Result<ParsedArgument, String> {
    with_type!(number, {
        let buffer = device
            .buffer::<T>(&bytemuck::pod_collect_to_vec(&bytes))
            .map_err(|error| error.to_string())?;
        Ok(ParsedArgument::Buffer(Rc::new((buffer, form))))
    })
}

fn value(number: Option<NumberType>, bytes: &[u8]) -> ParsedArgument {
    with_type!(
        number,
        ParsedArgument::Other(Box::new(bytemuck::pod_collect_to_vec::<u8, T>(bytes)))
    )
}

/// Reads a `.npy` file and checks it against a type. Also returns the number type as which
/// its contents are passed.
pub fn read(ty: ValueType, path: &str) -> Result<(NpyArray, Option<NumberType>), String> {
    let array = NpyArray::read(path.as_ref())?;
    match ty.number {
        Some(wanted) => check_numbers(ty, wanted, &array),
        None => check_structs(ty.bytes, &array),
    }
    .map_err(|reason| format!("{path} {reason}"))?;
    let number = array.form.item.number().or(ty.number);
    Ok((array, number))
}

/// Checks an array for a parameter of a scalar or vector type.
fn check_numbers(
    ty: ValueType,
    wanted: NumberType,
    NpyArray { form, bytes }: &NpyArray,
) -> Result<(), String> {
    let item = &form.item;
    let wanted_item = Dtype::of_number(wanted);
    let is_other =
        |leaf: &&Dtype| !leaf.is_raw() && leaf.number().map(unsigned) != Some(unsigned(wanted));
    if let Some(other) = item.leaves().into_iter().find(is_other) {
        let within = if item.code().is_none() { "records with " } else { "" };
        return Err(format!(
            "holds {within}`{}`, where it takes `{}`",
            other.name(),
            if wanted == NumberType::BF16 { "bfloat16" } else { wanted_item.name() }
        ));
    }
    let has_padding = item.code().is_none() && item.leaves().into_iter().any(Dtype::is_raw);
    if item.number().is_none()
        && (!item.bytes.is_multiple_of(ty.bytes) || has_padding && item.bytes != ty.bytes)
    {
        return Err(format!(
            "has records of {} bytes, where it takes values of {}",
            item.bytes, ty.bytes
        ));
    }
    let has_three_columns = item.bytes == wanted_item.bytes && matches!(form.shape[..], [_, .., 3]);
    let has_four_columns = item.bytes == wanted_item.bytes && matches!(form.shape[..], [_, .., 4]);
    let has_whole_values = bytes.len().is_multiple_of(ty.bytes);
    if !ty.is_array {
        return Ok(());
    } else if ty.bytes == 3 * wanted_item.bytes {
        if has_four_columns || !has_whole_values {
            return Err("needs three columns, since CUDA's vectors of three have no padding".into());
        }
    } else if ty.lanes == 3 && (has_three_columns || !has_whole_values) {
        return Err("needs a fourth column, since a vector of three takes the room of four".into());
    } else if ty.lanes == 4 && has_three_columns {
        return Err("has three columns, and needs a fourth for vectors of four".into());
    }
    Ok(())
}

/// Checks an array for a parameter of a struct type, of which only the size is known. `void` has no
/// size, and takes anything.
fn check_structs(
    size: usize,
    NpyArray { form: NpyHeader { item, shape, .. }, bytes }: &NpyArray,
) -> Result<(), String> {
    if size == 0 {
        return Ok(());
    } else if item.number().is_none() && item.bytes != size {
        let hint =
            if item.bytes < size { "; NumPy pads a dtype as C does with `align=True`" } else { "" };
        return Err(format!(
            "has records of {} bytes, where the struct has {size}{hint}",
            item.bytes
        ));
    }
    // Unless the array is flat, some of its last dimensions make up one struct.
    let row_bytes = |first: usize| {
        shape[first..].iter().fold(item.bytes, |bytes, &count| bytes.saturating_mul(count))
    };
    // NumPy makes 64-bit numbers unless it is told otherwise, and many structs' sizes divide such
    // an array's by chance.
    let may_be_flat = item.bytes < 8 || item.bytes == size || bytes.len() == size;
    let has_rows =
        shape.len() < 2 && may_be_flat || (1..=shape.len()).any(|first| row_bytes(first) == size);
    if has_rows && bytes.len().is_multiple_of(size) {
        return Ok(());
    }
    Err(format!(
        "holds `{}` in the shape {shape:?}, whose rows are not structs of {size} bytes",
        item.name()
    ))
}

/// Returns the unsigned type that an array of integers may have instead. For bfloat16, which NumPy
/// lacks, that holds the bits.
fn unsigned(number: NumberType) -> NumberType {
    match number {
        NumberType::I8 => NumberType::U8,
        NumberType::I16 | NumberType::BF16 => NumberType::U16,
        NumberType::I32 => NumberType::U32,
        NumberType::I64 => NumberType::U64,
        other => other,
    }
}

/// Splits `TEXT:DTYPE` into the text and the number type. The type may be left out.
fn split_dtype(text: &str) -> Result<(&str, Option<NumberType>), String> {
    match text.split_once(':') {
        Some((text, name)) => Ok((text, Some(Dtype::number_named(name)?))),
        None => Ok((text, None)),
    }
}

/// Makes a buffer from the `COUNT[:DTYPE]` after `zeros:`. `number` and `value_bytes` describe what
/// the parameter points to; the size is zero if that is unknown.
fn zeros(
    device: &Device,
    number: Option<NumberType>,
    value_bytes: usize,
    text: &str,
) -> Result<ParsedArgument, String> {
    let (count, named) = split_dtype(text)?;
    let count: usize =
        count.parse().map_err(|_| format!("`{count}` is not a number of elements"))?;
    if named.is_some() && value_bytes > 0 && named != number {
        return Err(format!("the kernel gives its elements their type, so write zeros:{count}"));
    }
    let number = named.or(number);
    with_type!(number, {
        let per_value = value_bytes.max(size_of::<T>()) / size_of::<T>();
        let buffer = device
            .zeros::<T>(count.saturating_mul(per_value))
            .map_err(|error| error.to_string())?;
        let shape = if per_value == 1 { vec![count] } else { vec![count, per_value] };
        Ok(ParsedArgument::Buffer(Rc::new((
            buffer,
            NpyHeader::of_numbers(number.unwrap_or(NumberType::U8), shape),
        ))))
    })
}

/// Returns the type of a number for a parameter. PTX and OpenCL's SPIR-V do not say which
/// integers are signed, so there a minus sign decides.
fn type_for(param: &Param, text: &str) -> Option<NumberType> {
    if !is_ptx(param) && !param.is_signless {
        return param.number;
    }
    param.number.map(|number| with_sign_of(number, text))
}

/// Returns the signed or the unsigned form of an integer type, as the text has a minus sign or not.
fn with_sign_of(number: NumberType, text: &str) -> NumberType {
    let pairs = [
        (NumberType::I8, NumberType::U8),
        (NumberType::I16, NumberType::U16),
        (NumberType::I32, NumberType::U32),
        (NumberType::I64, NumberType::U64),
    ];
    match pairs.into_iter().find(|pair| number == pair.0 || number == pair.1) {
        Some((signed, _)) if text.contains('-') => signed,
        Some((_, unsigned)) => unsigned,
        None => number,
    }
}

/// Sets the specialisation constant that the text of a `--constant` names.
pub fn specialise(source: Source, text: &str) -> Result<Source, CommandError> {
    let refuse =
        |reason: &str| CommandError::new(format!("cannot use --constant {text}: {reason}"));
    let parts = text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value)));
    let (id, value) = parts.ok_or_else(|| refuse("expected ID=VALUE, where ID is a number"))?;
    let constants = source.specialisation_constants()?;
    let bytes = match (constants.iter().find(|constant| constant.0 == id), value) {
        (None, _) => return Err(refuse("the module has no such constant")),
        (Some((_, None)), "true" | "1") => vec![1],
        (Some((_, None)), "false" | "0") => vec![0],
        (Some((_, None)), _) => return Err(refuse("the constant is true or false")),
        (Some(&(_, Some(number))), _) => {
            parse(with_sign_of(number, value), value).ok_or_else(|| {
                refuse(&format!("the constant is `{}`", Dtype::of_number(number).name()))
            })?
        }
    };
    Ok(source.specialise(id, &bytes)?)
}

/// Parses a scalar or a vector, or `NUMBERS:DTYPE` for a value of another type. Returns the numbers'
/// type and their bytes.
fn numbers(param: &Param, text: &str) -> Result<(NumberType, Vec<u8>), String> {
    if param.number.is_some() && text.split(',').count() != param.lanes {
        let wanted =
            if param.lanes == 1 { "one number".into() } else { format!("{} numbers", param.lanes) };
        return Err(format!("it takes {wanted}, and got `{text}`"));
    }
    number_list(type_for(param, text), text)
}

/// Parses numbers of this type, or `NUMBERS:DTYPE` if the type is not known.
pub fn number_list(
    number: Option<NumberType>,
    text: &str,
) -> Result<(NumberType, Vec<u8>), String> {
    let (text, number) = match number {
        Some(number) => (text, Some(number)),
        None => split_dtype(text)?,
    };
    let number = number.ok_or(
        "it takes a .npy file that holds its bytes, or numbers with their type, as in 2.5:float32",
    )?;
    let words = text.split(',').map(str::trim);
    let parse = |word: &str| {
        parse(number, word).ok_or_else(|| format!("`{word}` is not a number of that type"))
    };
    Ok((number, words.map(parse).collect::<Result<Vec<_>, _>>()?.concat()))
}

/// Parses one number, and returns its bytes. Returns `None` if the word does not fit the type.
fn parse(number: NumberType, word: &str) -> Option<Vec<u8>> {
    // A finite number that the type rounds to infinity does not fit it.
    let is_meant = |is_infinite: bool| !is_infinite || word.to_ascii_lowercase().contains("inf");
    let float = word.strip_suffix('f').filter(|rest| !rest.ends_with(['n', 'N'])).unwrap_or(word);
    Some(match number {
        NumberType::F16 => {
            let value = Some(half::f16::from_f64(float.parse().ok()?));
            value.filter(|value| is_meant(value.is_infinite()))?.to_le_bytes().into()
        }
        NumberType::BF16 => {
            let value = Some(half::bf16::from_f64(float.parse().ok()?));
            value.filter(|value| is_meant(value.is_infinite()))?.to_le_bytes().into()
        }
        NumberType::F32 => {
            let value = float.parse::<f32>().ok();
            value.filter(|value| is_meant(value.is_infinite()))?.to_le_bytes().into()
        }
        NumberType::F64 => {
            let value = float.parse::<f64>().ok();
            value.filter(|value| is_meant(value.is_infinite()))?.to_le_bytes().into()
        }
        _ => {
            let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
            let magnitude = digits
                .strip_prefix("0x")
                .map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
            let value = sign * i128::from(magnitude.ok()?);
            with_type!(Some(number), T::try_from(value).ok()?.to_le_bytes().into();
                I8 i8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64)
        }
    })
}
