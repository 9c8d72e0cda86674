//! The interpreter refuses undefined behaviour that devices tolerate.

use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::verify;

use crate::module;

#[test]
fn undefined_behaviour_is_an_error() {
    let cases = [
        ("%p: ptr.global = offset(%out, 8:i64) store[4](%p, 1:i32)", "outside"),
        ("%p: ptr.global = offset(%out, 2:i64) store[4](%p, 1:i32)", "align"),
        ("store[4](null:ptr.global, 1:i32)", "null"),
        ("%n: i64 = ptr_to_int(%out) %p: ptr.local = int_to_ptr(%n) store[4](%p, 1:i32)", "local"),
        ("loop[^l]() { continue[^l]() }", "fuel"),
        (
            "%i: i64 = local_id[0]() %first: bool = eq(%i, 0:i64)
             if[^i](%first) { barrier[acq_rel group local]() break[^i]() } { break[^i]() }",
            "barrier",
        ),
    ];
    for (body, words) in cases {
        let module = module("", body);
        let launch = InterpretedLaunch { fuel: 1000, ..InterpretedLaunch::new(&[2], &[2]) };
        let outcome = interp::run(
            verify(&module).unwrap(),
            "k",
            launch,
            &mut [InterpretedArgument::Buffer(vec![0; 8])],
        );
        let message = outcome.expect_err(body).message;
        assert!(message.contains(words), "{body}: {message}");
    }
}

#[test]
fn a_launch_prints_and_reports_the_first_fault() {
    let module = module(
        "variable @f constant size 4 align 1 bytes \"25642c\"",
        "%f: ptr.constant = address[@f]() %i: i64 = global_id[0]() %r: i32 = print(%f, %i) \
         fault[zero_step 7](%i, 5:i64)",
    );
    let outcome = interp::run(
        verify(&module).unwrap(),
        "k",
        InterpretedLaunch::new(&[3], &[1]),
        &mut [InterpretedArgument::Buffer(vec![])],
    )
    .unwrap();
    assert_eq!(
        (&outcome.printed[..], outcome.fault.map(|fault| (fault.site, fault.operands))),
        (&b"0,1,2,"[..], Some((7, [0, 5])))
    );
}
