//! The inliner's limits, on input too large for a file test.

use petrary_jit::ir::verify;
use petrary_jit::passes::inline::BarrierInlining;
use petrary_jit::passes::optimise;

#[test]
fn inlining_stays_linear_in_the_source() {
    let mut functions =
        "function $f0(%p: ptr.global) { %x: i32 = load[4 volatile](%p) return() }".to_owned();
    for level in 1..=30 {
        functions += &format!(
            "function $f{level}(%p: ptr.global) {{ call[$f{0}](%p) call[$f{0}](%p) return() }}",
            level - 1
        );
    }
    let module = crate::module(&functions, "call[$f30](%out)");
    let module = optimise(&verify(&module).unwrap(), &[0], BarrierInlining::MayBeCalled).unwrap();
    verify(&module).unwrap();
    let mut instructions = 0;
    for function in &module.functions {
        function.body.walk(&mut |_| instructions += 1);
    }
    assert!(instructions < 30 * 200, "{instructions} instructions");
    assert!((2..20).contains(&module.functions.len()), "{} functions", module.functions.len());
}
