//! What the targets share.

use petrary_jit::ir::{Module, text, verify};
use petrary_jit::target::{Format, SpirVTarget, Target, WgslTarget};
use petrary_jit::{compile, with_stack_for};

/// The input's length chooses among the back ends.
pub fn target(input: &[u8]) -> Target {
    let format = match input.len() % 4 {
        0 => Format::Ptx { sm: 90 },
        1 => Format::SpirV(SpirVTarget::default()),
        2 => Format::Wgsl(WgslTarget::default()),
        _ => Format::OpenClC,
    };
    Target::modest(format)
}

/// A valid module's text reads back as the same, and it compiles or is refused.
pub fn check_valid(module: &Module, target: &Target) {
    with_stack_for(module, || {
        let (verified, printed) = (verify(module).unwrap(), text::print(module));
        let again = text::parse("printed.ir", &printed).unwrap_or_else(|error| panic!("{error}\n{printed}"));
        assert_eq!(text::print(&again), printed);
        let kernels: Vec<_> = (0..module.kernels.len()).collect();
        if !kernels.is_empty() {
            _ = compile(verified, &kernels, target).map_err(|error| error.to_string());
        }
    });
}
