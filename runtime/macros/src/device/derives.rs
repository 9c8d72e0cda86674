//! The device's counterparts of the standard derives that follow `#[device]` on a type.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Fields};

use super::data::{ImplBounds, impl_header, variant_fields};
use super::std_traits::{has_inherent_function, operator_function};
use crate::body::no_lints;

/// `derived` has the names of the derives. `Plain` brings its own counterpart of `Clone`.
pub fn expand(item: &DeriveInput, derived: &[String], is_plain: bool) -> TokenStream {
    let header = |name: TokenStream| impl_header(item, &name, ImplBounds::OptionalFields);
    let mut added = TokenStream::new();
    for name in derived {
        let marker = format_ident!("{name}");
        let operator =
            quote!(::petrary::__expansion::Operator<::petrary::__expansion::op::#marker, ()>);
        let emitters = |fields: &Fields| {
            let types = fields.iter().map(|field| &field.ty);
            quote!(&[#(<#types as #operator>::emit),*])
        };
        let (header, items) = match &**name {
            "PartialEq" => (header(quote!(::petrary::__expansion::StructuralEq)), quote!()),
            "Clone" if !is_plain => {
                (header(quote!(::petrary::__expansion::CopyingClone)), quote!())
            }
            "Default" => {
                let index = default_variant(item);
                let fields = emitters(variant_fields(item)[index]);
                let layout = quote!(<Self as ::petrary::__expansion::DeviceType>::device_layout());
                let header = header(operator.clone());
                (
                    quote!(#header Self: ::petrary::__expansion::DeviceType),
                    operator_function(&quote! {
                        ::petrary::__expansion::derived_default(context, &#layout, #index, #fields)
                    }),
                )
            }
            "PartialOrd" | "Ord" => {
                let is_total = name == "Ord";
                let order = if is_total { quote!(Total) } else { quote!(Partial) };
                let fields = variant_fields(item).into_iter().map(emitters);
                let mut items = operator_function(&quote! {
                    ::petrary::__expansion::derived_order(
                        context, ::petrary::__expansion::Order::#order, left, right, &[#(#fields),*]
                    )
                });
                let mut header = header(operator.clone());
                if is_total {
                    items.extend(has_inherent_function());
                    header.extend(quote!(Self: ::core::cmp::Ord));
                }
                (header, items)
            }
            _ => continue,
        };
        let no_lints = no_lints();
        added.extend(quote!(#no_lints #header { #items }));
    }
    added
}

/// Returns the index of the variant that has `#[default]`.
fn default_variant(item: &DeriveInput) -> usize {
    let Data::Enum(choice) = &item.data else { return 0 };
    let is_default =
        |variant: &syn::Variant| variant.attrs.iter().any(|entry| entry.path().is_ident("default"));
    choice.variants.iter().position(is_default).unwrap_or(0)
}
