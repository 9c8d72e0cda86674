//! `#[built_in]`, with which the front end gives a device the functions and methods of other
//! crates.
//!
//! The item has their signatures, and bodies that are device code or a `function!`. Only builders
//! remain of it, and each call is inlined.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Error, ImplItem, ImplItemFn, Item, ItemFn, ItemImpl, Result, Type, Visibility};

use super::bounds::GenericScope;
use super::function::{FunctionExpander, turbofish};
use crate::body::{builder_name, mark, method_builder_name, no_lints};

/// The argument is the path of the host's function, or for an impl a name for its module.
pub fn expand_built_in(argument: TokenStream, item: Item) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => expand_function(&argument, &function),
        Item::Impl(implementation) => expand_impl(&syn::parse2(argument)?, &implementation),
        other => Err(Error::new_spanned(other, "`#[built_in]` goes on a function or an impl")),
    }
}

/// A function becomes a type, with its builder both as an associated function and as a method.
fn expand_function(host: &TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, block } = function;
    let name = &sig.ident;
    let expander = FunctionExpander::of(attrs, vis, sig, &GenericScope::built_in(None))?;
    let kind = quote!(DeviceFunction<);
    let by_path = expander.header(&format_ident!("on_device"), &quote!(), &kind);
    let by_method = expander.header(&format_ident!("function"), &quote!(self,), &kind);
    let body = expander.built_in_function(block)?;
    let arguments = turbofish(&sig.generics);
    // A path that starts with a type has its generic arguments already.
    let host_arguments = (!host.to_string().starts_with('<')).then_some(&arguments);
    let check = (!host.is_empty()).then(|| quote!(.with_host_function(&#host #host_arguments)));
    // A helper stands for no function of the host, so it needs one for rustc to check its calls.
    let no_lints = no_lints();
    let stub =
        host.is_empty().then(|| quote!(#no_lints #vis #sig { ::petrary::__expansion::never() }));
    Ok(quote! {
        #stub

        #[allow(non_camel_case_types)]
        #[derive(Default)]
        #vis struct #name {}

        impl #name {
            #by_path { let function = #body; function #check }
            #by_method { Self::on_device #arguments(&()) }
        }
    })
}

/// How a method takes `self`. Each way needs a trait of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ReceiverKind {
    None,
    Value,
    Shared,
    Mutable,
}

impl ReceiverKind {
    fn of(method: &ImplItemFn) -> Self {
        match method.sig.receiver() {
            None => Self::None,
            Some(receiver) if receiver.reference.is_none() => Self::Value,
            Some(receiver) if receiver.mutability.is_none() => Self::Shared,
            Some(_) => Self::Mutable,
        }
    }

    fn parameter(self) -> TokenStream {
        match self {
            Self::None => quote!(),
            Self::Value => quote!(self,),
            Self::Shared => quote!(&self,),
            Self::Mutable => quote!(&mut self,),
        }
    }

    /// Returns the types that rustc tries just before `ty`, so that an inherent method wins over a
    /// user's trait.
    fn earlier_types(self, ty: &Type) -> Vec<TokenStream> {
        let probe = |ty: TokenStream| quote!(::petrary::__expansion::MethodProbe<#ty>);
        match self {
            Self::None => Vec::new(),
            Self::Value => vec![probe(quote!(#ty)), quote!(&mut &#ty), quote!(&mut &mut #ty)],
            Self::Shared if matches!(ty, Type::Slice(_)) => {
                vec![probe(quote!(#ty)), probe(quote!(&#ty))]
            }
            Self::Shared => vec![probe(quote!(&#ty))],
            Self::Mutable => vec![probe(quote!(&mut #ty))],
        }
    }
}

/// An impl becomes traits, and a module from which a glob imports them.
fn expand_impl(module: &Ident, implementation: &ItemImpl) -> Result<TokenStream> {
    let ty = &*implementation.self_ty;
    let mut methods = Vec::new();
    for item in &implementation.items {
        let ImplItem::Fn(method) = item else {
            return Err(Error::new_spanned(item, "a built-in impl has only functions"));
        };
        methods.push(method);
    }
    let (params, arguments, where_clause) = implementation.generics.split_for_impl();
    let mut expanded = TokenStream::new();
    let mut names = Vec::new();
    use ReceiverKind::{Mutable, Shared, Value};
    for kind in [ReceiverKind::None, Value, Shared, Mutable] {
        let name = format_ident!("{module}_{}", format!("{kind:?}"));
        let own_trait = quote!(#name #arguments);
        let mut builders = TokenStream::new();
        for method in methods.iter().filter(|method| ReceiverKind::of(method) == kind) {
            builders.extend(method_builders(implementation, method, &own_trait)?);
        }
        if builders.is_empty() {
            continue;
        }
        let mut owners = vec![ty.to_token_stream()];
        if implementation.trait_.is_none() {
            owners.extend(kind.earlier_types(ty));
        }
        let sized = (kind == Value).then(|| quote!(: ::core::marker::Sized));
        let no_lints = no_lints();
        expanded.extend(quote! {
            #no_lints
            pub trait #name #params #sized #where_clause { #builders }
            #(impl #params #own_trait for #owners #where_clause {})*
        });
        names.push(name);
    }
    Ok(quote!(#expanded pub mod #module { pub use super::{#(#names as _),*}; }))
}

fn method_builders(
    implementation: &ItemImpl,
    method: &ImplItemFn,
    own_trait: &TokenStream,
) -> Result<TokenStream> {
    let ty = &implementation.self_ty;
    let kind = ReceiverKind::of(method);
    let mut method: ImplItemFn = syn::parse2(replace_self(method.to_token_stream(), ty))?;
    if let Some(syn::FnArg::Receiver(receiver)) = method.sig.inputs.first_mut() {
        receiver.ty = syn::parse2(replace_self(receiver.ty.to_token_stream(), ty))?;
    }
    let name = &method.sig.ident;
    let scope = GenericScope::built_in(Some(&implementation.generics));
    let expander =
        FunctionExpander::of(&method.attrs, &Visibility::Inherited, &method.sig, &scope)?;
    let mark = mark();
    let builder = builder_name(name);
    let header = expander.header(&builder, &quote!(), &quote!(DeviceFunction<));
    let body = expander.built_in_function(&method.block)?;
    if kind == ReceiverKind::None {
        // A type's own function of this name would hide the trait's.
        let host = implementation.trait_.as_ref().map(|(_, path, _)| quote!(<#ty as #path>::#name));
        let host = host.iter();
        return Ok(quote! {
            #mark #header { let function = #body; function #(.with_host_function(&#host))* }
        });
    }
    let result =
        if implementation.trait_.is_some() { quote!(StandardMethod) } else { quote!(DeviceMethod) };
    let method_header = expander.header(
        &method_builder_name(name),
        &kind.parameter(),
        &quote!(#result<impl ::petrary::__expansion::EmitterFactory,),
    );
    let arguments = turbofish(&method.sig.generics);
    Ok(quote! {
        #mark #header { #body }
        #mark #method_header {
            ::petrary::__expansion::DeviceMethod::new(|| {
                <Self as #own_trait>::#builder #arguments(&()).emit
            })
        }
    })
}

/// Replaces each `Self`, for code that moves to an impl of another type.
pub fn replace_self(tokens: TokenStream, ty: &Type) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(name) if name == "Self" => ty.to_token_stream(),
        TokenTree::Group(group) => {
            let mut new = Group::new(group.delimiter(), replace_self(group.stream(), ty));
            new.set_span(group.span());
            new.into_token_stream()
        }
        other => other.into(),
    };
    tokens.into_iter().flat_map(replace).collect()
}
