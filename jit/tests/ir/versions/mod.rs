//! The text of every version still opens.

use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{text, verify};

/// Each sample halves the running sums of four numbers. Add one for each version, and never change
/// one.
#[test]
fn every_version_of_the_text_keeps_its_meaning() {
    for sample in [include_str!("1.ir"), include_str!("2.ir")] {
        let module = text::parse("sample.ir", sample).unwrap();
        let words = |words: [i32; 8]| words.map(i32::to_le_bytes).concat();
        let mut arguments = [InterpretedArgument::Buffer(words([0, 0, 0, 0, 2, 4, 6, 8]))];
        let launch = InterpretedLaunch::new(&[4], &[4]);
        interp::run(verify(&module).unwrap(), "k", launch, &mut arguments).unwrap();
        let [InterpretedArgument::Buffer(found)] = arguments else { unreachable!() };
        assert_eq!(found, words([1, 3, 6, 10, 2, 4, 6, 8]));
    }
}
