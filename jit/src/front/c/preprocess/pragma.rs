//! Handles `#pragma` and `_Pragma`.

use rustc_hash::FxHashMap;

use super::expand::MacroState;
use super::{Pragma, Preprocessor, predefined};
use crate::diagnostic::Severity;
use crate::front::c::context::Result;
use crate::front::c::literal;
use crate::front::c::source::lossy_text;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::warning::{Warning, WarningLevels};
use crate::ir::Unrolling;

/// The settings that pragmas have changed or pushed.
#[derive(Default)]
pub struct PragmaState {
    pack: Option<u32>,
    /// The pushed `pack` values, each with its label, which may be empty.
    pushed_packs: Vec<(String, Option<u32>)>,
    pushed_macros: FxHashMap<SymbolId, Vec<MacroState>>,
    pushed_warnings: Vec<WarningLevels>,
}

impl Preprocessor<'_> {
    pub(super) fn pragma_operator(&mut self, operator: Token) -> Result<()> {
        let tokens = [self.next_expanded()?, self.next_expanded()?, self.next_expanded()?];
        if tokens.map(|token| token.kind)
            != [TokenKind::OpenParen, TokenKind::String, TokenKind::CloseParen]
        {
            return Err(self
                .cx
                .error(operator.span(), "`_Pragma` takes one string in parentheses"));
        }
        let mut text = literal::string(self.spelling(tokens[1]))
            .map_err(|m| self.cx.error(operator.span(), m))?;
        // No supported pragma contains a slash, and an unclosed comment would have no position in
        // the source.
        text.retain(|&byte| byte != b'/');
        let line = self.tokenize(&text, operator);
        self.pragma(&line)
    }

    fn words(&self, tokens: &[Token]) -> Vec<String> {
        tokens.iter().map(|&token| lossy_text(self.spelling(token)).into_owned()).collect()
    }

    pub(super) fn pragma(&mut self, line: &[Token]) -> Result<()> {
        let words = self.words(line);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["once"] => {
                self.included_once.insert(self.identity(self.file.id));
            }
            ["OPENCL" | "STDC", "FP_CONTRACT", "DEFAULT"] => {
                self.record(Pragma::Contract(self.cx.options.contracts))
            }
            ["OPENCL" | "STDC", "FP_CONTRACT", state @ ("ON" | "OFF")] => {
                self.record(Pragma::Contract(state == "ON"))
            }
            ["clang", "fp", "contract", "(", state, ")"] => {
                self.record(Pragma::Contract(state != "off"))
            }
            ["OPENCL", "EXTENSION", name, ":", state, ..] => {
                if state != "disable"
                    && name != "all"
                    && !predefined::has_extension(name, &self.cx.options)
                {
                    let message = format!("the extension `{name}` is not supported");
                    self.cx.warn(Warning::IgnoredPragma, line[2].span(), message);
                }
            }
            ["unroll", ..] => self.unroll(&line[1..])?,
            ["GCC", "unroll", ..] => self.unroll(&line[2..])?,
            ["clang", "loop", "unroll_count", ..] => self.unroll(&line[3..])?,
            ["nounroll"] | ["clang", "loop", "unroll", "(", "disable", ..] => {
                self.record(Pragma::Unroll(Unrolling::By(1)))
            }
            ["clang", "loop", "unroll", ..] => self.record(Pragma::Unroll(Unrolling::Fully)),
            ["pack", ..] => self.pack(line)?,
            ["push_macro", "(", name, ")"] => {
                let name = self.cx.symbols.intern(name.trim_matches('"').as_bytes());
                let meaning = self.macros.state_mut(name).clone();
                self.pragma_state.pushed_macros.entry(name).or_default().push(meaning);
            }
            ["pop_macro", "(", name, ")"] => {
                let name = self.cx.symbols.intern(name.trim_matches('"').as_bytes());
                match self.pragma_state.pushed_macros.get_mut(&name).and_then(Vec::pop) {
                    Some(meaning) => *self.macros.state_mut(name) = meaning,
                    None => self.cx.warn(
                        Warning::IgnoredPragma,
                        line[2].span(),
                        "this macro has not been pushed",
                    ),
                }
            }
            ["clang" | "GCC", "diagnostic", ref rest @ ..] => self.set_warnings(rest),
            ["GCC", "error", ref text @ ..] => {
                return Err(self.cx.error(line[1].span(), text.join(" ")));
            }
            ["GCC", "warning", ref text @ ..] => {
                self.cx.warn(Warning::PragmaMessage, line[1].span(), text.join(" "))
            }
            []
            | ["nounroll" | "clang" | "GCC" | "STDC" | "region" | "endregion" | "message", ..] => {}
            [first, ..] if self.cx.options.is_cuda() && is_for_cuda_compilers(first) => {}
            [first, ..] => {
                self.cx.warn(
                    Warning::UnknownPragma,
                    line[0].span(),
                    format!("unknown pragma `{first}` is ignored"),
                );
            }
        }
        Ok(())
    }

    /// Handles `#pragma clang diagnostic`, from its third word on.
    fn set_warnings(&mut self, words: &[&str]) {
        let levels = &mut self.cx.warning_levels;
        let name = words.get(1).and_then(|option| option.trim_matches('"').strip_prefix("-W"));
        match (words.first().copied(), name) {
            (Some("push"), _) => self.pragma_state.pushed_warnings.push(*levels),
            (Some("pop"), _) => {
                *levels = self.pragma_state.pushed_warnings.pop().unwrap_or(*levels)
            }
            (Some("ignored"), Some(name)) => levels.hide(name),
            (Some("warning"), Some(name)) => levels.show_as(name, Severity::Warning),
            (Some("error" | "fatal"), Some(name)) => levels.show_as(name, Severity::Error),
            _ => {}
        }
        self.record(Pragma::Warnings(self.cx.warning_levels));
    }

    /// Records a pragma that asks for unrolling. A count that is missing, or that only the parser
    /// could evaluate, asks for as much as possible.
    fn unroll(&mut self, count: &[Token]) -> Result<()> {
        use TokenKind::*;
        let mut tokens = Vec::new();
        self.expand_into(count, &mut tokens)?;
        let is_arithmetic = |token: &Token| {
            matches!(
                token.kind,
                Number | OpenParen | CloseParen | Plus | Minus | Star | Slash | Shl | Shr
            )
        };
        let mut unrolling = Unrolling::Fully;
        if !tokens.is_empty() && tokens.iter().all(is_arithmetic) {
            unrolling = Unrolling::by(self.evaluate(&tokens)? as u64);
        }
        self.record(Pragma::Unroll(unrolling));
        Ok(())
    }

    fn pack(&mut self, line: &[Token]) -> Result<()> {
        let mut tokens = Vec::new();
        self.expand_into(&line[1..], &mut tokens)?;
        let text = self.words(&tokens).concat();
        let arguments = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        match arguments.and_then(|arguments| self.pragma_state.apply_pack(arguments)) {
            Some(()) => self.record(Pragma::Pack(self.pragma_state.pack)),
            None => {
                let message = "this pragma is ignored: `pack` takes `push`, `pop`, or 1, 2, 4, \
                               8 or 16, in parentheses";
                self.cx.warn(Warning::IgnoredPragma, line[0].span(), message);
            }
        }
        Ok(())
    }

    fn record(&mut self, pragma: Pragma) {
        self.output.pragmas.push((self.output.tokens.len(), pragma));
    }
}

/// Returns whether a pragma is addressed to NVIDIA's compiler or to a host compiler, and changes no
/// result of a kernel.
fn is_for_cuda_compilers(name: &str) -> bool {
    let known = "acc comment deprecated hd_warning_disable inline_depth intrinsic ivdep loop \
                 loop_count mark novector omp optimize pop push simd vector warning weak";
    name.starts_with("nv_") || name.starts_with("diag_") || known.split(' ').any(|own| own == name)
}

impl PragmaState {
    /// Applies the arguments of `#pragma pack`: an action, a label and a size, each optional.
    /// Returns `None` if they are malformed.
    fn apply_pack(&mut self, arguments: &str) -> Option<()> {
        let mut words: Vec<&str> = arguments.split(',').collect();
        let size = match words.pop_if(|last| last.starts_with(|first: char| first.is_ascii_digit()))
        {
            None => None,
            Some("0") => Some(None),
            Some(bytes @ ("1" | "2" | "4" | "8" | "16")) => Some(bytes.parse().ok()),
            Some(_) => return None,
        };
        let label = words.get(1).copied().unwrap_or_default();
        match words[..] {
            [] | ["show"] => {}
            [""] => self.pack = None,
            ["push"] | ["push", _] => self.pushed_packs.push((label.into(), self.pack)),
            ["pop"] | ["pop", _] => {
                let index =
                    self.pushed_packs.iter().rposition(|(own, _)| label.is_empty() || own == label);
                if let Some(index) = index {
                    self.pack = self.pushed_packs[index].1;
                    self.pushed_packs.truncate(index);
                }
            }
            _ => return None,
        }
        self.pack = size.unwrap_or(self.pack);
        Some(())
    }
}
