//! `#[device]`: the item stays as it is for the host, and gains the builders that a device needs.
//!
//! A function `f` gains the builder `f_fn_on_device`, and a hidden trait named `f` that forwards to
//! it, so that any import of `f` brings the builder too. A method also gains `f_on_device`, which
//! rustc's method lookup finds as it would find `f`.

mod bounds;
mod data;
mod function;

use bounds::{GenericScope, operator_bound};
pub use data::derive_plain;
use function::FunctionExpander;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{
    Attribute, Error, ImplItem, ImplItemFn, Item, ItemFn, ItemImpl, ItemTrait, Result, TraitItem,
    Visibility,
};

use crate::body::{allow_deprecated, builder_name, mark, no_lints, value_builder_name};

pub fn expand(item: Item) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => expand_function(&function),
        Item::Trait(definition) => expand_trait(definition),
        Item::Impl(implementation) => expand_impl(implementation),
        Item::Struct(_) | Item::Enum(_) => {
            let added = data::expand(&syn::parse2(item.to_token_stream())?)?;
            Ok(quote!(#item #added))
        }
        other => Err(Error::new_spanned(
            other,
            "`#[device]` goes on a function, a trait, an impl, a struct or an enum",
        )),
    }
}

fn expand_function(function: &ItemFn) -> Result<TokenStream> {
    let visibility = &function.vis;
    let name = &function.sig.ident;
    let expander =
        FunctionExpander::of(&function.attrs, visibility, &function.sig, &GenericScope::free())?;
    let builder = expander.builder(&quote!(), true, Some(&function.block))?;
    let target = builder_name(name).to_token_stream();
    let forwarders = expander.trait_forwarders(&value_builder_name(name), &target);
    Ok(quote! {
        #[allow(dead_code)]
        #function
        #builder
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility trait #name: ::core::marker::Sized { #forwarders }
        #[doc(hidden)]
        impl #name for () {}
    })
}

/// Returns the signature of a function that each impl of a `#[device]` trait must provide. Without
/// it, an impl that lacks the attribute could override a method for the host alone.
fn marker() -> TokenStream {
    quote!(#[doc(hidden)] fn this_impl_needs_the_device_attribute() where Self: Sized)
}

fn expand_trait(mut definition: ItemTrait) -> Result<TokenStream> {
    let marker = marker();
    let scope = GenericScope::of_trait(&definition.generics);
    let mut added = quote!(#marker;);
    let name = &definition.ident;
    let (_, arguments, _) = definition.generics.split_for_impl();
    let owner = quote!(<Self as #name #arguments>::);
    for item in &mut definition.items {
        if let TraitItem::Fn(method) = item {
            // A method that is really deprecated cannot have the mark too.
            let is_deprecated =
                method.attrs.iter().any(|attribute| attribute.path().is_ident("deprecated"));
            let expander =
                FunctionExpander::of(&method.attrs, &Visibility::Inherited, &method.sig, &scope)?;
            added.extend(expander.builder(&owner, is_deprecated, method.default.as_ref())?);
            added.extend(expander.method_builder(&owner, is_deprecated));
            if !is_deprecated {
                method.attrs.extend(Attribute::parse_outer.parse2(mark())?);
            }
        }
    }
    definition.items.push(TraitItem::Verbatim(added));
    let implied: Vec<_> = definition
        .supertraits
        .iter()
        .filter_map(|bound| bounds::implied(bound, &quote!(Self)))
        .collect();
    definition.supertraits.extend(implied);
    Ok(quote!(#[allow(dead_code)] #definition))
}

fn expand_impl(mut implementation: ItemImpl) -> Result<TokenStream> {
    let self_type = implementation.self_ty.to_token_stream();
    if let Some(operator) =
        implementation.trait_.as_ref().and_then(|(_, path, _)| operator_bound(path, &self_type))
    {
        let added = expand_operator(&implementation, &operator)?;
        return Ok(quote!(#implementation #added));
    }
    let marker = marker();
    let is_inherent = implementation.trait_.is_none();
    let scope = GenericScope::of_impl(&implementation, is_inherent);
    let mut added = if is_inherent { quote!() } else { quote!(#marker {}) };
    let owner = implementation
        .trait_
        .as_ref()
        .map_or(quote!(Self::), |(_, path, _)| quote!(<Self as #path>::));
    for item in &implementation.items {
        // The macro could override a provided method for the host alone.
        if !is_inherent && matches!(item, ImplItem::Macro(_)) {
            let message = "`#[device]` cannot see what this macro writes; write it out, or have \
                 a macro write the whole impl";
            return Err(Error::new_spanned(item, message));
        }
        if let ImplItem::Fn(method) = item {
            let expander = FunctionExpander::of(&method.attrs, &method.vis, &method.sig, &scope)?;
            added.extend(expander.builder(&owner, is_inherent, Some(&method.block))?);
            if is_inherent {
                added.extend(expander.method_builder(&owner, true));
            }
        }
    }
    implementation.items.push(ImplItem::Verbatim(added));
    Ok(quote!(#[allow(dead_code)] #implementation))
}

/// Expands the impl of an operator. The standard library's traits cannot gain methods, so this adds
/// an impl of the front end's `Operator`.
fn expand_operator(implementation: &ItemImpl, operator: &TokenStream) -> Result<TokenStream> {
    let mut method = None;
    let mut output = None;
    for item in &implementation.items {
        match item {
            ImplItem::Type(assigned) => output = Some(assigned.ty.to_token_stream()),
            ImplItem::Fn(only) if method.is_none() => method = Some(only),
            other => {
                return Err(Error::new_spanned(
                    other,
                    "a `#[device]` impl of an operator can contain only the operator's method",
                ));
            }
        }
    }
    let method =
        method.ok_or_else(|| Error::new_spanned(implementation, "this impl lacks its method"))?;
    let method: ImplItemFn =
        syn::parse2(replace_self_output(method.to_token_stream(), &output.unwrap_or_default()))?;
    let scope = GenericScope::of_impl(implementation, true);
    let expander = FunctionExpander::of(&method.attrs, &method.vis, &method.sig, &scope)?;
    let function = expander.function(&method.block)?;
    let mut generics = implementation.generics.clone();
    generics.make_where_clause().predicates.extend(expander.bounds().cloned());
    let self_type = &implementation.self_ty;
    let where_clause = &generics.where_clause;
    let no_lints = no_lints();
    let allowed = allow_deprecated(&implementation.to_token_stream());
    Ok(quote! {
        #no_lints
        #allowed
        impl #generics #operator for #self_type #where_clause {
            fn emit(
                context: &::petrary::__expansion::StagingContext,
                left: ::petrary::__expansion::RawPlace,
                right: ::petrary::__expansion::RawValue,
            ) -> ::petrary::__expansion::Values {
                let function = #function;
                function.operate(context, left, right)
            }
        }
    })
}

/// Replaces each `Self::Output` with the type `output`.
fn replace_self_output(tokens: TokenStream, output: &TokenStream) -> TokenStream {
    let mut done = Vec::<TokenTree>::new();
    for token in tokens {
        let follows_self = done.len() >= 3
            && done[done.len() - 3..].iter().map(ToString::to_string).eq(["Self", ":", ":"]);
        match token {
            TokenTree::Ident(name) if follows_self && name == "Output" => {
                done.truncate(done.len() - 3);
                done.extend(output.clone());
            }
            TokenTree::Group(group) => {
                let mut new =
                    Group::new(group.delimiter(), replace_self_output(group.stream(), output));
                new.set_span(group.span());
                done.push(new.into());
            }
            other => done.push(other),
        }
    }
    done.into_iter().collect()
}
