//! `print!` and `println!`. A kernel sends the bits of the values, and the host passes them to
//! Rust's own `format!`.

use std::any::type_name;

use petrary_jit::ir::{Op, Space, Type};

use crate::context::StagingContext;
use crate::types::Data;
use crate::values::place::RawPlace;
use crate::values::typed::{TypedValue, closure_from_type};

/// The host's half of one `print!`.
pub struct PrintFormatter {
    /// The string that the kernel sends in place of a `printf` format.
    pub key: Vec<u8>,
    /// Returns the text, given a source of the scalars that the kernel sent.
    pub format: fn(&mut dyn FnMut() -> u64) -> String,
}

/// Finds the data behind any references, by a method call. The method's name is what rustc's error
/// shows for a type that is not data.
pub trait PrintableData: Sized {
    fn devices_print_only_data(self) -> Self {
        self
    }
}

impl<T: Data> PrintableData for T {}

/// Emits a `print!`. `format` is the macro's source text, and `F` formats the values on the host.
pub fn print<T: Data, F: Copy + Fn(T) -> String>(
    format: &str,
    values: TypedValue<T>,
    _: F,
    cx: &StagingContext,
) {
    let key = format!("Rust {format:?} {} {}", type_name::<T>(), type_name::<F>()).into_bytes();
    let mut args = vec![cx.constant_data(Space::Constant, [&key[..], &[0]].concat(), 1)];
    cx.add_formatter(PrintFormatter {
        key,
        format: |scalars| closure_from_type::<F>()(T::device_read(scalars)),
    });
    let scalars = RawPlace::temporary(cx, values.into_raw()).scalars(cx);
    let mut ir = cx.ir();
    for scalar in scalars {
        let ty = ir.ty(scalar);
        let bits = if ty.is_float() { ir.reinterpret(scalar, ty.as_int()) } else { scalar };
        args.push(ir.resize(bits, Type::I64, false));
    }
    ir.value(Op::Print, &args, Type::I32);
}
