//! The standard macros that device code supports.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Arm, Error, Expr, ExprLit, Lit, LitStr, Macro, Pat, Result, Token, parse_quote,
    parse_quote_spanned,
};

use super::calls::{NO_HEAP, NO_IO};
use super::control::ConstructNames;
use super::expression::NO_TEXT;
use super::names::{as_name, strip_parens};
use super::{BodyTranslator, TranslatedExpr, context_at, infer_type, nested_pairs, resolution};

impl BodyTranslator {
    pub(super) fn translate_macro(&mut self, call: &mut Macro) -> Result<TranslatedExpr> {
        let TranslatedExpr { tokens, diverges } = self.translate_standard_macro(call)?;
        let name = &call.path.segments.last().expect("a path has a segment").ident;
        // `core` and `std` each have a `panic!`, so the check cannot name one. If the macro is
        // neither, the launch still ends in a fault.
        let check = (name != "panic").then(|| resolution::standard_macro(&call.path, name));
        Ok(TranslatedExpr { tokens: emit!(name.span()=> { #check #tokens }), diverges })
    }

    fn translate_standard_macro(&mut self, call: &mut Macro) -> Result<TranslatedExpr> {
        let span = call.path.span();
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let cx = context_at(span);
        let unit = emit!(span=> __petrary::unit());
        let base_name =
            if name.starts_with("debug_assert") { &name["debug_".len()..] } else { &name };
        let error_message = match base_name {
            "matches" => return self.translate_matches(call),
            "print" | "println" => {
                let end = if name == "println" { "\n" } else { "" };
                let (tokens, printing) = self.translate_format(arguments(call)?, end)?;
                call.tokens = tokens;
                return Ok(emit!(span=> { #printing #unit }).into());
            }
            // The message is dropped: a fault reports only its line.
            "panic" | "unreachable" | "unimplemented" | "todo" => {
                call.tokens = self.translate_format(arguments(call)?, "")?.0;
                let function = ConstructNames::of_function().name;
                return Ok(TranslatedExpr {
                    tokens: emit!(span=> { #cx.panic(); #function.leave_with_zeros(cx); #unit }),
                    diverges: true,
                });
            }
            kind @ ("assert" | "assert_eq" | "assert_ne") => {
                let holds = self.translate_assertion(call, kind)?;
                // As in a release build, the `debug_` assertions do not run.
                let runs = name == kind;
                return Ok(
                    emit!(span=> { if #runs { let holds = #holds; #cx.assert(holds); } #unit })
                        .into(),
                );
            }
            "vec" => NO_HEAP,
            "format" | "concat" | "stringify" => NO_TEXT,
            "eprint" | "eprintln" | "write" | "writeln" | "dbg" => NO_IO,
            "block" => "within device code, `enqueue` takes a closure: `enqueue(n, |i| ...)`",
            _ => {
                "device code cannot use this macro; it has `println!`, `print!`, `matches!`, \
                 `assert!`, `panic!` and the related macros"
            }
        };
        Err(Error::new_spanned(&call.path, error_message))
    }

    fn translate_matches(&mut self, call: &mut Macro) -> Result<TranslatedExpr> {
        let (mut tested, pattern, guard): (Expr, _, Option<Expr>) =
            call.parse_body_with(|input: ParseStream<'_>| {
                let tested = input.parse()?;
                input.parse::<Token![,]>()?;
                let pattern = Pat::parse_multi_with_leading_vert(input)?;
                let if_token: Option<Token![if]> = input.parse()?;
                let guard = if if_token.is_some() { Some(input.parse()?) } else { None };
                input.parse::<Option<Token![,]>>()?;
                Ok((tested, pattern, guard))
            })?;
        let guard = guard.iter();
        let mut arms: [Arm; 2] =
            [parse_quote!(#pattern #(if #guard)* => true), parse_quote!(_ => false)];
        let code = self.translate_match(&mut tested, &mut arms, None)?;
        let guard = arms[0].guard.iter().map(|(_, guard)| guard);
        call.tokens = quote!(#tested, #pattern #(if #guard)*);
        Ok(code)
    }

    /// Translates an assertion's condition, and rewrites the macro's arguments for the host's copy.
    fn translate_assertion(&mut self, call: &mut Macro, kind: &str) -> Result<TokenStream> {
        let span = call.path.span();
        let mut operands = arguments(call)?;
        let message = operands.split_off(operands.len().min(if kind == "assert" { 1 } else { 2 }));
        let mut condition: Expr = match (&operands[..], kind) {
            ([condition], "assert") => condition.clone(),
            ([left, right], "assert_eq") => parse_quote_spanned!(span=> (#left) == (#right)),
            ([left, right], _) => parse_quote_spanned!(span=> (#left) != (#right)),
            _ => return Err(Error::new(span, "this assertion lacks an operand")),
        };
        let holds = self.translate_value(&mut condition)?;
        let message = self.translate_format(message, "")?.0;
        call.tokens = match &condition {
            Expr::Binary(both) if kind != "assert" => {
                let [left, right] = [&both.left, &both.right].map(|operand| strip_parens(operand));
                quote!(#left, #right, #message)
            }
            _ => quote!(#condition, #message),
        };
        Ok(holds)
    }

    /// Translates format arguments. Returns the arguments for the host's copy, and a statement that
    /// prints them, followed by `end`.
    fn translate_format(
        &mut self,
        arguments: Vec<Expr>,
        end: &str,
    ) -> Result<(TokenStream, TokenStream)> {
        let is_empty = arguments.is_empty();
        let mut arguments = arguments.into_iter();
        let template = match arguments.next().as_ref().map(strip_parens) {
            None => LitStr::new("", proc_macro2::Span::call_site()),
            Some(Expr::Lit(ExprLit { lit: Lit::Str(template), .. })) => template.clone(),
            Some(other) => {
                return Err(Error::new_spanned(
                    other,
                    "a format in device code is a string literal",
                ));
            }
        };
        let span = template.span();
        let named = |argument: Expr| match &argument {
            Expr::Assign(named) if let Some(name) = as_name(&named.left) => {
                (Some(name.clone()), *named.right.clone())
            }
            _ => (None, argument),
        };
        let mut arguments: Vec<_> = arguments.map(named).collect();
        for name in
            implicit_names(&template.value()).into_iter().map(|name| Ident::new(&name, span))
        {
            if arguments.iter().all(|(given, _)| given.as_ref() != Some(&name)) {
                arguments.push((Some(name.clone()), parse_quote!(#name)));
            }
        }
        let mut on_host = Vec::new();
        let mut shown = Vec::new();
        let mut names = Vec::new();
        let mut values = Vec::new();
        for (name, argument) in &mut arguments {
            let span = argument.span();
            let prefix = name.as_ref().map(|name| quote!(#name =));
            if matches!(
                strip_parens(argument),
                Expr::Lit(ExprLit { lit: Lit::Str(_) | Lit::Char(_), .. })
            ) {
                shown.push(quote!(#prefix #argument));
            } else {
                let place = self.translate_place(argument, false)?;
                let own = self.fresh_name("shown");
                let type_check = infer_type(
                    span,
                    &emit!(span=> ty),
                    &emit!(span=> (*place.host()).devices_print_only_data()),
                );
                values.push(emit! {span=> {
                    let place = #place;
                    let ty = __petrary::TypeToken::default();
                    #type_check
                    ty.adjust_receiver(place, cx)
                }});
                shown.push(quote!(#prefix #own));
                names.push(own);
            }
            on_host.push(quote!(#prefix #argument));
        }
        let values = values.iter().rfold(
            emit!(span=> __petrary::unit()),
            |rest, value| emit!(span=> __petrary::pair(#value, #rest)),
        );
        let call = emit!(span=> ::std::format!(#template, #(#shown),*) + #end);
        let names = nested_pairs(&names);
        let text = call.to_token_stream().to_string();
        let printing = emit!(span=> __petrary::print(#text, #values, |#names| #call, cx););
        Ok((if is_empty { quote!() } else { quote!(#template, #(#on_host),*) }, printing))
    }
}

fn arguments(call: &Macro) -> Result<Vec<Expr>> {
    Ok(call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect())
}

/// Returns the names that a format string captures implicitly, as in `{name}` and `{:name$}`.
fn implicit_names(template: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut rest = template;
    while let Some((_, after)) = rest.split_once('{') {
        if let Some(after) = after.strip_prefix('{') {
            rest = after;
            continue;
        }
        let inside;
        (inside, rest) = after.split_once('}').unwrap_or_default();
        let (value, spec) = inside.split_once(':').unwrap_or((inside, ""));
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        let counts = spec
            .match_indices('$')
            .filter_map(|(at, _)| spec[..at].rsplit(|c| !is_in_name(c)).next());
        let words = counts.map(|count| count.trim_start_matches('0')).chain([value.trim()]);
        names.extend(
            words
                .filter(|&word| word == "self" || syn::parse_str::<Ident>(word).is_ok())
                .map(String::from),
        );
    }
    names
}
