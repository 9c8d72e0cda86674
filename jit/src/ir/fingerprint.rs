//! Serialises a module for the cache's keys.

use std::hash::{Hash, Hasher};

use super::{Function, KernelParam, Module, Op, Region, Signature, StoredPointer, Value, Variable};

/// Returns bytes that identify a module within one build of the compiler. They leave out source
/// positions, the numbering of values and labels, file names and the names of parameter types, so a
/// module and its parsed text have the same fingerprint. Positions and files do count if the module
/// [keeps its lines](Module::keeps_lines) or is checked.
pub fn fingerprint(module: &Module) -> Vec<u8> {
    let mut bytes = ByteCollector(Vec::with_capacity(4096));
    [module.variables.len(), module.functions.len(), module.kernels.len()].hash(&mut bytes);
    (module.loose_division, module.common_bytes).hash(&mut bytes);
    for Variable { name, space, size, align, bytes: initial, pointers, pos: _ } in &module.variables
    {
        (name, space, size, align, initial, pointers.len()).hash(&mut bytes);
        for StoredPointer { offset, target, addend } in pointers.iter() {
            (offset, target, addend).hash(&mut bytes);
        }
    }
    for function in &module.functions {
        (&function.name, &function.results, function.inlining).hash(&mut bytes);
        let values = HandleNumbering::new(function.value_count());
        let labels = HandleNumbering::new(function.label_count());
        FunctionHasher { function, values, labels, bytes: &mut bytes }.region(&function.body);
    }
    for kernel in module.entries() {
        let Signature {
            name,
            params,
            required_group_size,
            required_sub_group_size,
            non_uniform_groups,
            max_group_items,
            is_cuda,
            restricts_pointers: _,
            hints: _,
        } = &kernel.signature;
        (name, params.len(), required_group_size, non_uniform_groups, kernel.function)
            .hash(&mut bytes);
        (required_sub_group_size, max_group_items, is_cuda).hash(&mut bytes);
        // A Rust type's name includes its crate's, and changes between versions of rustc.
        for KernelParam { name, type_name: _, kind } in params.iter() {
            (name, kind).hash(&mut bytes);
        }
    }
    // Such code includes source positions, for a profiler or for its own reports.
    if module.keeps_lines || module.checks.are_on() {
        (module.keeps_lines.then_some(&module.files), module.checks, &module.slot_names)
            .hash(&mut bytes);
        for function in &module.functions {
            function.pos.hash(&mut bytes);
            function.body.walk(&mut |inst| inst.pos.hash(&mut bytes));
        }
    }
    bytes.0
}

/// Numbers handles from 1, in the order in which they first appear.
struct HandleNumbering {
    numbers: Vec<u32>,
    count: u32,
}

impl HandleNumbering {
    fn new(handles: usize) -> Self {
        Self { numbers: vec![0; handles], count: 0 }
    }

    fn of(&mut self, handle: usize) -> u32 {
        if self.numbers[handle] == 0 {
            self.count += 1;
            self.numbers[handle] = self.count;
        }
        self.numbers[handle]
    }
}

struct FunctionHasher<'a> {
    function: &'a Function,
    values: HandleNumbering,
    labels: HandleNumbering,
    bytes: &'a mut ByteCollector,
}

impl FunctionHasher<'_> {
    fn region(&mut self, region: &Region) {
        self.values(&region.params);
        region.insts.len().hash(self.bytes);
        for inst in &region.insts {
            let mut op = inst.op.clone();
            if let Some(label) = op.label_mut() {
                label.0 = self.labels.of(label.index());
            }
            if let Op::Loop(_) = op {
                inst.unrolling.hash(self.bytes);
            }
            (op, inst.regions.len()).hash(self.bytes);
            self.values(&inst.args);
            self.values(&inst.results);
            for region in &inst.regions {
                self.region(region);
            }
        }
    }

    fn values(&mut self, values: &[Value]) {
        values.len().hash(self.bytes);
        for &value in values {
            let bits_or_number =
                self.function.as_constant(value).ok_or_else(|| self.values.of(value.index()));
            (self.function.ty(value), bits_or_number).hash(self.bytes);
        }
    }
}

/// A hasher that only collects its input.
struct ByteCollector(Vec<u8>);

impl Hasher for ByteCollector {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Writes one byte where it can, since lengths and discriminants are nearly always small.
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
