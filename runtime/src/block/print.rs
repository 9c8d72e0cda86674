//! `println!`. A kernel sends the values' bits, and the host gives them to Rust's own `format!`.

use std::any::type_name;
use std::collections::BTreeMap;

use petrary_drivers::sync::Mutex;
use petrary_jit::ir::{Op, Space, Type};
use petrary_jit::print::Printed;

use super::context::Context;
use super::spot::Spot;
use super::types::Data;
use super::value::{Val, conjure};

type Show = fn(&mut dyn FnMut() -> u64) -> String;

/// By the text that a kernel sends in place of a format of C's.
static FORMATS: Mutex<BTreeMap<Vec<u8>, Show>> = Mutex::new(BTreeMap::new());

fn with_formats<T>(work: impl FnOnce(&mut BTreeMap<Vec<u8>, Show>) -> T) -> T {
    let _no_fork = petrary_drivers::fork::block_forks();
    work(&mut FORMATS.lock())
}

/// Its method is found through any references.
pub trait Printable: Sized {
    fn devices_print_only_data(self) -> Self {
        self
    }
}

impl<T: Data> Printable for T {}

/// `format` is the macro's text, and `F` gives the output for the values.
pub fn print<T: Data, F: Copy + Fn(T) -> String>(format: &str, values: Val<T>, _: F, cx: &Context) {
    let name = format!("Rust {format:?} {} {}", type_name::<T>(), type_name::<F>()).into_bytes();
    let mut args = vec![cx.data(Space::Constant, [&name[..], &[0]].concat(), 1)];
    with_formats(|formats| formats.insert(name, |words| conjure::<F>()(T::device_read(words))));
    let atoms = Spot::temporary(cx, values.into_item()).atoms(cx);
    let mut ir = cx.ir();
    for atom in atoms {
        let ty = ir.ty(atom);
        let bits = if ty.is_float() { ir.reinterpret(atom, ty.as_int()) } else { atom };
        args.push(ir.resize(bits, Type::I64, false));
    }
    ir.value(Op::Print, &args, Type::I32);
}

/// Appends the text of one record, from either language.
pub fn format(values: &[Printed<'_>], out: &mut Vec<u8>) {
    let show = if let [Printed::Pointer(_, Some(name)), ..] = values {
        with_formats(|formats| formats.get(*name).copied())
    } else {
        None
    };
    let Some(show) = show else { return petrary_jit::print::format(values, out) };
    let mut words =
        values[1..].iter().map(|value| if let Printed::Integer(bits) = value { *bits } else { 0 });
    // A user's `Display` may panic, and this is no thread of theirs.
    let text = std::panic::catch_unwind(move || show(&mut || words.next().unwrap_or(0)));
    out.extend(text.as_deref().unwrap_or("(formatting panicked)\n").as_bytes());
}
