//! `#[device]`: the item stays as it is for the host, and gains the builders that a device needs.
//!
//! A function `f` gains the builder `f_fn_on_device`, and a hidden trait named `f` that forwards to
//! it, so that any import of `f` brings the builder too. A method also gains `f_on_device`, which
//! rustc's method lookup finds as it would find `f`.

mod bounds;
mod built_in;
mod data;
mod derives;
mod function;
mod plain;
mod std_traits;

use bounds::GenericScope;
pub use built_in::expand_built_in;
use function::FunctionExpander;
pub use plain::derive_plain;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{
    Attribute, Error, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Result, TraitItem, Visibility,
};

use crate::body::{builder_name, mark, value_builder_name};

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
    // Many types have `Default` for the host alone, so a trait asks for more only if it needs to.
    let uses_default = definition.to_token_stream().to_string().contains("default");
    definition.items.push(TraitItem::Verbatim(added));
    let implied: Vec<_> = definition
        .supertraits
        .iter()
        .filter(|bound| uses_default || !bounds::is_named(bound, "Default"))
        .flat_map(|bound| bounds::implied(bound, &quote!(Self)))
        .collect();
    definition.supertraits.extend(implied);
    Ok(quote!(#[allow(dead_code)] #definition))
}

fn expand_impl(mut implementation: ItemImpl) -> Result<TokenStream> {
    if let Some(added) = std_traits::expand(&implementation).transpose()? {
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
