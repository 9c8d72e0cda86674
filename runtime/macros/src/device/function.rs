//! The builders that `#[device]` adds for one function.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{
    Attribute, Block, Error, Expr, ExprBlock, FnArg, Generics, Result, ReturnType, Signature, Stmt,
    Type, Visibility, WherePredicate, parse_quote,
};

use super::bounds::{GenericScope, name_impl_traits};
use crate::body::{
    BodyTranslator, allow_deprecated, allowed_lints, builder_name, imports, mark,
    method_builder_name, nested_pairs, no_lints,
};

/// A function's signature, from which its builders are written.
pub struct FunctionExpander<'a> {
    attributes: &'a [Attribute],
    visibility: &'a Visibility,
    host: &'a Signature,
    scope: GenericScope,
    generics: Generics,
    /// The types of the parameters, with a name for each `impl Trait`.
    params: Vec<Type>,
    result: TokenStream,
}

/// Returns the `Params` list of a `DeviceFunction`.
pub fn param_list<'a>(types: impl DoubleEndedIterator<Item = &'a Type>) -> TokenStream {
    nested_pairs(types.map(|ty| quote!(::petrary::__expansion::TypeToken<#ty>)))
}

/// Removes each `.at(..)` after `cx`, so that a built-in's instructions keep the position of the
/// user's call.
fn without_positions(code: TokenStream) -> TokenStream {
    let mut done = Vec::<TokenTree>::new();
    for token in code {
        let TokenTree::Group(group) = token else {
            done.push(token);
            continue;
        };
        let start = done.len().saturating_sub(3);
        if let [TokenTree::Ident(cx), _, TokenTree::Ident(at)] = &done[start..]
            && cx == "cx"
            && at == "at"
        {
            done.truncate(start + 1);
        } else {
            let mut new = Group::new(group.delimiter(), without_positions(group.stream()));
            new.set_span(group.span());
            done.push(new.into());
        }
    }
    done.into_iter().collect()
}

pub fn turbofish(generics: &Generics) -> TokenStream {
    let arguments = generics.params.iter().filter_map(|param| match param {
        syn::GenericParam::Type(param) => Some(&param.ident),
        syn::GenericParam::Const(param) => Some(&param.ident),
        syn::GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#arguments),*>)
}

impl<'a> FunctionExpander<'a> {
    pub fn of(
        attributes: &'a [Attribute],
        visibility: &'a Visibility,
        host: &'a Signature,
        outer: &GenericScope,
    ) -> Result<Self> {
        if let Some(span) =
            host.asyncness.map(|token| token.span).or(host.unsafety.map(|token| token.span))
        {
            return Err(Error::new(span, "a `#[device]` function cannot be `async` or `unsafe`"));
        }
        let mut generics = host.generics.clone();
        let mut params = Vec::new();
        for input in &host.inputs {
            let mut ty = match input {
                FnArg::Receiver(receiver) => (*receiver.ty).clone(),
                FnArg::Typed(typed) => (*typed.ty).clone(),
            };
            name_impl_traits(&mut ty, &mut generics);
            params.push(ty);
        }
        let mut scope = outer.clone().with(&generics);
        scope.require_data_in_bounds(&generics)?;
        for ty in &params {
            scope.require_data(ty)?;
        }
        let result = match &host.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) => {
                scope.require_data(ty)?;
                ty.to_token_stream()
            }
        };
        generics.make_where_clause().predicates.extend(scope.bounds.clone());
        Ok(Self { attributes, visibility, host, scope, generics, params, result })
    }

    pub fn bounds(&self) -> impl Iterator<Item = &WherePredicate> {
        self.scope.bounds.iter()
    }

    /// Returns a builder's signature. `kind` is the start of its return type, up to the `Params`
    /// argument.
    pub fn header(&self, name: &Ident, receiver: &TokenStream, kind: &TokenStream) -> TokenStream {
        self.header_with(self.visibility, name, &quote!(#receiver _: &()), kind)
    }

    fn header_with(
        &self,
        visibility: &Visibility,
        name: &Ident,
        inputs: &TokenStream,
        kind: &TokenStream,
    ) -> TokenStream {
        let Self { generics, result, .. } = self;
        let conditions =
            self.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let where_clause = &generics.where_clause;
        let allowed = allowed_lints(self.attributes);
        let no_lints = no_lints();
        let params = param_list(self.params.iter());
        emit! {name.span()=>
            #(#conditions)*
            #allowed
            #[doc(hidden)]
            #no_lints
            #visibility fn #name #generics(#inputs)
                -> ::petrary::__expansion::#kind #params, #result> #where_clause
        }
    }

    /// Returns the two methods of a free function's hidden trait, which call the builder `to`. A
    /// path finds `on_device`, and a method call on `()` finds `by_method`.
    pub fn trait_forwarders(&self, by_method: &Ident, to: &TokenStream) -> TokenStream {
        let kind = quote!(DeviceFunction<);
        let private = Visibility::Inherited;
        let by_path =
            self.header_with(&private, &format_ident!("on_device"), &quote!(_: &Self), &kind);
        let by_method = self.header_with(&private, by_method, &quote!(self, _: &()), &kind);
        let arguments = turbofish(&self.generics);
        let body = emit!(self.host.ident.span()=> { #to #arguments(&()) });
        quote!(#by_path #body #by_method #body)
    }

    /// Returns a builder called `name` that only calls the builder `to`.
    fn forwarder(&self, name: &Ident, to: &TokenStream) -> TokenStream {
        let header = self.header(name, &quote!(), &quote!(DeviceFunction<));
        let arguments = turbofish(&self.generics);
        emit!(name.span()=> #header { #to #arguments(&()) })
    }

    /// Returns the builder that method calls find, or nothing if the function has no `self`.
    pub fn method_builder(&self, owner: &TokenStream, is_marked: bool) -> TokenStream {
        let Some(receiver) = self.host.receiver() else { return TokenStream::new() };
        let ty = &receiver.ty;
        let kind = quote!(DeviceMethod<impl ::petrary::__expansion::EmitterFactory,);
        let header =
            self.header(&method_builder_name(&self.host.ident), &quote!(self: #ty,), &kind);
        let name = builder_name(&self.host.ident);
        let arguments = turbofish(&self.generics);
        let mark = is_marked.then(mark);
        emit! {name.span()=>
            #mark #header {
                ::petrary::__expansion::DeviceMethod::new(|| #owner #name #arguments(&()).emit)
            }
        }
    }

    /// Returns the builder that calls by path find. `owner` is the path of the host's function, up
    /// to its name.
    pub fn builder(
        &self,
        owner: &TokenStream,
        is_marked: bool,
        block: Option<&Block>,
    ) -> Result<TokenStream> {
        let name = &self.host.ident;
        let mark = is_marked.then(mark);
        let header = self.header(&builder_name(name), &quote!(), &quote!(DeviceFunction<));
        let Some(block) = block else { return Ok(quote!(#mark #header;)) };
        let function = self.function(block)?;
        let arguments = turbofish(&self.host.generics);
        // Only a call can give the types of `impl Trait` parameters.
        let inference = (self.generics.params.len() > self.host.generics.params.len()).then(|| {
            let params = &self.params;
            emit! {name.span()=>
                if false {
                    ::petrary::__expansion::never();
                    host(#(::petrary::__expansion::TypeToken::<#params>::default().host()),*);
                }
            }
        });
        let body = emit! {name.span()=> {
            let function = #function;
            let host = #owner #name #arguments;
            #inference
            function.with_host_function(&host)
        }};
        let attributes = self.attributes;
        let allowed = allow_deprecated(&quote!(#(#attributes)* #block));
        // rustc does not lint a use of a deprecated function within that same function. So code
        // that may call the marked builder goes into a separate, unmarked one.
        let may_call_itself = block.to_token_stream().to_string().contains(&name.to_string());
        if is_marked && may_call_itself {
            let unmarked = format_ident!("{name}_unmarked_on_device");
            let forwarder = self.forwarder(&builder_name(name), &quote!(#owner #unmarked));
            let header = self.header(&unmarked, &quote!(), &quote!(DeviceFunction<));
            return Ok(quote!(#mark #forwarder #allowed #header #body));
        }
        Ok(quote!(#mark #allowed #header #body))
    }

    /// Like [`FunctionExpander::function`], but a body that is a `function!` stays as it is.
    pub fn built_in_function(&self, block: &Block) -> Result<TokenStream> {
        let call = match &block.stmts[..] {
            [Stmt::Macro(only)] => &only.mac,
            [Stmt::Expr(Expr::Macro(only), None)] => &only.mac,
            _ => return self.function(block),
        };
        if call.path.is_ident("function") {
            Ok(call.to_token_stream())
        } else {
            self.function(block)
        }
    }

    /// Returns a block that evaluates to the function's `DeviceFunction`.
    pub fn function(&self, block: &Block) -> Result<TokenStream> {
        let signature = self.host;
        let mut body =
            BodyTranslator::of_function(quote!(#signature #block), self.scope.type_names.clone());
        body.function_name = Some(self.host.ident.clone());
        body.is_plain_function = self.scope.is_free && self.generics.params.is_empty();
        let mut bindings = Vec::new();
        for (input, ty) in self.host.inputs.iter().zip(&self.params) {
            let value = emit!(ty.span()=> arguments.take(__petrary::TypeToken::<#ty>::default()));
            bindings.push(match input {
                FnArg::Typed(typed) => body.bind(&typed.pat, value)?,
                FnArg::Receiver(receiver) => body.bind_self(receiver, &value),
            });
        }
        let mut block =
            Expr::Block(ExprBlock { attrs: Vec::new(), label: None, block: block.clone() });
        let result = &self.result;
        let result_token = emit!(result.span()=> __petrary::TypeToken::<#result>::default());
        let code = body.translate_body(&mut block, &result_token)?.tokens;
        let names = self.host.inputs.iter().map(|input| match input {
            FnArg::Typed(typed) if let syn::Pat::Ident(name) = &*typed.pat => {
                name.ident.to_string()
            }
            _ => "_".into(),
        });
        let name = self.host.ident.to_string();
        let inlining = self.inlining();
        let imports = imports();
        let params = param_list(self.params.iter());
        let span = self.host.ident.span();
        let body = emit!(span=> |cx, arguments| { #(#bindings)* #code });
        let call = if self.scope.is_built_in {
            let body = without_positions(body);
            emit!(span=> cx.inline_built_in(arguments, #body))
        } else {
            emit!(span=> cx.call(#name, __petrary::Inlining::#inlining, arguments, #body))
        };
        Ok(emit! {span=> {
            #imports
            __petrary::DeviceFunction::<#params, #result>::new(
                &[#(#names),*],
                |cx, arguments| #call,
            )
        }})
    }

    fn inlining(&self) -> Ident {
        let has = |wanted: Attribute| {
            let text = |attribute: &Attribute| attribute.meta.to_token_stream().to_string();
            self.attributes.iter().any(|attribute| text(attribute) == text(&wanted))
        };
        match (has(parse_quote!(#[inline(always)])), has(parse_quote!(#[inline(never)]))) {
            (true, _) => format_ident!("Always"),
            (_, true) => format_ident!("Never"),
            _ => format_ident!("Auto"),
        }
    }
}
