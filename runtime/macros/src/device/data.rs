//! Structs and enums on a device: their layouts, and how their values cross from the host.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Meta, Result, Token, Type, parse_quote};

use super::derives;
use super::function::param_list;
use crate::body::{builder_name, mark, member_name, no_lints};

pub fn expand(item: &DeriveInput) -> Result<TokenStream> {
    let derived = attribute_entries(item, "derive");
    let is_plain = derived.iter().any(|name| name == "Plain");
    let mut added = if is_plain { quote!() } else { device_type(item, None)? };
    added.extend(derives::expand(item, &derived, is_plain));
    Ok(added)
}

/// Returns the impls that let device code hold the type. `plain_repr` is the `repr` of a `Plain`
/// enum.
pub fn device_type(item: &DeriveInput, plain_repr: Option<&Ident>) -> Result<TokenStream> {
    match &item.data {
        Data::Struct(record) => Ok(struct_impls(item, &record.fields)),
        Data::Enum(choice) if choice.variants.is_empty() => {
            Err(Error::new_spanned(&item.ident, "an enum on a device needs a variant"))
        }
        Data::Enum(choice) => Ok(enum_impls(item, choice, plain_repr)),
        Data::Union(_) => Err(Error::new_spanned(&item.ident, "a device has no unions")),
    }
}

/// Returns the last path segment of each entry in the item's attributes of this name, such as
/// `derive`.
pub fn attribute_entries(item: &DeriveInput, attribute: &str) -> Vec<String> {
    let lists = item.attrs.iter().filter(|entry| entry.path().is_ident(attribute));
    let entries = lists
        .filter_map(|entry| {
            entry.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()
        })
        .flatten();
    entries.filter_map(|entry| Some(entry.path().segments.last()?.ident.to_string())).collect()
}

/// Returns the integer type in the item's `repr`.
pub fn integer_repr(item: &DeriveInput) -> Option<Ident> {
    let entries = attribute_entries(item, "repr");
    entries.iter().find(|entry| entry.starts_with(['i', 'u'])).map(|name| format_ident!("{name}"))
}

/// Returns the fields of each variant. A struct counts as one variant.
pub fn variant_fields(item: &DeriveInput) -> Vec<&Fields> {
    match &item.data {
        Data::Struct(record) => vec![&record.fields],
        Data::Enum(choice) => choice.variants.iter().map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    }
}

pub fn field_types(item: &DeriveInput) -> impl Iterator<Item = &Type> {
    variant_fields(item).into_iter().flatten().map(|field| &field.ty)
}

/// The types that an impl requires to implement the same trait.
#[derive(PartialEq)]
pub enum ImplBounds {
    /// The type parameters.
    Params,
    /// The type parameters and the fields. A field that lacks the trait is an error.
    Fields,
    /// The type parameters and the fields. If a field lacks the trait, the type lacks it too.
    OptionalFields,
}

/// Returns the header of the item's impl of the trait `name`. It ends in a `where` clause.
pub fn impl_header(item: &DeriveInput, name: &TokenStream, bounded: ImplBounds) -> TokenStream {
    let mut generics = item.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    let params = item.generics.type_params().map(|param| &param.ident);
    predicates.extend(params.map(|param| -> syn::WherePredicate { parse_quote!(#param: #name) }));
    if bounded != ImplBounds::Params {
        let binder = (bounded == ImplBounds::OptionalFields).then(|| quote!(for<'any>));
        predicates.extend(field_types(item).map(|ty| -> syn::WherePredicate {
            syn::parse_quote_spanned!(ty.span()=> #binder #ty: #name)
        }));
    }
    let predicates = predicates.clone().into_iter();
    let ty = &item.ident;
    let (params, arguments, _) = generics.split_for_impl();
    let safety = (bounded == ImplBounds::Fields).then(|| quote!(unsafe));
    quote! {
        #[automatically_derived]
        #safety impl #params #name for #ty #arguments where #(#predicates,)*
    }
}

fn layout_of(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as ::petrary::__expansion::DeviceType>::device_layout)
}

/// Returns the impls of `DeviceType` and `Data`, given the bodies of their functions.
fn type_impls(
    item: &DeriveInput,
    layout: &TokenStream,
    write: &TokenStream,
    read: &TokenStream,
) -> TokenStream {
    let device_type =
        impl_header(item, &quote!(::petrary::__expansion::DeviceType), ImplBounds::Params);
    let no_lints = no_lints();
    let constructors = constructor_tests(item);
    let name = &item.ident;
    let (params, arguments, where_clause) = item.generics.split_for_impl();
    let mut impls = quote! {
        #[automatically_derived]
        impl #params ::petrary::__expansion::UserType for #name #arguments #where_clause {}

        #no_lints
        #device_type {
            fn device_layout() -> ::petrary::__expansion::TypeLayout {
                use ::petrary::__expansion::{MissingImpl as _, OptionalImpl, op};
                let deref_impl = OptionalImpl::<Self, op::Deref, ()>::default().device_overload();
                #layout.with_deref(deref_impl)
            }

            #[inline]
            fn device_constructor_index(callee_type: ::core::any::TypeId)
                -> ::core::option::Option<usize> {
                #constructors
                ::core::option::Option::None
            }

            #[inline]
            fn device_write(&self, scalars_to_write: &mut ::petrary::__expansion::ScalarBits) {
                #write
            }
        }
    };
    if item.generics.lifetimes().next().is_none() {
        let data = impl_header(item, &quote!(::petrary::Data), ImplBounds::OptionalFields);
        impls.extend(quote! {
            #no_lints
            #data {
                #[inline]
                fn device_read(scalars_to_read: &mut dyn FnMut() -> u64) -> Self { #read }
            }
        });
    }
    impls
}

/// Returns statements that return the index of the constructor whose type is `callee_type`.
fn constructor_tests(item: &DeriveInput) -> TokenStream {
    let mut tests = TokenStream::new();
    for (index, fields) in variant_fields(item).into_iter().enumerate() {
        let Fields::Unnamed(_) = fields else { continue };
        let constructor = match &item.data {
            Data::Enum(choice) => {
                let name = &choice.variants[index].ident;
                quote!(Self::#name)
            }
            _ => quote!(Self),
        };
        tests.extend(quote! {
            if ::petrary::__expansion::is_constructor(callee_type, #constructor) {
                return ::core::option::Option::Some(#index);
            }
        });
    }
    tests
}

/// Returns an expression that reads a value of the struct or variant at `path`.
fn read_fields(path: &TokenStream, fields: &Fields) -> TokenStream {
    let members = fields.members();
    quote!(#path { #(#members: ::petrary::Data::device_read(scalars_to_read)),* })
}

/// Returns the builder of a constructor, if the struct or the variant with this index has one.
fn constructor(name: &Ident, fields: &Fields, index: usize) -> Option<TokenStream> {
    let Fields::Unnamed(_) = fields else { return None };
    let params = param_list(fields.iter().map(|field| &field.ty));
    let no_lints = no_lints();
    Some(quote! {
        #[doc(hidden)]
        #no_lints
        #[inline]
        pub fn #name(_: &()) -> ::petrary::__expansion::DeviceFunction<#params, Self>
        where
            Self: ::petrary::__expansion::DeviceType,
        {
            ::petrary::__expansion::DeviceFunction::constructor_at::<#index>()
        }
    })
}

fn inherent_impl(item: &DeriveInput, functions: &TokenStream) -> TokenStream {
    let name = &item.ident;
    let (generics, arguments, where_clause) = item.generics.split_for_impl();
    quote!(impl #generics #name #arguments #where_clause { #functions })
}

fn struct_impls(item: &DeriveInput, fields: &Fields) -> TokenStream {
    let members: Vec<_> = fields.members().collect();
    let names = members.iter().map(member_name);
    let layouts = fields.iter().map(|field| layout_of(&field.ty));
    let layout = quote! {
        ::petrary::__expansion::TypeLayout::structure::<Self>(&[
            #((#names, #layouts, ::core::mem::offset_of!(Self, #members))),*
        ])
    };
    let writes = fields.iter().zip(&members).map(|(field, member)| {
        let ty = &field.ty;
        let write =
            quote_spanned!(ty.span()=> <#ty as ::petrary::__expansion::DeviceType>::device_write);
        quote!(#write(&self.#member, scalars_to_write);)
    });
    let mut added =
        type_impls(item, &layout, &quote!(#(#writes)*), &read_fields(&quote!(Self), fields));
    if let Some(constructor) = constructor(&format_ident!("on_device"), fields, 0) {
        added.extend(inherent_impl(item, &constructor));
    }
    added
}

/// Returns a constant expression for the discriminant of each variant, as an `i128`.
pub fn discriminants(item: &DeriveInput, choice: &DataEnum) -> Vec<TokenStream> {
    let repr = integer_repr(item).unwrap_or_else(|| format_ident!("isize"));
    let mut written = quote!(0);
    let mut distance = 0i128;
    let mut discriminants = Vec::new();
    for variant in &choice.variants {
        if let Some((_, value)) = &variant.discriminant {
            written = quote!(::core::convert::identity::<#repr>(#value) as i128);
            distance = 0;
        }
        discriminants.push(quote!((#written + #distance)));
        distance += 1;
    }
    discriminants
}

fn enum_layout(item: &DeriveInput, choice: &DataEnum, plain_repr: Option<&Ident>) -> TokenStream {
    let names = choice.variants.iter().map(|variant| member_name(&variant.ident.clone().into()));
    let discriminants = discriminants(item, choice);
    let variants = quote! {
        &[#(::petrary::__expansion::Variant { name: #names, discriminant: #discriminants }),*]
    };
    let mut fields = Vec::new();
    if choice.variants.iter().any(|variant| !matches!(variant.fields, Fields::Unit)) {
        for variant in &choice.variants {
            let names = variant.fields.members().map(|member| member_name(&member));
            let layouts = variant.fields.iter().map(|field| layout_of(&field.ty));
            let types = variant.fields.iter().map(|field| &field.ty);
            fields.push(quote!(&[#((#names, #layouts, ::core::mem::align_of::<#types>())),*]));
        }
    }
    let arguments = quote!(const { #variants }, &[#(#fields),*]);
    match plain_repr {
        Some(repr) => {
            quote!(::petrary::__expansion::TypeLayout::plain_enumeration::<Self, #repr>(#arguments))
        }
        None => quote! {
            ::petrary::__expansion::TypeLayout::enumeration::<Self>(
                const { ::petrary::__expansion::TypeLayout::discriminant_type(#variants) },
                #arguments,
            )
        },
    }
}

fn enum_impls(item: &DeriveInput, choice: &DataEnum, plain_repr: Option<&Ident>) -> TokenStream {
    let own_layout = quote!(<Self as ::petrary::__expansion::DeviceType>::device_layout());
    let mut writes = Vec::new();
    let mut reads = Vec::new();
    let mut constructors = TokenStream::new();
    for (index, variant) in choice.variants.iter().enumerate() {
        let name = &variant.ident;
        let members = variant.fields.members();
        let values =
            Vec::from_iter((0..variant.fields.len()).map(|at| format_ident!("field_{at}")));
        writes.push(quote! {
            Self::#name { #(#members: #values),* } => {
                #own_layout.write_variant(#index, &[#(#values),*], scalars_to_write)
            }
        });
        reads.push(read_fields(&quote!(Self::#name), &variant.fields));
        if let Some(constructor) = constructor(&builder_name(name), &variant.fields, index) {
            constructors.extend([mark(), constructor]);
        }
    }
    // The scalars of every variant are there, whichever the value has.
    let read = quote! {
        let variant_read = #own_layout.variant_with(scalars_to_read());
        let mut variants_read = ::core::iter::IntoIterator::into_iter([#(#reads),*]);
        ::core::iter::Iterator::nth(&mut variants_read, variant_read).unwrap()
    };
    let write = quote!(match self { #(#writes)* });
    let mut added = type_impls(item, &enum_layout(item, choice, plain_repr), &write, &read);
    added.extend(inherent_impl(item, &constructors));
    added
}
