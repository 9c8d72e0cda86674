//! Executes directives: conditionals, includes, `#line` and the rest.

use std::path::{Path, PathBuf};

use super::expand::MacroState;
use super::{Preprocessor, TOKENS_PER_SOURCE_BYTE};
use crate::front::c::context::{MAX_NESTING, Reported, Result};
use crate::front::c::source::{FileId, SourceSpan, lossy_text};
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::warning::Warning;
use crate::front::c::{includes, literal};

/// An `#if` whose `#endif` has not been reached.
pub struct Conditional {
    pub span: SourceSpan,
    was_taken: bool,
    has_else: bool,
}

impl Preprocessor<'_> {
    /// Executes the directive after `hash`, and leaves the lexer at the end of a line or in another
    /// file.
    pub(super) fn directive(&mut self, hash: Token) -> Result<()> {
        let name = self.file.lexer.next(self.cx, true);
        match self.spelling(name) {
            b"" => Ok(()),
            b"define" => self.with_line(|this, line| {
                let macro_name = this.macro_name(name, line)?;
                this.define(macro_name, &line[1..])
            }),
            b"undef" => self.with_line(|this, line| {
                let macro_name = this.macro_name(name, line)?;
                this.macros.undefine(macro_name.symbol);
                Ok(())
            }),
            b"if" | b"ifdef" | b"ifndef" => {
                let was_taken = self.evaluate_condition(name);
                self.file.conditionals.push(Conditional {
                    span: name.span(),
                    was_taken,
                    has_else: false,
                });
                if was_taken { Ok(()) } else { self.skip_groups() }
            }
            b"elif" | b"elifdef" | b"elifndef" | b"else" | b"endif" => {
                if self.next_group(name)? {
                    Ok(())
                } else {
                    self.skip_groups()
                }
            }
            b"include" | b"import" => self.include(name),
            b"pragma" => self.with_line(|this, line| this.pragma(line)),
            b"line" => self.with_line(|this, line| this.renumber(name, line)),
            _ if name.kind == TokenKind::Number => {
                self.with_line(|this, line| this.renumber(name, &[&[name], line].concat()))
            }
            word => {
                let word = lossy_text(word).into_owned();
                let text = lossy_text(self.file.lexer.rest_of_line(self.cx)).trim().to_owned();
                let span = SourceSpan {
                    start: hash.position,
                    len: name.position - hash.position + u32::from(name.len),
                };
                match word.as_str() {
                    "error" => return Err(self.cx.error(span, format!("#error {text}"))),
                    "warning" => self.cx.warn(Warning::Directive, span, format!("#warning {text}")),
                    "ident" | "sccs" => {}
                    _ => return Err(self.cx.error(span, format!("unknown directive `#{word}`"))),
                }
                Ok(())
            }
        }
    }

    fn with_line<T>(
        &mut self,
        use_line: impl FnOnce(&mut Self, &[Token]) -> Result<T>,
    ) -> Result<T> {
        let mut line = self.take_buffer();
        line.extend(
            std::iter::repeat_with(|| self.file.lexer.next(self.cx, true))
                .take_while(|t| t.kind != TokenKind::End),
        );
        let result = use_line(self, &line);
        self.recycle(line);
        result
    }

    fn macro_name(&mut self, directive: Token, line: &[Token]) -> Result<Token> {
        match line.first() {
            Some(&name)
                if name.kind == TokenKind::Identifier && self.spelling(name) != b"defined" =>
            {
                Ok(name)
            }
            other => Err(self
                .cx
                .error(other.unwrap_or(&directive).span(), "expected the name of a macro")),
        }
    }

    pub(super) fn is_defined(&mut self, name: Token) -> bool {
        !matches!(self.macro_state(name), MacroState::Undefined)
    }

    /// Evaluates the condition of any kind of `#if` or `#elif`. A condition with an error is false.
    fn evaluate_condition(&mut self, directive: Token) -> bool {
        let word = self.spelling(directive);
        let asks_defined = word.ends_with(b"def");
        let is_negated = word.ends_with(b"ndef");
        let outcome = self.with_line(|this, line| {
            if !asks_defined {
                return this.condition(line);
            }
            let name = this.macro_name(directive, line)?;
            Ok(this.is_defined(name) != is_negated)
        });
        outcome.unwrap_or(false)
    }

    /// Handles `#elif`, `#else` or `#endif`, and returns whether the text after it is included.
    fn next_group(&mut self, directive: Token) -> Result<bool> {
        let word = self.spelling(directive);
        let is_else = word == b"else";
        let is_end = word == b"endif";
        let Some(mut open) = self.file.conditionals.pop().filter(|open| is_end || !open.has_else)
        else {
            let message = format!("`#{}` has no `#if` to continue", self.cx.name(directive.symbol));
            return Err(self.cx.fatal(directive.span(), message));
        };
        let is_taken = if is_end {
            true
        } else if open.was_taken {
            false
        } else if is_else {
            true
        } else {
            self.evaluate_condition(directive)
        };
        self.file.lexer.rest_of_line(self.cx);
        if !is_end {
            open.was_taken |= is_taken;
            open.has_else = is_else;
            self.file.conditionals.push(open);
        }
        Ok(is_taken)
    }

    fn skip_groups(&mut self) -> Result<()> {
        let mut depth = 0usize;
        let mut is_taken = false;
        while !is_taken {
            let has_directive = self.file.lexer.skip_to_directive(self.cx);
            if !has_directive {
                break;
            }
            let name = self.file.lexer.next(self.cx, true);
            match self.spelling(name) {
                b"if" | b"ifdef" | b"ifndef" => depth += 1,
                b"endif" if depth > 0 => depth -= 1,
                b"elif" | b"elifdef" | b"elifndef" | b"else" | b"endif" if depth == 0 => {
                    is_taken = self.next_group(name)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn renumber(&mut self, directive: Token, line: &[Token]) -> Result<()> {
        let mut tokens = Vec::new();
        self.expand_into(line, &mut tokens)?;
        let Some(number) =
            tokens.first().and_then(|&first| lossy_text(self.spelling(first)).parse().ok())
        else {
            return Err(self.cx.error(directive.span(), "expected a line number"));
        };
        let name = tokens.get(1).filter(|name| name.kind == TokenKind::String).map(|&name| {
            let text = self.spelling(name);
            lossy_text(&literal::string(text).unwrap_or_else(|_| text[1..text.len() - 1].to_vec()))
                .into_owned()
        });
        self.cx.sources.renumber(self.file.lexer.position(), number, name.as_deref());
        Ok(())
    }

    fn include(&mut self, directive: Token) -> Result<()> {
        let (name, is_quoted, span) = match self.file.lexer.header_name(self.cx) {
            Some(header) => header,
            None => self.with_line(|this, line| {
                let (name, is_quoted) = this.computed_header_name(directive, line)?;
                Ok((name, is_quoted, line[0].span()))
            })?,
        };
        self.file.lexer.rest_of_line(self.cx);
        let id = if self.cx.options.is_cuda() {
            match self.find_or_skip_header(directive, &name, is_quoted, span)? {
                Some(id) => id,
                None => return Ok(()),
            }
        } else {
            let found = self.find_header(&name, is_quoted, span)?;
            found.ok_or_else(|| self.missing_header(&name, span))?
        };
        if self.included_once.contains(&self.identity(id)) {
            return Ok(());
        }
        if self.spelling(directive) == b"import" {
            self.included_once.insert(self.identity(id));
        }
        if self.including_files.len() >= MAX_NESTING as usize {
            return Err(self.cx.too_deep(span, "includes, which may form a cycle,"));
        }
        self.spend_budget(self.cx.sources.file(id).text.len() / 16 + 64, directive)?;
        self.enter(id);
        Ok(())
    }

    pub(super) fn missing_header(&mut self, name: &[u8], span: SourceSpan) -> Reported {
        let name = lossy_text(name);
        self.cx
            .fatal(span, format!("cannot find the included file `{name}`; name its folder with -I"))
    }

    /// Returns the file name that `tokens` expand to, and whether it is in quotes.
    pub(super) fn computed_header_name(
        &mut self,
        at: Token,
        tokens: &[Token],
    ) -> Result<(Vec<u8>, bool)> {
        let mut expanded = tokens.to_vec();
        if tokens.first().is_some_and(|first| first.kind == TokenKind::Identifier) {
            expanded.clear();
            self.expand_into(tokens, &mut expanded)?;
        }
        let text: Vec<u8> =
            expanded.iter().flat_map(|&token| self.spelling(token)).copied().collect();
        match &text[..] {
            [b'"', name @ .., b'"'] => Ok((name.to_vec(), true)),
            [b'<', name @ .., b'>'] => Ok((name.to_vec(), false)),
            _ => Err(self.cx.fatal(at.span(), "expected a file name, as \"name\" or <name>")),
        }
    }

    pub(super) fn find_header(
        &mut self,
        name: &[u8],
        is_quoted: bool,
        span: SourceSpan,
    ) -> Result<Option<FileId>> {
        let name = lossy_text(name).replace('\\', "/");
        let including = if Some(self.file.id) == self.prelude { self.main } else { self.file.id };
        let including = Path::new(&*self.cx.sources.file(including).name);
        let beside = is_quoted.then_some(including);
        self.includes.note_search(&name, beside);
        let candidates = includes::candidates(&name, beside, &self.cx.options.include_folders);
        for path in candidates {
            let found = match self.known_paths.get(&path) {
                Some(&known) => known,
                None => self.read_header(&path).map_err(|reason| self.cx.fatal(span, reason))?,
            };
            self.known_paths.insert(path, found);
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn read_header(&mut self, path: &Path) -> std::result::Result<Option<FileId>, String> {
        let name = path.to_string_lossy();
        let unreadable = |error| format!("cannot read the included file `{name}`: {error}");
        let Some(bytes) = self.includes.read(path).map_err(unreadable)? else { return Ok(None) };
        self.budget += bytes.len() * TOKENS_PER_SOURCE_BYTE;
        self.cx.sources.add(&name, &bytes).map(Some)
    }

    pub(super) fn identity(&self, id: FileId) -> PathBuf {
        includes::identity(Path::new(&*self.cx.sources.file(id).name))
    }
}
