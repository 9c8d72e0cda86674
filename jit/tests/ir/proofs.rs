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
