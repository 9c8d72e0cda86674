//! Structs and enums on a device: `#[device]` and `#[derive(Plain)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Meta, Result, Token, parse_quote};

use super::function::param_list;
use crate::body::{member_name, no_lints};

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let derives = attribute_entries(item, "derive");
    let mut added = match &item.data {
        _ if derives.iter().any(|name| name == "Plain") => quote!(),
        Data::Struct(record) => struct_impls(item, &record.fields),
        Data::Enum(choice) => enum_impls(item, choice)?,
        Data::Union(_) => return Err(Error::new_spanned(&item.ident, "a device has no unions")),
    };
    if derives.iter().any(|name| name == "PartialEq") {
        let header = impl_header(
            item,
            &quote!(::petrary::__expansion::StructuralEq),
            ImplBounds::OptionalFields,
        );
        added.extend(quote!(#header {}));
    }
    Ok(added)
}

pub fn derive_plain(item: &DeriveInput) -> Result<TokenStream> {
    let name = &item.ident;
    let layout = attribute_entries(item, "repr");
    let Data::Struct(record) = &item.data else {
        return Err(Error::new_spanned(
            name,
            "only a struct can be `Plain`; for an enum in device code, use `#[device]`",
        ));
    };
    if !layout.iter().any(|entry| entry == "C" || entry == "transparent")
        || layout.iter().any(|entry| entry == "packed")
    {
        return Err(Error::new_spanned(
            name,
            "a `Plain` struct needs `#[repr(C)]`, and cannot be packed",
        ));
    }
    let types: Vec<_> = record.fields.iter().map(|field| &field.ty).collect();
    let header = impl_header(item, &quote!(::petrary::Plain), ImplBounds::Fields);
    let device_type = struct_impls(item, &record.fields);
    let message = format!(
        "`{name}` has padding between or after its fields; reorder them, or fill it with fields \
         of your own"
    );
    let size = quote!(0 #(+ ::core::mem::size_of::<#types>())*);
    let check = quote_spanned! {name.span()=>
        ::core::assert!(::core::mem::size_of::<Self>() == #size, #message)
    };
    let eager_check = if item.generics.params.is_empty() {
        quote!(const _: () = { let _ = <#name as ::petrary::Plain>::NUMBER; };)
    } else {
        quote!()
    };
    // The `unsafe impl` is sound because all fields are plain, and because the constant, which
    // checks for padding, is evaluated wherever a value's bytes are taken.
    Ok(quote! {
        #header {
            const NUMBER: ::core::option::Option<::petrary::__expansion::Number> = {
                #(let _ = <#types as ::petrary::Plain>::NUMBER;)*
                #check;
                ::core::option::Option::None
            };
        }
        #eager_check
        #device_type
    })
}

/// Returns the last path segment of each entry in the item's attributes of this name, such as
/// `derive`.
fn attribute_entries(item: &DeriveInput, attribute: &str) -> Vec<String> {
    let lists = item.attrs.iter().filter(|entry| entry.path().is_ident(attribute));
    let entries = lists
        .filter_map(|entry| {
            entry.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()
        })
        .flatten();
    entries.filter_map(|entry| Some(entry.path().segments.last()?.ident.to_string())).collect()
}

/// The types that an impl requires to implement the same trait.
#[derive(PartialEq)]
enum ImplBounds {
    /// The type parameters.
    Params,
    /// The type parameters and the fields. A field that lacks the trait is an error.
    Fields,
    /// The type parameters and the fields. If a field lacks the trait, the type lacks it too.
    OptionalFields,
}

/// Returns the header of the item's impl of the trait `name`.
fn impl_header(item: &DeriveInput, name: &TokenStream, bounded: ImplBounds) -> TokenStream {
    let mut generics = item.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    let params = item.generics.type_params().map(|param| &param.ident);
    predicates.extend(params.map(|param| -> syn::WherePredicate { parse_quote!(#param: #name) }));
    if bounded != ImplBounds::Params
        && let Data::Struct(record) = &item.data
    {
        let binder = (bounded == ImplBounds::OptionalFields).then(|| quote!(for<'any>));
        let types = record.fields.iter().map(|field| &field.ty);
        predicates.extend(types.map(|ty| -> syn::WherePredicate {
            syn::parse_quote_spanned!(ty.span()=> #binder #ty: #name)
        }));
    }
    let ty = &item.ident;
    let (params, arguments, where_clause) = generics.split_for_impl();
    let safety = (bounded == ImplBounds::Fields).then(|| quote!(unsafe));
    quote!(#[automatically_derived] #safety impl #params #name for #ty #arguments #where_clause)
}

fn struct_impls(item: &DeriveInput, fields: &Fields) -> TokenStream {
    let members: Vec<_> = fields.members().collect();
    let names = members.iter().map(member_name);
    let types = || fields.iter().map(|field| &field.ty);
    let layouts = types().map(|ty| {
        quote_spanned! {ty.span()=>
            <#ty as ::petrary::__expansion::DeviceType>::device_layout()
        }
    });
    let device_type =
        impl_header(item, &quote!(::petrary::__expansion::DeviceType), ImplBounds::Params);
    let mut added = quote! {
        #device_type {
            fn device_layout() -> ::petrary::__expansion::TypeLayout {
                ::petrary::__expansion::TypeLayout::structure::<Self>(&[
                    #((#names, #layouts, ::core::mem::offset_of!(Self, #members))),*
                ])
            }
        }
    };
    let no_lints = no_lints();
    if item.generics.lifetimes().next().is_none() {
        let data = impl_header(item, &quote!(::petrary::Data), ImplBounds::OptionalFields);
        added.extend(quote! {
            #no_lints
            #data {
                fn device_write(&self, scalars_to_write: &mut ::petrary::__expansion::ScalarBits) {
                    #(::petrary::Data::device_write(&self.#members, scalars_to_write);)*
                }

                fn device_read(scalars_to_read: &mut dyn FnMut() -> u64) -> Self {
                    Self { #(#members: ::petrary::Data::device_read(scalars_to_read)),* }
                }
            }
        });
    }
    if let Fields::Unnamed(_) = fields {
        let name = &item.ident;
        let params = param_list(types());
        let (generics, arguments, where_clause) = item.generics.split_for_impl();
        added.extend(quote! {
            impl #generics #name #arguments #where_clause {
                #[doc(hidden)]
                #no_lints
                pub fn on_device(_: &()) -> ::petrary::__expansion::DeviceFunction<#params, Self> {
                    ::petrary::__expansion::DeviceFunction::constructor()
                }
            }
        });
    }
    added
}

fn enum_impls(item: &DeriveInput, choice: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) =
        choice.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit))
    {
        return Err(Error::new_spanned(
            variant,
            "device code has no enums with fields, except `Option`; use a struct",
        ));
    }
    let variants: Vec<_> = choice.variants.iter().map(|variant| &variant.ident).collect();
    let first = variants
        .first()
        .ok_or_else(|| Error::new_spanned(&item.ident, "an enum on a device needs a variant"))?;
    let device_type =
        impl_header(item, &quote!(::petrary::__expansion::DeviceType), ImplBounds::Params);
    let data = impl_header(item, &quote!(::petrary::Data), ImplBounds::Params);
    let no_lints = no_lints();
    Ok(quote! {
        #no_lints
        #device_type {
            fn device_layout() -> ::petrary::__expansion::TypeLayout {
                ::petrary::__expansion::TypeLayout::enumeration::<Self>(const {
                    ::petrary::__expansion::TypeLayout::discriminant_type(
                        &[#(Self::#variants as i128),*]
                    )
                })
            }
        }

        #no_lints
        #data {
            fn device_write(&self, scalars_to_write: &mut ::petrary::__expansion::ScalarBits) {
                scalars_to_write.push(
                    match self { #(Self::#variants => Self::#variants as u64,)* }
                );
            }

            fn device_read(scalars_to_read: &mut dyn FnMut() -> u64) -> Self {
                let discriminant_read =
                    <Self as ::petrary::__expansion::DeviceType>::device_layout()
                        .sign_extend(scalars_to_read());
                #(if discriminant_read == Self::#variants as i64 { return Self::#variants; })*
                Self::#first
            }
        }
    })
}
