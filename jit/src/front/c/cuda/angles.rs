//! Finds the `>` that closes a `<`, where the names before other `<` may be unknown or not yet bound.

use rustc_hash::FxHashSet;

use super::CudaParser;
use super::entity::{DeclarationKind, Entity};
use super::scope::{Binding, Target};
use super::skip::{is_terminator, is_type_word};
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, TokenKind};

/// What a `<` does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LessSign {
    Opens,
    Compares,
    /// It follows a name that is not known, such as a template from a skipped header.
    Unknown,
}

impl CudaParser<'_> {
    /// Notes the comparisons in the declaration that starts with the template header at `header`.
    /// Its parameters are in no scope while it is indexed, so only their spelling can tell.
    pub(super) fn note_comparisons(&mut self, header: usize) {
        use TokenKind::{Assign, ColonColon, Comma, Ellipsis, Greater, Identifier, Less};
        let mut end = header;
        while !is_terminator(self.kind_at(end)) && self.kind_at(end) != TokenKind::OpenBrace {
            end = self.after(end);
        }
        // Host code that cannot be understood is tried again and again.
        if self.spend(end - header).is_err() {
            return;
        }
        let mut values = FxHashSet::default();
        let mut types = FxHashSet::default();
        for at in header + 1..end {
            if self.kind_at(at) != Identifier {
                continue;
            }
            let name = self.c.tokens[at].symbol;
            let before = at - 1 - usize::from(self.kind_at(at - 1) == Ellipsis);
            match (self.kind_at(before), self.kind_at(at + 1)) {
                (
                    TokenKind::Keyword(Keyword::Class | Keyword::Typename),
                    Comma | Greater | Assign,
                ) => {
                    types.insert(name);
                }
                (TokenKind::Keyword(word), Comma | Greater | Assign) if is_type_word(word) => {
                    values.insert(name);
                }
                (Identifier, Comma | Greater | Assign) => _ = values.insert(name),
                (ColonColon, Less) if types.contains(&self.c.tokens[at - 2].symbol) => {
                    self.index.comparisons.insert(at + 1);
                }
                (ColonColon | TokenKind::Keyword(Keyword::Template), _) => {}
                (_, Less) if values.contains(&name) => _ = self.index.comparisons.insert(at + 1),
                _ => {}
            }
        }
    }

    /// Returns whether the nearest declarations of a name are of a variable or a constant. It
    /// parses nothing.
    pub(super) fn names_value(&self, name: SymbolId) -> bool {
        let is_value = |binding: &Binding| match binding.target {
            Target::Declared(id) => matches!(
                self.entities[id].kind,
                DeclarationKind::Variable | DeclarationKind::Enumerator
            ),
            Target::Known(ref entity) => {
                matches!(entity, Entity::Variable(_) | Entity::Constant(..) | Entity::Field(_))
            }
        };
        let mut scopes = self.enclosing_scopes(self.context.scope);
        let nearest = scopes.find_map(|scope| self.entities[scope].names.get(&name));
        nearest.is_some_and(|all| all.iter().all(is_value))
    }

    fn less_sign(&mut self, at: usize) -> LessSign {
        use Keyword::*;
        let previous = self.c.tokens[at - 1];
        match previous.kind {
            TokenKind::Keyword(
                Template | StaticCast | ReinterpretCast | ConstCast | DynamicCast,
            ) => {
                return LessSign::Opens;
            }
            TokenKind::Identifier if !self.index.comparisons.contains(&at) => {}
            _ => return LessSign::Compares,
        }
        let before = self.kind_at(at.saturating_sub(2));
        let is_qualified = before == TokenKind::ColonColon && at >= 3;
        let is_member = is_qualified || matches!(before, TokenKind::Dot | TokenKind::Arrow);
        // If this fails, the parser stops at its next step.
        _ = self.load_library(previous.symbol);
        if before == TokenKind::Keyword(Template) {
            LessSign::Opens
        } else if !is_member && self.names_value(previous.symbol) {
            LessSign::Compares
        } else if self.index.template_names.contains(&previous.symbol) {
            LessSign::Opens
        } else if is_qualified
            && (self.text(previous.symbol) == b"value" || self.may_be_dependent(at - 3))
        {
            LessSign::Compares
        } else {
            LessSign::Unknown
        }
    }

    /// Returns whether the qualifier that ends at `at` is a type that may depend on a template's
    /// parameter. A member template of such a type needs the keyword `template`.
    fn may_be_dependent(&self, at: usize) -> bool {
        self.kind_at(at) == TokenKind::Greater
            || matches!(self.local_meaning(self.c.tokens[at].symbol), Some((Entity::Type(_), _)))
    }

    /// Returns the index after the `>` that closes the `<` at `start`, if one does.
    pub(super) fn after_angles(&mut self, start: usize) -> Option<usize> {
        // An unknown name within is more likely to be a template than to be compared.
        self.scan_angles(start, true).or_else(|| self.scan_angles(start, false))
    }

    fn scan_angles(&mut self, start: usize, unknown_opens: bool) -> Option<usize> {
        let mut depth = 1;
        let mut at = start + 1;
        while depth > 0 {
            self.spend(1).ok()?;
            match self.kind_at(at) {
                TokenKind::Less => match self.less_sign(at) {
                    LessSign::Opens => depth += 1,
                    LessSign::Unknown if unknown_opens => depth += 1,
                    _ => {}
                },
                TokenKind::Greater => depth -= 1,
                TokenKind::OpenBrace if unknown_opens => return None,
                kind if is_terminator(kind) => return None,
                _ => {}
            }
            at = self.after(at);
        }
        Some(at)
    }

    /// Skips a list of template arguments, and returns where it started if there was one.
    pub(super) fn skip_angles(&mut self) -> Option<usize> {
        let start = self.c.at;
        if !self.is(TokenKind::Less) {
            return None;
        }
        self.c.at = self.after_angles(start)?;
        Some(start)
    }

    /// Returns the index of the comma or the bracket that ends the item of a list at `at`.
    pub(super) fn end_of_item(&mut self, mut at: usize, in_angles: bool) -> usize {
        loop {
            let opens = match self.kind_at(at) {
                TokenKind::Comma => return at,
                TokenKind::Greater if in_angles => return at,
                kind if is_terminator(kind) => return at,
                TokenKind::Less => match self.less_sign(at) {
                    // Among template arguments, a qualified name is more likely to be a template.
                    LessSign::Unknown => in_angles && self.kind_at(at - 2) == TokenKind::ColonColon,
                    sign => sign == LessSign::Opens,
                },
                _ => false,
            };
            at = if opens { self.after_angles(at).unwrap_or(at + 1) } else { self.after(at) };
        }
    }
}
