//! Renumbers a function's values and labels, so that the numbers depend only on its instructions.
//!
//! Passes break ties by these numbers. Two functions that differ only in their numbering, as a Rust
//! block and its text form do, must be optimised alike: they share cache entries, and a variant's
//! proofs name values by number.

use super::{Function, Inst, Label, Region, Value, Values};

impl Function {
    /// Returns a copy whose values and labels are numbered in order of first appearance.
    pub fn renumbered(&self) -> Self {
        let mut renumberer = Renumberer {
            old: self,
            new: Self::new(self.name.clone()),
            values: vec![None; self.value_count()],
            labels: vec![None; self.label_count()],
        };
        let body = renumberer.region(&self.body);
        let mut function = renumberer.new;
        function.body = body;
        function.results.clone_from(&self.results);
        function.inlining = self.inlining;
        function.pos = self.pos;
        function
    }
}

struct Renumberer<'a> {
    old: &'a Function,
    new: Function,
    /// The new value for each old one that has appeared.
    values: Vec<Option<Value>>,
    labels: Vec<Option<Label>>,
}

impl Renumberer<'_> {
    fn region(&mut self, region: &Region) -> Region {
        let params = self.values(&region.params);
        let insts = region.insts.iter().map(|inst| self.inst(inst)).collect();
        Region { params, insts }
    }

    fn inst(&mut self, inst: &Inst) -> Inst {
        let mut op = inst.op.clone();
        if let Some(label) = op.label_mut() {
            *label = *self.labels[label.index()].get_or_insert_with(|| self.new.new_label());
        }
        let args = self.values(&inst.args);
        let regions = inst.regions.iter().map(|region| self.region(region)).collect();
        let results = self.values(&inst.results);
        Inst { op, args, results, regions, unrolling: inst.unrolling, pos: inst.pos }
    }

    fn values(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn value(&mut self, value: Value) -> Value {
        let ty = self.old.ty(value);
        *self.values[value.index()].get_or_insert_with(|| match self.old.as_constant(value) {
            Some(bits) => self.new.constant(ty, bits),
            None => self.new.new_value(ty),
        })
    }
}
