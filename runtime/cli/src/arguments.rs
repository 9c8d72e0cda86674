//! Makes a kernel's arguments from the text of `--arg`.

use std::rc::Rc;

use petrary::{Argument, Buffer, Device, Kernel, Local, NumberType, Param, ParamKind, Plain, Queue};

use crate::npy::{Array, Form};
use crate::output::Refusal;

pub enum Given {
    Buffer(Rc<dyn DeviceArray>),
    Other(Box<dyn Argument>),
}

pub trait DeviceArray {
    fn argument(&self) -> &dyn Argument;
    fn read(&self, queue: &Queue) -> petrary::Result<Array>;
}

impl Given {
    pub fn argument(&self) -> &dyn Argument {
        match self {
            Self::Buffer(buffer) => buffer.argument(),
            Self::Other(argument) => &**argument,
        }
    }
}

impl<T: Plain + bytemuck::Pod> DeviceArray for (Buffer<T>, Form) {
    fn argument(&self) -> &dyn Argument {
        &self.0
    }

    fn read(&self, queue: &Queue) -> petrary::Result<Array> {
        Ok(Array { form: self.1.clone(), bytes: bytemuck::cast_slice(&queue.read(&self.0)?).to_vec() })
    }
}

/// Evaluates the expression with `T` as the Rust type that holds the number; bytes, if there is none.
macro_rules! with_type {
    ($number:expr, $body:expr) => {
        with_type!($number, $body; I8 i8, I16 i16, U16 u16, F16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64)
    };
    ($number:expr, $body:expr; $($name:ident $ty:ty),*) => {
        match $number {
            $(Some(NumberType::$name) => { type T = $ty; $body })*
            _ => { type T = u8; $body }
        }
    };
}

/// One for each of the kernel's parameters.
pub fn gather(device: &Device, kernel: &Kernel, texts: &[(String, String)]) -> Result<Vec<Given>, Refusal> {
    let (params, kernel) = (kernel.params(), kernel.name());
    for (index, (name, _)) in texts.iter().enumerate() {
        if !params.iter().any(|param| param.name == *name) {
            let names: Vec<_> = params.iter().map(|param| format!("`{}`", param.name)).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(Refusal::new(format!("kernel `{kernel}` has no parameter `{name}`; it has {names}")));
        }
        if texts[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(Refusal::new(format!("parameter `{name}` is given twice")));
        }
    }
    let refuse = |Param { name, type_name, .. }: &Param, reason: &str| {
        Refusal::new(format!("parameter `{name}` of kernel `{kernel}` is `{type_name}`: {reason}"))
    };
    let (mut given, mut aliases) = (Vec::new(), Vec::new());
    for (index, param) in params.iter().enumerate() {
        let text = texts.iter().find(|(name, _)| *name == param.name).map(|(_, text)| text);
        let text = text.ok_or_else(|| refuse(param, &format!("give it with --arg {}=...", param.name)))?;
        if let Some(other) = text.strip_prefix("same:") {
            aliases.push((index, other));
            given.push(Given::Other(Box::new(0u8)));
        } else {
            given.push(make(device, param, text).map_err(|reason| refuse(param, &reason))?);
        }
    }
    for (index, other) in aliases {
        match params.iter().position(|param| param.name == other).map(|other| &given[other]) {
            Some(Given::Buffer(buffer)) => given[index] = Given::Buffer(buffer.clone()),
            _ => return Err(refuse(&params[index], &format!("`{other}` is no buffer that was given"))),
        }
    }
    Ok(given)
}

fn make(device: &Device, param: &Param, text: &str) -> Result<Given, String> {
    let is_file = text.to_ascii_lowercase().ends_with(".npy") || std::path::Path::new(text).is_file();
    match param.kind {
        ParamKind::Buffer if let Some(count) = text.strip_prefix("zeros:") => zeros(device, param, count),
        ParamKind::Buffer if is_file => {
            let Array { form, bytes } = Array::read(text.as_ref())?;
            if param.lanes == 3 && form.number.is_some() && form.columns() == Some(3) {
                return Err("a vector of three takes the room of four, so the file needs a fourth column".into());
            }
            with_type!(number_for(param, &form)?, {
                let buffer =
                    device.buffer::<T>(&bytemuck::pod_collect_to_vec(&bytes)).map_err(|error| error.to_string())?;
                Ok(Given::Buffer(Rc::new((buffer, form))))
            })
        }
        ParamKind::Buffer => Err(format!("it takes FILE.npy or zeros:COUNT, and got `{text}`")),
        ParamKind::Local => {
            let bytes = text.parse().map_err(|_| format!("it takes a size in bytes, and got `{text}`"))?;
            Ok(Given::Other(Box::new(Local::<u8>::new(bytes))))
        }
        _ => match (param.number, numbers(param, text)) {
            (number, Ok(bytes)) => Ok(value(number, &bytes)),
            (_, Err(reason)) if !is_file => Err(reason),
            _ => {
                let Array { form, bytes } = Array::read(text.as_ref())?;
                Ok(value(number_for(param, &form)?, &bytes))
            }
        },
    }
}

fn value(number: Option<NumberType>, bytes: &[u8]) -> Given {
    with_type!(number, Given::Other(Box::new(bytemuck::pod_collect_to_vec::<u8, T>(bytes))))
}

/// The type of number as which a file's contents are passed.
fn number_for(param: &Param, form: &Form) -> Result<Option<NumberType>, String> {
    let record_bytes = form.item_bytes();
    match (form.number, param.number) {
        (None, _) if param.bytes != 0 && !record_bytes.is_multiple_of(param.bytes) => {
            Err(format!("it takes {} bytes for each value, and the file's records have {record_bytes}", param.bytes))
        }
        (None, wanted) => Ok(wanted),
        (given, _) => Ok(given),
    }
}

fn zeros(device: &Device, param: &Param, count: &str) -> Result<Given, String> {
    let count: usize = count.parse().map_err(|_| format!("`{count}` is no count of values"))?;
    with_type!(param.number, {
        let per_value = param.bytes.max(1) / size_of::<T>();
        let buffer = device.zeros::<T>(count.saturating_mul(per_value)).map_err(|error| error.to_string())?;
        let shape = if per_value == 1 { vec![count] } else { vec![count, per_value] };
        Ok(Given::Buffer(Rc::new((buffer, Form::of_numbers(param.number.unwrap_or(NumberType::U8), shape)))))
    })
}

/// The bytes of a scalar or vector.
fn numbers(param: &Param, text: &str) -> Result<Vec<u8>, String> {
    let number = param.number.ok_or("it takes a .npy file that holds its bytes")?;
    let words: Vec<_> = text.split(',').map(str::trim).collect();
    if words.len() != param.lanes {
        let wanted = if param.lanes == 1 { "one number".into() } else { format!("{} numbers", param.lanes) };
        return Err(format!("it takes {wanted}, and got `{text}`"));
    }
    let parse = |word: &&str| parse(number, word).ok_or_else(|| format!("`{word}` is no such number"));
    Ok(words.iter().map(parse).collect::<Result<Vec<_>, _>>()?.concat())
}

fn parse(number: NumberType, word: &str) -> Option<Vec<u8>> {
    // A finite number that the type rounds to infinity does not fit it.
    let is_meant = |is_infinite: bool| !is_infinite || word.to_ascii_lowercase().contains("inf");
    let float = word.strip_suffix('f').filter(|rest| !rest.ends_with(['n', 'N'])).unwrap_or(word);
    Some(match number {
        NumberType::F16 => {
            let value = Some(half::f16::from_f64(float.parse().ok()?));
            value.filter(|value| is_meant(value.is_infinite()))?.to_le_bytes().into()
        }
        NumberType::F32 => {
            float.parse::<f32>().ok().filter(|value| is_meant(value.is_infinite()))?.to_le_bytes().into()
        }
        NumberType::F64 => {
            float.parse::<f64>().ok().filter(|value| is_meant(value.is_infinite()))?.to_le_bytes().into()
        }
        _ => {
            let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
            let magnitude =
                digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
            let value = sign * i128::from(magnitude.ok()?);
            with_type!(Some(number), T::try_from(value).ok()?.to_le_bytes().into(); I8 i8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64)
        }
    })
}
