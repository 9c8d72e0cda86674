//! Parses declarations and definitions of functions.

use rustc_hash::FxHashMap;

use super::CParser;
use super::block::BlockCaptures;
use super::declarator::Declarator;
use super::scope::{NameKind, Namespace};
use super::specifier::Specifiers;
use super::statement::BreakTarget;
use crate::front::c::ast::{FunctionDecl, FunctionId, Linkage, StmtId, StmtKind};
use crate::front::c::context::Result;
use crate::front::c::source::{SourceSpan, lossy_text};
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::{CType, SignatureId};
use crate::front::structurize::LabelId;
use crate::ir::{Inlining, Space};

/// A label that the source names.
pub struct NamedLabel {
    pub id: LabelId,
    pub first_mention: Token,
    pub is_defined: bool,
}

impl NamedLabel {
    pub fn undefined(id: LabelId, first_mention: Token) -> Self {
        Self { id, first_mention, is_defined: false }
    }
}

/// The state of a function or block while its body is parsed.
pub struct FunctionBody {
    pub function: FunctionId,
    /// The result type. In a block, it is `None` until the first `return`.
    pub result: Option<CType>,
    pub breakables: Vec<BreakTarget>,
    pub labels: FxHashMap<SymbolId, NamedLabel>,
    /// Whether the body has a `goto`, or a case label nested in another statement.
    pub is_unstructured: bool,
    pub captures: Option<BlockCaptures>,
}

impl FunctionBody {
    pub fn new(function: FunctionId, result: Option<CType>) -> Self {
        Self {
            function,
            result,
            breakables: Vec::new(),
            labels: FxHashMap::default(),
            is_unstructured: false,
            captures: None,
        }
    }
}

impl CParser<'_> {
    pub fn new_function(
        &mut self,
        name: SymbolId,
        span: SourceSpan,
        signature: SignatureId,
    ) -> FunctionId {
        let function = FunctionDecl {
            name,
            span,
            unit: self.cx.earlier_options.len(),
            linkage: if name == SymbolId::NONE { Linkage::Internal } else { Linkage::External },
            hints: Vec::new(),
            signature,
            params: Vec::new(),
            body: None,
            builtin_body: None,
            is_kernel: false,
            inlining: Inlining::Auto,
            group_size: None,
            sub_group_size: None,
            max_group_items: None,
            is_overloadable: false,
            earlier_overload: None,
        };
        function.add_to(&mut self.program)
    }

    /// Returns a function and its earlier overloads, latest first.
    pub(super) fn overloads(&self, last: Option<FunctionId>) -> impl Iterator<Item = FunctionId> {
        std::iter::successors(last, |&id| self.program[id].earlier_overload)
    }

    pub(super) fn declare_function(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        signature: SignatureId,
    ) -> Result<FunctionId> {
        let &Declarator { name, attributes, .. } = declarator;
        let last = match self.look_up(name.symbol) {
            NameKind::Function(id) => Some(id),
            _ => None,
        };
        let types = &self.program.types;
        let same = self
            .overloads(last)
            .find(|&id| types.have_same_parameters(self.program[id].signature, signature));
        let id = match (same, last) {
            (Some(id), _)
                if types[self.program[id].signature].result == types[signature].result =>
            {
                id
            }
            (None, Some(last))
                if attributes.is_overloadable || self.program[last].is_overloadable =>
            {
                let id = self.new_function(name.symbol, name.span(), signature);
                self.program[id].earlier_overload = Some(last);
                self.scopes.bind(name.symbol, Namespace::Ordinary, NameKind::Function(id));
                id
            }
            (_, Some(last)) => {
                self.error_at(name, "{} was declared with other types before");
                return Err(self.cx.note(self.program[last].span, "it was declared here"));
            }
            (_, None) => {
                let id = self.new_function(name.symbol, name.span(), signature);
                // A prototype inside a body refers to a function that is defined later at program
                // scope.
                if self.bodies.is_empty() {
                    self.declare(name, NameKind::Function(id))?
                } else {
                    self.scopes.bind_at_program_scope(name.symbol, NameKind::Function(id))
                }
                id
            }
        };
        let hints = attributes
            .hints
            .into_iter()
            .flatten()
            .map(|[start, end]| self.spell(start..end))
            .collect::<Vec<_>>();
        let function = &mut self.program[id];
        function.is_kernel |= specifiers.is_kernel;
        function.linkage = match function.linkage {
            _ if specifiers.storage == Some(Keyword::Static) && !function.is_kernel => {
                Linkage::Internal
            }
            Linkage::External if specifiers.is_inline && !function.is_kernel => Linkage::Inline,
            earlier => earlier,
        };
        if !hints.is_empty() {
            function.hints = hints;
        }
        function.is_overloadable |= attributes.is_overloadable;
        function.inlining = attributes.inlining.unwrap_or(function.inlining);
        function.group_size = attributes.group_size.or(function.group_size);
        function.sub_group_size = attributes.sub_group_size.or(function.sub_group_size);
        Ok(id)
    }

    fn spell(&self, tokens: std::ops::Range<u32>) -> String {
        let tokens = &self.tokens[tokens.start as usize..tokens.end as usize];
        tokens.iter().map(|token| lossy_text(token.spelling(&self.cx.symbols))).collect()
    }

    pub(super) fn define_function(
        &mut self,
        id: FunctionId,
        name: Token,
        signature: SignatureId,
    ) -> Result<()> {
        if !self.bodies.is_empty() {
            return self.fail_at(
                name,
                "{} is defined inside another function; is a `}` missing before it?",
            );
        }
        if self.program[id].body.is_some() {
            self.error_at(name, "{} is already defined");
            return Err(self.cx.note(self.program[id].span, "it was defined here"));
        }
        self.program[id].span = name.span();
        self.program[id].signature = signature;
        let result = self.program.types[signature].result;
        if result != CType::Void {
            self.size_of(result, name.span())?;
        }

        self.function_body(FunctionBody::new(id, Some(result))).map(drop)
    }

    /// Checks the rules for kernels, if the function is one. This runs last, since even a
    /// declaration after the definition can make a function a kernel.
    pub(super) fn check_if_kernel(&mut self, id: FunctionId) {
        let function = &self.program[id];
        let types = &self.program.types;
        if !function.is_kernel {
            return;
        }
        if types[function.signature].result != CType::Void {
            self.cx.error(function.span, "a kernel must return `void`");
        }
        if self.overloads(function.earlier_overload).any(|other| self.program[other].is_kernel) {
            self.cx.error(function.span, "two kernels cannot share a name");
        }
        for param in &types[function.signature].params {
            if param.ty.ty == CType::BOOL {
                self.cx.error_with_help(
                    param.span,
                    "a kernel cannot take a `bool`",
                    "pass an `int` or a `char`",
                );
            }
            if matches!(
                types.pointee(param.ty.ty).and_then(|pointee| pointee.space),
                Some(Space::Private | Space::Generic)
            ) {
                self.cx.error(
                    param.span,
                    "a kernel's pointer must point to the global, constant or local address space",
                );
            }
        }
    }

    /// Declares the parameters and parses the body.
    pub(super) fn function_body(&mut self, body: FunctionBody) -> Result<FunctionBody> {
        let id = body.function;
        self.bodies.push(body);
        let outcome = self.scoped(|this| {
            for param in this.program.types[this.program[id].signature].params.clone() {
                this.size_of_variable(param.ty.ty, param.span)?;
                let variable = this.new_variable(param.name, param.span, param.ty);
                this.program[id].params.push(variable);
                if param.name != SymbolId::NONE {
                    let name = Token {
                        kind: TokenKind::Identifier,
                        flags: 0,
                        len: param.span.len as u8,
                        symbol: param.name,
                        position: param.span.start,
                    };
                    this.declare(name, NameKind::Variable(variable))?;
                }
            }
            this.compound_statement()
        });
        let body = self.bodies.pop().expect("it was pushed above");
        self.finish_body(&body, outcome?);
        Ok(body)
    }

    /// Gives a function its parsed body, and checks the labels in it.
    pub fn finish_body(&mut self, body: &FunctionBody, statement: StmtId) {
        self.program[body.function].body = Some(statement);
        let mut missing: Vec<Token> = body
            .labels
            .values()
            .filter(|label| !label.is_defined)
            .map(|label| label.first_mention)
            .collect();
        missing.sort_by_key(|name| name.position);
        // After an error, a label may only be missing because its statement was skipped.
        if !self.cx.has_errors() {
            for name in missing {
                self.error_at(name, "there is no label {} in this function");
            }
            if body.is_unstructured {
                self.mark_entered(statement);
            }
        }
    }

    /// Sets `is_entered` on the statements that jumps lead into.
    fn mark_entered(&mut self, body: StmtId) {
        const NOWHERE: (u32, u32) = (u32::MAX, 0);
        let join = |a: (u32, u32), b: (u32, u32)| (a.0.min(b.0), a.1.max(b.1));
        let all = self.program[body].first..=body.0;
        // Find the first and the last statement that jump to each label, and then into each
        // statement.
        let mut sources = FxHashMap::default();
        for index in all.clone() {
            let mut mention = |label: LabelId| {
                let (_, last) = sources.entry(label).or_insert((index, index));
                *last = index;
            };
            match &self.program[StmtId(index)].kind {
                &StmtKind::Goto(label) => mention(label),
                StmtKind::Switch(switch) => {
                    for label in switch.cases.iter().map(|&(_, case)| case).chain(switch.default) {
                        mention(label);
                    }
                }
                _ => {}
            }
        }
        let mut into = Vec::new();
        for index in all.clone() {
            let statement = &mut self.program[StmtId(index)];
            let (first, last) = match &statement.kind {
                StmtKind::Label(label) | StmtKind::Case(label) => {
                    sources.get(label).copied().unwrap_or(NOWHERE)
                }
                kind => kind
                    .children()
                    .iter()
                    .map(|child| into[(child.0 - all.start()) as usize])
                    .fold(NOWHERE, join),
            };
            statement.is_entered = first < statement.first || last > index;
            into.push((first, last));
        }
    }
}
