//! The proofs of variants. `../files/variants` shows the code that they give.

use petrary_jit::ir::text;
use petrary_jit::variant::{Prover, Variant};
use petrary_target::target::{CodeFormat, TargetSpec};

use crate::launch::HundredItems;

fn target() -> TargetSpec {
    TargetSpec::modest(CodeFormat::Ptx { sm: 90 })
}

#[test]
fn code_without_a_check_serves_only_launches_that_cannot_fail_it() {
    let module = text::parse("test.ir", include_str!("../files/variants/proved-check.ir")).unwrap();
    let prover = Prover::new(&module, 0, &target()).unwrap();
    let [enough, short] = [3299, 3298]
        .map(|buffer_bytes| prover.proofs(&prover.premises(&HundredItems { buffer_bytes })));
    let variant = |proofs: &Vec<_>| Variant { proofs: proofs.clone(), ..Variant::default() };
    assert!(variant(&short).follows_from(&enough));
    assert!(!variant(&enough).follows_from(&short));
}

#[test]
fn a_value_that_no_check_depends_on_needs_no_new_proof() {
    let module = crate::module("", "%len: i64 = buffer_size[0]() store[8](%out, %len)");
    let prover = Prover::new(&module, 0, &target()).unwrap();
    let premises = |buffer_bytes| prover.premises(&HundredItems { buffer_bytes });
    assert!(premises(8) == premises(16));
}

#[test]
fn only_a_count_of_bits_is_known_to_be_small() {
    use petrary_jit::analysis::{bounds, definitions::Definitions};
    for (op, expected) in [("popcount", bounds::TRUE), ("reverse_bits", 0)] {
        let body =
            format!("%x: i32 = load[4](%out)\n%y: i32 = {op}(%x)\n%z: bool = ule(%y, 32:i32)");
        let function = &crate::module("", &body).functions[0];
        let facts = bounds::facts(function, &Definitions::of(function), &[]);
        assert_eq!(facts[function.body.insts[2].result().index()], expected, "{op}");
    }
}
