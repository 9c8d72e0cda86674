//! `#[device]`: a function, trait or impl stays as it is for the host, and gains builders that write its IR.
//!
//! A function `f` gains `f_on_device`, and an empty type named `f` that leads there, so that any import of `f` brings it.
//! A method gains `f_method_on_device` too, which is called with a dot on some value of its type.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{
    Attribute, Block, Error, Expr, ExprBlock, FnArg, Generics, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Result,
    ReturnType, Signature, TraitItem, Type, Visibility, parse_quote,
};

use crate::body::{Body, allowed_lints, builder_name, method_builder_name, nested_pairs, staged_type};

pub fn expand(item: Item) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => expand_function(&function),
        Item::Trait(definition) => expand_trait(definition),
        Item::Impl(implementation) => expand_impl(implementation),
        other => Err(Error::new_spanned(other, "`#[device]` goes on a function, a trait or an impl")),
    }
}

fn expand_function(function: &ItemFn) -> Result<TokenStream> {
    let (visibility, name) = (&function.vis, &function.sig.ident);
    let staged = Staged::of(&function.attrs, visibility, &function.sig, &Generics::default())?;
    let builder = staged.builder(Some(&function.block))?;
    let (own, arguments) = (builder_name(name), staged.turbofish());
    let forwarder = staged.forwarder(&format_ident!("on_device"), &quote!(), &quote!(#own #arguments));
    Ok(quote! {
        #[allow(dead_code)]
        #function
        #builder
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility enum #name {}
        impl #name { #forwarder }
    })
}

/// An impl without the attribute could override a method for the host alone, so each must provide this.
fn marker() -> TokenStream {
    quote!(#[doc(hidden)] fn this_impl_needs_the_device_attribute() where Self: Sized)
}

fn expand_trait(mut definition: ItemTrait) -> Result<TokenStream> {
    let marker = marker();
    let mut added = quote!(#marker;);
    let (name, (_, arguments, _)) = (&definition.ident, definition.generics.split_for_impl());
    for item in &definition.items {
        if let TraitItem::Fn(method) = item {
            let staged = Staged::of(&method.attrs, &Visibility::Inherited, &method.sig, &definition.generics)?;
            added
                .extend([staged.builder(method.default.as_ref())?, staged.dotted(&quote!(<Self as #name #arguments>))]);
        }
    }
    definition.items.push(TraitItem::Verbatim(added));
    Ok(quote!(#[allow(dead_code)] #definition))
}

fn expand_impl(mut implementation: ItemImpl) -> Result<TokenStream> {
    let marker = marker();
    let is_inherent = implementation.trait_.is_none();
    let mut added = if is_inherent { quote!() } else { quote!(#marker {}) };
    for item in &implementation.items {
        if let ImplItem::Fn(method) = item {
            let staged = Staged::of(&method.attrs, &method.vis, &method.sig, &implementation.generics)?;
            added.extend(staged.builder(Some(&method.block))?);
            added.extend(is_inherent.then(|| staged.dotted(&quote!(Self))));
        }
    }
    implementation.items.push(ImplItem::Verbatim(added));
    Ok(quote!(#[allow(dead_code)] #implementation))
}

/// A function's signature, with the types that stand for its values.
struct Staged<'a> {
    attributes: &'a [Attribute],
    visibility: &'a Visibility,
    host: &'a Signature,
    /// The type parameters in scope.
    type_names: Vec<Ident>,
    generics: Generics,
    names: Vec<Ident>,
    types: Vec<TokenStream>,
    result: TokenStream,
}

impl<'a> Staged<'a> {
    fn of(
        attributes: &'a [Attribute],
        visibility: &'a Visibility,
        host: &'a Signature,
        outer: &Generics,
    ) -> Result<Self> {
        if let Some(span) = host.asyncness.map(|token| token.span).or(host.unsafety.map(|token| token.span)) {
            return Err(Error::new(span, "a device function is neither `async` nor `unsafe`"));
        }
        let type_names: Vec<_> =
            outer.type_params().chain(host.generics.type_params()).map(|param| param.ident.clone()).collect();
        let mut scalars = Vec::new();
        let mut stage = |ty: &Type| staged_type(ty, &type_names, &mut scalars);
        let types = host.inputs.iter().map(|input| match input {
            FnArg::Receiver(receiver) => stage(&receiver.ty),
            FnArg::Typed(typed) => stage(&typed.ty),
        });
        let types = types.collect::<Result<Vec<_>>>()?;
        let result = match &host.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) => stage(ty)?,
        };
        let mut generics = host.generics.clone();
        let bound =
            |ty: &Type| -> syn::WherePredicate { syn::parse_quote_spanned!(ty.span()=> #ty: ::petrary::Scalar) };
        generics.make_where_clause().predicates.extend(scalars.iter().map(bound));
        let names =
            (0..types.len()).map(|index| format_ident!("argument_{index}", span = proc_macro2::Span::mixed_site()));
        Ok(Self { attributes, visibility, host, type_names, generics, names: names.collect(), types, result })
    }

    fn header(&self, name: &Ident, receiver: &TokenStream) -> TokenStream {
        let Self { visibility, generics, names, types, result, .. } = self;
        let conditions = self.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let (where_clause, allowed) = (&generics.where_clause, allowed_lints(self.attributes));
        emit! {name.span()=>
            #(#conditions)*
            #allowed
            #[doc(hidden)]
            #[allow(unused, unused_lifetimes, non_snake_case, clippy::all, clippy::pedantic, clippy::nursery)]
            #visibility fn #name #generics(#receiver cx: &::petrary::__expansion::Context, #(#names: #types),*) -> #result
            #where_clause
        }
    }

    fn turbofish(&self) -> TokenStream {
        let arguments = self.generics.params.iter().filter_map(|param| match param {
            syn::GenericParam::Type(param) => Some(&param.ident),
            syn::GenericParam::Const(param) => Some(&param.ident),
            syn::GenericParam::Lifetime(_) => None,
        });
        quote!(::<#(#arguments),*>)
    }

    fn forwarder(&self, name: &Ident, receiver: &TokenStream, to: &TokenStream) -> TokenStream {
        let (header, names) = (self.header(name, receiver), &self.names);
        emit!(name.span()=> #header { #to(cx, #(#names),*) })
    }

    /// Nothing, if it has no `self`.
    fn dotted(&self, owner: &TokenStream) -> TokenStream {
        let (name, arguments) = (builder_name(&self.host.ident), self.turbofish());
        let forwarder = |_| {
            self.forwarder(&method_builder_name(&self.host.ident), &quote!(&self,), &quote!(#owner::#name #arguments))
        };
        self.host.receiver().map(forwarder).unwrap_or_default()
    }

    fn builder(&self, block: Option<&Block>) -> Result<TokenStream> {
        let header = self.header(&builder_name(&self.host.ident), &quote!());
        let Some(block) = block else { return Ok(quote!(#header;)) };
        let mut body = Body::of_function(self.type_names.clone());
        let bindings = self.host.inputs.iter().zip(&self.names).map(|(input, name)| match input {
            FnArg::Typed(typed) => body.bind(&typed.pat, name.to_token_stream()),
            FnArg::Receiver(receiver) => Ok(body.bind_self(receiver, name)),
        });
        let bindings = bindings.collect::<Result<Vec<_>>>()?;
        let block = Expr::Block(ExprBlock { attrs: Vec::new(), label: None, block: block.clone() });
        let code = body.function(&block, &self.result)?;
        let (name, arguments, inlining) = (self.host.ident.to_string(), nested_pairs(&self.names), self.inlining());
        Ok(emit! {self.host.ident.span()=> #header {
            use ::petrary::__expansion::{self as __petrary, prelude::*};
            cx.call(#name, __petrary::Inlining::#inlining, #arguments, |cx, #arguments| {
                #(#bindings)*
                #code
            })
        }})
    }

    fn inlining(&self) -> Ident {
        let has = |wish: Attribute| {
            let text = |attribute: &Attribute| attribute.meta.to_token_stream().to_string();
            self.attributes.iter().any(|attribute| text(attribute) == text(&wish))
        };
        match (has(parse_quote!(#[inline(always)])), has(parse_quote!(#[inline(never)]))) {
            (true, _) => format_ident!("Always"),
            (_, true) => format_ident!("Never"),
            _ => format_ident!("Auto"),
        }
    }
}
