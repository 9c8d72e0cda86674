//! Gives text that earlier releases wrote the meaning that it had there.

use crate::ir::{Builder, Element, EntryPoint, KernelParamKind, Module, Number, Type, Values};

const HALF: KernelParamKind = KernelParamKind::Value(Element::Numbers(Number::F16, 1));

/// Lets a function take a kernel's `value f16` parameter as the i16 with its bits.
pub fn accept_halves_as_bits(module: &mut Module) {
    for index in 0..module.kernels.len() {
        if !halves_taken_as_bits(module, &module.kernels[index]).is_empty() {
            add_converting_function(module, index);
        }
    }
    // Only `enqueue` passes a child's arguments, and it passes the bits.
    for child in 0..module.children.len() {
        for param in halves_taken_as_bits(module, &module.children[child]) {
            module.children[child].signature.params[param].kind =
                KernelParamKind::Value(Element::Numbers(Number::U16, 1));
        }
    }
}

/// Returns the indices of the parameters that are f16 in the signature, and i16 in the function.
fn halves_taken_as_bits(module: &Module, kernel: &EntryPoint) -> Vec<usize> {
    let function = &module[kernel.function];
    let pairs = kernel.signature.params.iter().zip(function.params());
    pairs
        .enumerate()
        .filter(|(_, (param, value))| param.kind == HALF && function.ty(**value) == Type::I16)
        .map(|(index, _)| index)
        .collect()
}

/// Gives a kernel a new function, which calls its old one with the bits of its halves.
fn add_converting_function(module: &mut Module, index: usize) {
    let kernel = &module.kernels[index];
    let inner = &module[kernel.function];
    let types: Vec<_> = kernel.signature.params.iter().map(|param| param.kind.ty()).collect();
    let mut builder = Builder::new(&inner.name, &types, &[]);
    builder.pos = inner.pos;
    builder.function.pos = inner.pos;
    let mut args: Values = (0..types.len()).map(|param| builder.param(param)).collect();
    for param in halves_taken_as_bits(module, kernel) {
        args[param] = builder.reinterpret(args[param], Type::I16);
    }
    builder.call(kernel.function, &args, &[]);
    module.kernels[index].function = module.add_function(builder.finish());
}
