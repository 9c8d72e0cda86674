//! A module whose kernels are compiled one at a time. Work on the whole module is done only once,
//! or else compiling all its kernels would take quadratic time.

mod variables;

use std::sync::OnceLock;

use self::variables::VariablePruner;
use crate::compile::with_stack_for;
use crate::diagnostic::Diagnostic;
use crate::ir::{self, Module, Verified};
use crate::passes::extract::extract;

/// The stack for copying one level of nested constructs, with a wide margin.
const STACK_BYTES_PER_LEVEL: usize = 8 << 10;

/// A module that the compilations of its kernels share.
pub struct SharedModule {
    module: Module,
    facts: OnceLock<Result<ExtractionFacts, Diagnostic>>,
}

/// What extracting a kernel needs to know of a whole module, which has passed the verifier.
struct ExtractionFacts {
    /// The deepest nesting in any function.
    depth: usize,
    pruner: Option<VariablePruner>,
}

impl SharedModule {
    pub fn new(module: Module) -> Self {
        Self { module, facts: OnceLock::new() }
    }

    /// Returns the whole module, which may not have been verified.
    pub fn whole(&self) -> &Module {
        &self.module
    }

    /// Runs `work`, with enough stack, on a verified module that has the kernels with these
    /// indices. `work` also gets the indices that the kernels have in that module.
    pub fn with_kernels<T>(
        &self,
        kernels: &[usize],
        work: impl FnOnce(Verified<'_>, &[usize]) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        if kernels.len() == self.module.kernels.len() {
            return with_stack_for(&self.module, || work(verify(&self.module)?, kernels));
        }
        let facts = self.facts()?;
        let stack_bytes = (64 + facts.depth) * STACK_BYTES_PER_LEVEL;
        stacker::maybe_grow(stack_bytes, stack_bytes, || {
            let part = match &facts.pruner {
                Some(pruner) => pruner.extract(&self.module, kernels),
                None => extract(&self.module, kernels),
            };
            let indices = Vec::from_iter(0..kernels.len());
            with_stack_for(&part, || work(verify(&part)?, &indices))
        })
    }

    /// Verifies and examines the whole module, at the first call.
    fn facts(&self) -> Result<&ExtractionFacts, Diagnostic> {
        let examine = || {
            let module = verify(&self.module)?;
            let depths = module.functions.iter().map(|function| function.body.depth());
            Ok(ExtractionFacts {
                depth: depths.max().unwrap_or(0),
                pruner: VariablePruner::new(&module)?,
            })
        };
        let facts = self.facts.get_or_init(|| with_stack_for(&self.module, examine));
        facts.as_ref().map_err(Clone::clone)
    }
}

/// Runs the verifier, and makes a diagnostic of its error.
pub fn verify(module: &Module) -> Result<Verified<'_>, Diagnostic> {
    ir::verify(module).map_err(|invalid| {
        Diagnostic::error(format!("invalid IR {invalid}")).at(module.location(invalid.pos))
    })
}
