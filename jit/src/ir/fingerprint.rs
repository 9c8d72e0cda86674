//! The bytes that a cache key is made from.

use std::hash::{Hash, Hasher};

use super::{Function, Module, Region, StoredPointer, Variable};

/// Bytes that differ between any two modules that differ in more than their positions and file names. They are the same
/// only within one build of the compiler.
pub fn fingerprint(module: &Module) -> Vec<u8> {
    let mut bytes = Bytes(Vec::with_capacity(4096));
    [module.variables.len(), module.functions.len(), module.kernels.len()].hash(&mut bytes);
    for Variable { name, space, size, align, bytes: initial, pointers, pos: _ } in &module.variables {
        (name, space, size, align, initial, pointers.len()).hash(&mut bytes);
        pointers.iter().for_each(|StoredPointer { offset, target, addend }| (offset, target, addend).hash(&mut bytes));
    }
    for function in &module.functions {
        (&function.name, &function.results, function.inlining).hash(&mut bytes);
        write_region(function, &function.body, &mut bytes);
    }
    module.entries().for_each(|kernel| (&kernel.signature, kernel.function).hash(&mut bytes));
    bytes.0
}

fn write_region(function: &Function, region: &Region, bytes: &mut Bytes) {
    let write_values = |values: &[super::Value], bytes: &mut Bytes| {
        values.len().hash(bytes);
        values.iter().for_each(|&value| (value, function.ty(value), function.as_constant(value)).hash(bytes));
    };
    write_values(&region.params, bytes);
    region.insts.len().hash(bytes);
    for inst in &region.insts {
        (&inst.op, inst.regions.len()).hash(bytes);
        write_values(&inst.args, bytes);
        write_values(&inst.results, bytes);
        inst.regions.iter().for_each(|region| write_region(function, region, bytes));
    }
}

struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Lengths and variants are nearly always small.
    fn write_usize(&mut self, number: usize) {
        if number < 255 {
            self.0.push(number as u8);
        } else {
            self.0.push(255);
            self.write_u64(number as u64);
        }
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
