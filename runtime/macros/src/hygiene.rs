//! Preserves the hygiene and precedence that `macro_rules!` promises, for code that passes through
//! these macros.

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{Expr, Lifetime};

/// Returns whether two identifiers name the same variable or label. Identifiers from different
/// expansions of `macro_rules!` do not.
pub fn is_same_name(a: &Ident, b: &Ident) -> bool {
    a.unraw() == b.unraw()
        && (expansion(a) == expansion(b) || is_from_proc_macro(a) || is_from_proc_macro(b))
}

/// Returns a string that identifies the macro expansion that a name comes from. Spans cannot be
/// compared, but can be printed, and spans at one location differ only in their expansion.
fn expansion(name: &Ident) -> String {
    format!("{:?}", Span::call_site().resolved_at(name.span()))
}

/// Returns whether a procedural macro made the name. Such a name has its own expansion, but usually
/// no hygiene.
fn is_from_proc_macro(name: &Ident) -> bool {
    // The name may also be a label's, or stand within a format string.
    name.span()
        .source_text()
        .is_some_and(|text| name != text.trim_start_matches('\'') && !text.ends_with(['"', '#']))
}

/// Returns the span of the first token that no macro wrote.
pub fn span_outside_macros(tokens: TokenStream) -> Option<Span> {
    tokens.into_iter().find_map(|token| match token {
        // A span's debug text starts with the number of its expansion.
        _ if format!("{:?}", token.span()).starts_with("#0 ") => Some(token.span()),
        TokenTree::Group(group) => span_outside_macros(group.stream()),
        _ => None,
    })
}

/// Puts parentheses around each `$expression` that needs them.
///
/// The expression arrives in an invisible group, which rustc ignores once a procedural macro has
/// passed it on: `2 * $sum` would become `2 * a + b`.
pub fn with_parentheses(tokens: TokenStream) -> TokenStream {
    let mut done = TokenStream::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match &token {
            TokenTree::Group(group) if has_invisible_group(&token) => {
                done.extend(regroup(group, tokens.peek()))
            }
            _ => done.extend([token]),
        }
    }
    done
}

fn regroup(group: &Group, next: Option<&TokenTree>) -> TokenStream {
    let inner = with_parentheses(group.stream());
    let (delimiter, span) = match group.delimiter() {
        // syn does not find a label within a group.
        Delimiter::None if syn::parse2::<Lifetime>(inner.clone()).is_ok() => return inner,
        // This span keeps rustc from warning about needless parentheses.
        Delimiter::None if needs_parentheses(&inner, next) => {
            (Delimiter::Parenthesis, Span::mixed_site().located_at(group.span()))
        }
        delimiter => (delimiter, group.span()),
    };
    let mut new = Group::new(delimiter, inner);
    new.set_span(span);
    TokenTree::Group(new).into()
}

fn has_invisible_group(token: &TokenTree) -> bool {
    let TokenTree::Group(group) = token else { return false };
    group.delimiter() == Delimiter::None
        || group.stream().into_iter().any(|inner| has_invisible_group(&inner))
}

/// Returns whether an invisible group needs parentheses. The group may also hold a type or a
/// pattern, where parentheses must do no harm.
fn needs_parentheses(inner: &TokenStream, next: Option<&TokenTree>) -> bool {
    match syn::parse2(inner.clone()) {
        Ok(Expr::Binary(_) | Expr::Cast(_)) => true,
        Ok(Expr::Range(range)) => range.start.is_some() || range.end.is_some(),
        Ok(Expr::Unary(_) | Expr::Reference(_)) => next.is_some_and(is_postfix),
        _ => false,
    }
}

fn is_postfix(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) => {
            punct.as_char() == '?' || punct.as_char() == '.' && punct.spacing() == Spacing::Alone
        }
        TokenTree::Group(group) => group.delimiter() == Delimiter::Bracket,
        _ => false,
    }
}
