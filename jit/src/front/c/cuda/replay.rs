//! Goes to other tokens and comes back, tries things that may fail, and limits the work of both.

use super::CudaParser;
use super::body::Body;
use super::cleanup::Cleanup;
use super::entity::{Progress, ScopeId, Variable};
use crate::diagnostic::Severity;
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;

/// How deeply the instances of templates may depend on each other.
pub const MAX_TEMPLATE_DEPTH: u32 = 1024;
/// How many tokens may be parsed in all, besides an allowance for each token of the program.
const WORK_BUDGET: usize = 1 << 23;
const WORK_PER_TOKEN: usize = 128;
/// How many tokens it counts as to go to other tokens and come back.
const TOKENS_PER_VISIT: usize = 32;
/// The most notes that say how an error was reached.
const MAX_NOTES: usize = 10;

pub struct Limits {
    work: usize,
    template_depth: u32,
}

impl Limits {
    pub fn new(tokens: usize) -> Self {
        Self { work: WORK_BUDGET + tokens * WORK_PER_TOKEN, template_depth: 0 }
    }
}

/// The state of the parser that depends on where it is.
pub struct ParseContext {
    pub scope: ScopeId,
    pub nesting: u32,
    pub chain: u32,
    /// Whether a `>` ends a list of template arguments here.
    pub in_angles: bool,
    /// The element that the name of a pack stands for.
    pub pack_index: Option<usize>,
    /// Whether only the types of expressions matter, as in `sizeof`.
    pub is_unevaluated: bool,
    /// Whether the current part of an expression may be skipped at run time.
    pub is_conditional: bool,
    /// The pointer `this`.
    pub this: Option<Variable>,
    /// The temporaries that the end of the current full expression destroys.
    pub temporaries: Vec<Cleanup>,
    pub body: Option<Box<Body>>,
}

impl ParseContext {
    pub fn new(scope: ScopeId) -> Self {
        Self {
            scope,
            nesting: 0,
            chain: 0,
            in_angles: false,
            pack_index: None,
            is_unevaluated: false,
            is_conditional: false,
            this: None,
            temporaries: Vec::new(),
            body: None,
        }
    }
}

impl CudaParser<'_> {
    pub(super) fn spend(&mut self, tokens: usize) -> Result<()> {
        match self.limits.work.checked_sub(tokens) {
            _ if self.c.cx.is_stopped() => Err(Reported),
            Some(rest) => {
                self.limits.work = rest;
                Ok(())
            }
            None => Err(self.c.cx.fatal(
                self.peek().span(),
                format!(
                    "templates and overloads exceed the limit of {WORK_BUDGET} parsed tokens; \
                     instantiate fewer of them"
                ),
            )),
        }
    }

    /// Parses from the token `at` in `scope`, outside any function, and comes back.
    pub(super) fn parse_at<T>(
        &mut self,
        at: usize,
        scope: ScopeId,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let context = std::mem::replace(&mut self.context, ParseContext::new(scope));
        let bodies = std::mem::take(&mut self.c.bodies);
        let result = self.splice_from(at, scope, read);
        self.context = context;
        self.c.bodies = bodies;
        result
    }

    /// Parses from the token `at` in `scope`, as a part of the current expression, and comes back.
    pub(super) fn splice_from<T>(
        &mut self,
        at: usize,
        scope: ScopeId,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.spend(TOKENS_PER_VISIT)?;
        let levels = u32::from(self.entities[scope].in_template);
        if self.limits.template_depth + levels > MAX_TEMPLATE_DEPTH {
            return Err(self.too_many_instances(self.peek().span()));
        }
        self.limits.template_depth += levels;
        let outer_at = std::mem::replace(&mut self.c.at, at);
        let outer_scope = std::mem::replace(&mut self.context.scope, scope);
        let in_angles = std::mem::take(&mut self.context.in_angles);
        let contracts = self.c.contracts;
        let result = self.nested(read);
        let length = self.c.at.saturating_sub(at);
        self.c.at = outer_at;
        self.c.contracts = contracts;
        self.context.scope = outer_scope;
        self.context.in_angles = in_angles;
        self.limits.template_depth -= levels;
        self.spend(length)?;
        result
    }

    pub(super) fn too_many_instances(&mut self, span: SourceSpan) -> Reported {
        let message = format!(
            "instances of templates exceed the limit of {MAX_TEMPLATE_DEPTH} levels; does a \
             recursion lack its last case?"
        );
        self.c.cx.fatal(span, message)
    }

    /// Runs `attempt` without reporting its errors. If it fails, the position is as before.
    pub(super) fn quietly<T>(&mut self, attempt: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        let start = self.c.at;
        let was_muted = std::mem::replace(&mut self.c.cx.is_muted, true);
        let result = attempt(self);
        self.c.cx.is_muted = was_muted;
        if result.is_err() {
            self.c.at = start;
        }
        result.ok()
    }

    /// Parses or builds something of which only the type matters.
    pub(super) fn unevaluated<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let was_unevaluated = std::mem::replace(&mut self.context.is_unevaluated, true);
        let result = read(self);
        self.context.is_unevaluated = was_unevaluated;
        result
    }

    /// Returns the state of something after an attempt to work it out. A failure that was not
    /// reported is forgotten, so that a later use reports it.
    pub(super) fn progress_after<T: Clone>(&self, result: &Result<T>) -> Progress<T> {
        match result {
            Ok(value) => Progress::Done(value.clone()),
            Err(_) if self.c.cx.is_muted => Progress::Pending,
            Err(_) => Progress::Failed,
        }
    }

    /// Adds a note to the last error, on how the parser came to it.
    #[cold]
    pub(super) fn note_path(&mut self, span: SourceSpan, message: impl FnOnce(&Self) -> String) {
        let diagnostics = self.c.cx.diagnostics.iter().rev();
        let notes = diagnostics.take_while(|it| it.severity == Severity::Note).count();
        if notes < MAX_NOTES && !self.c.cx.is_muted {
            self.c.cx.note(span, message(self));
        }
    }
}
