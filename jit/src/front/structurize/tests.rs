//! Runs structurised graphs on the interpreter, without any source language.

use super::*;
use crate::interp::{self, InterpretedArgument, InterpretedLaunch};
use crate::ir::{
    self, Element, EntryPoint, KernelParam, KernelParamKind, Module, Number, Signature, Space,
};

const EXIT: LabelId = LabelId(99);

/// Writes blocks that each append their label to a decimal trace. A block with a jump consumes
/// one bit of the path, and takes the jump if that bit is set.
struct TraceWriter<'a> {
    builder: Builder,
    targets: JumpTargets,
    blocks: &'a [LabelledBlock],
    path: Value,
    trace: Value,
    written: Vec<usize>,
}

impl BlockWriter for TraceWriter<'_> {
    fn output(&mut self) -> (&mut Builder, &mut JumpTargets) {
        (&mut self.builder, &mut self.targets)
    }

    fn write_block(&mut self, index: usize) {
        self.written.push(index);
        let block = &self.blocks[index];
        let builder = &mut self.builder;
        let trace = builder.load(self.trace, Type::I64);
        let trace = builder.binary_imm(Binary::Mul, trace, 10);
        let trace = builder.binary_imm(Binary::Add, trace, block.label.0.into());
        builder.store(self.trace, trace);
        for &target in &block.jumps {
            let path = builder.load(self.path, Type::I64);
            let rest = builder.binary_imm(Binary::UShr, path, 1);
            builder.store(self.path, rest);
            let bit = builder.binary_imm(Binary::And, path, 1);
            let is_taken = builder.compare_imm(Compare::Ne, bit, 0);
            builder.begin_if(is_taken);
            self.targets.jump(builder, target);
            builder.end(&[]);
        }
    }
}

/// Follows a path through the graph directly, and returns its trace.
fn expected_trace(blocks: &[LabelledBlock], mut path: u64) -> u64 {
    let mut trace = 0;
    let mut label = blocks[0].label;
    while let Some(block) = blocks.iter().find(|block| block.label == label) {
        trace = trace * 10 + u64::from(label.0);
        label = block.next.unwrap();
        if let [target] = block.jumps[..] {
            if path & 1 == 1 {
                label = target;
            }
            path >>= 1;
        }
    }
    trace
}

#[test]
fn an_irreducible_graph_runs_every_path_and_duplicates_no_block() {
    let block = |label, jump, next| LabelledBlock {
        label: LabelId(label),
        jumps: vec![LabelId(jump)],
        next: Some(next),
    };
    // Block 1 enters the cycle of 2, 3 and 4 at either 2 or 3. Block 6 is unreachable.
    let blocks = [
        block(1, 3, LabelId(2)),
        block(2, 5, LabelId(3)),
        block(3, 2, LabelId(4)),
        block(4, 3, LabelId(5)),
        block(5, 5, EXIT),
        block(6, 2, EXIT),
    ];
    let mut builder = Builder::new("k", &[Type::Ptr(Space::Global)], &[]);
    let path = builder.param(0);
    let trace = builder.offset_imm(path, 8);
    let scope = builder.scope();
    let targets = JumpTargets::default();
    let mut writer =
        TraceWriter { builder, targets, blocks: &blocks, path, trace, written: Vec::new() };
    structurize(&mut writer, &blocks, EXIT, scope);
    writer.written.sort_unstable();
    assert_eq!(writer.written, [0, 1, 2, 3, 4]);

    let mut module = Module::default();
    let function = module.add_function(writer.builder.finish());
    let kind = KernelParamKind::Buffer(Space::Global, Element::Numbers(Number::U64, 1));
    let params = vec![KernelParam { name: "words".into(), type_name: "u64".into(), kind }];
    let signature = Signature { name: "k".into(), params, ..Signature::default() };
    module.kernels.push(EntryPoint { signature, function });
    for path in 0..256u64 {
        let mut arguments = [InterpretedArgument::Buffer([path, 0].map(u64::to_le_bytes).concat())];
        let verified = ir::verify(&module).unwrap();
        interp::run(verified, "k", InterpretedLaunch::new(&[1], &[1]), &mut arguments).unwrap();
        let [InterpretedArgument::Buffer(bytes)] = arguments else { unreachable!() };
        let trace = u64::from_le_bytes(bytes[8..].try_into().unwrap());
        assert_eq!(trace, expected_trace(&blocks, path), "path {path:#b}");
    }
}
