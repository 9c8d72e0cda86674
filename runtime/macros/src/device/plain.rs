//! `#[derive(Plain)]`, which lets buffers hold a struct or an enum.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Result};

use super::data::{
    ImplBounds, attribute_entries, device_type, discriminants, field_types, impl_header,
    integer_repr,
};

pub fn derive_plain(item: &DeriveInput) -> Result<TokenStream> {
    let name = &item.ident;
    let mut repr = None;
    let items = match &item.data {
        Data::Struct(record) => struct_items(item, &record.fields)?,
        Data::Enum(choice) => enum_items(item, choice, repr.insert(enum_repr(item)?)),
        Data::Union(_) => return Err(Error::new_spanned(name, "a device has no unions")),
    };
    let device_type = device_type(item, repr.as_ref())?;
    let header = impl_header(item, &quote!(::petrary::Plain), ImplBounds::Fields);
    let clone = impl_header(
        item,
        &quote!(::petrary::__expansion::CopyingClone),
        ImplBounds::OptionalFields,
    );
    let eager_check = if item.generics.params.is_empty() {
        quote!(const _: () = { let _ = <#name as ::petrary::Plain>::NUMBER; };)
    } else {
        quote!()
    };
    // The `unsafe impl` is sound because all fields are plain. A struct's constant checks for
    // padding, and is evaluated wherever a value's bytes are taken. An enum's `repair` follows the
    // layout that its `repr` promises.
    Ok(quote! {
        #header { #items }
        #clone {}
        #eager_check
        #device_type
    })
}

/// Returns the `NUMBER` of a type that is no number. It runs the fields' checks, and then `check`.
fn number_constant(item: &DeriveInput, check: &TokenStream) -> TokenStream {
    let types = field_types(item);
    quote! {
        const NUMBER: ::core::option::Option<::petrary::__expansion::Number> = {
            #(let _ = <#types as ::petrary::Plain>::NUMBER;)*
            #check;
            ::core::option::Option::None
        };
    }
}

fn repair_function(body: &TokenStream) -> TokenStream {
    quote! {
        #[inline]
        #[allow(unused_mut)]
        unsafe fn repair(value_to_repair: *mut Self) {
            unsafe {
                let mut repairing = ::petrary::__expansion::Repair::new(value_to_repair);
                #body
                repairing.finish();
            }
        }
    }
}

fn repair_fields(fields: &Fields) -> TokenStream {
    let types = fields.iter().map(|field| &field.ty);
    quote!(#(repairing.field::<#types>();)*)
}

fn struct_items(item: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let name = &item.ident;
    let layout = attribute_entries(item, "repr");
    if !layout.iter().any(|entry| entry == "C" || entry == "transparent")
        || layout.iter().any(|entry| entry == "packed")
    {
        return Err(Error::new_spanned(
            name,
            "a `Plain` struct needs `#[repr(C)]`, and cannot be packed",
        ));
    }
    let types = Vec::from_iter(field_types(item));
    let message = format!(
        "`{name}` has padding between or after its fields; reorder them, or fill it with fields \
         of your own"
    );
    let size = quote!(0 #(+ ::core::mem::size_of::<#types>())*);
    let check = quote_spanned! {name.span()=>
        ::core::assert!(::core::mem::size_of::<Self>() == #size, #message)
    };
    let number = number_constant(item, &check);
    let repair = repair_function(&repair_fields(fields));
    Ok(quote! {
        #number
        const NEEDS_REPAIR: bool = false #(|| <#types as ::petrary::Plain>::NEEDS_REPAIR)*;
        #repair
    })
}

fn enum_repr(item: &DeriveInput) -> Result<Ident> {
    let is_like_c = attribute_entries(item, "repr").iter().any(|entry| entry == "C");
    match integer_repr(item) {
        Some(repr) if !is_like_c && !repr.to_string().ends_with("128") => Ok(repr),
        _ => Err(Error::new_spanned(
            &item.ident,
            "a `Plain` enum needs an integer of up to 64 bits as its only `repr`, such as \
             `#[repr(u32)]`",
        )),
    }
}

fn enum_items(item: &DeriveInput, choice: &DataEnum, repr: &Ident) -> TokenStream {
    let discriminants = discriminants(item, choice);
    let indices = 0..choice.variants.len();
    let repairs = choice.variants.iter().map(|variant| repair_fields(&variant.fields));
    let repair = repair_function(&quote! {
        match repairing.discriminant::<#repr>(const { &[#(#discriminants as #repr),*] }) {
            #(#indices => { #repairs })*
            _ => {}
        }
    });
    let number = number_constant(item, &quote!());
    quote! {
        #number
        const NEEDS_REPAIR: bool = true;
        #repair
    }
}
