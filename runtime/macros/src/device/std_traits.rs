//! `#[device]` on the impl of an operator, or of another of the standard library's traits. Those
//! traits cannot gain methods, so this adds an impl of a trait of the front end.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Error, ImplItem, ImplItemFn, ItemImpl, Path, Result};

use super::bounds::{GenericScope, first_type_argument, operator_bound};
use super::built_in::replace_self;
use super::function::FunctionExpander;
use crate::body::{allow_deprecated, no_lints};

/// The traits other than operators, each with its module and its one required method.
const TRAITS: [(&str, &str, &str); 10] = [
    ("Default", "default", "default"),
    ("Deref", "ops", "deref"),
    ("DerefMut", "ops", "deref_mut"),
    ("From", "convert", "from"),
    ("Index", "ops", "index"),
    ("IndexMut", "ops", "index_mut"),
    ("Iterator", "iter", "next"),
    ("Ord", "cmp", "cmp"),
    ("PartialOrd", "cmp", "partial_cmp"),
    ("TryFrom", "convert", "try_from"),
];

/// Returns what `#[device]` adds to an impl, or `None` if its trait is not the standard library's.
pub fn expand(implementation: &ItemImpl) -> Option<Result<TokenStream>> {
    let (_, path, _) = implementation.trait_.as_ref()?;
    let name = &path.segments.last()?.ident;
    if let Some(operator) = operator_bound(path, &implementation.self_ty.to_token_stream()) {
        return Some(WrittenImpl::of(implementation, name).map(|written| {
            let mut impls = written.impl_of(&operator, &operator_function(&written.call()));
            if name == "PartialEq" {
                impls.extend(written.equality_of_references(path, &operator));
            }
            impls
        }));
    }
    if implementation.items.is_empty() && ["Copy", "Eq"].iter().any(|marker| name == marker) {
        return Some(Ok(TokenStream::new()));
    }
    let &(_, module, method) = TRAITS.iter().find(|known| name == known.0)?;
    let is_required = |item: &ImplItem| matches!(item, ImplItem::Fn(it) if it.sig.ident == method);
    if !implementation.items.iter().any(is_required) {
        return None;
    }
    Some(WrittenImpl::of(implementation, name).map(|mut written| {
        written.require_standard(path, &format_ident!("{module}"), &format_ident!("{method}"));
        written.trait_impls(path, name)
    }))
}

/// Returns the `emit` of an `Operator`, whose body sees `context`, `left` and `right`.
pub fn operator_function(body: &TokenStream) -> TokenStream {
    quote! {
        #[inline]
        fn emit(
            context: &::petrary::__expansion::StagingContext,
            left: ::petrary::__expansion::RawPlace,
            right: ::petrary::__expansion::RawValue,
        ) -> ::petrary::__expansion::Values {
            #body
        }
    }
}

/// Returns the `has_inherent` of the `Operator` for `Ord`. A path prefers an inherent function.
pub fn has_inherent_function() -> TokenStream {
    let names = ["clamp", "cmp", "max", "min"];
    let methods = names.map(|name| format_ident!("{name}"));
    quote! {
        #[inline]
        fn has_inherent(method: &str) -> bool {
            match method {
                #(#names => !::petrary::__expansion::are_same(
                    Self::#methods, <Self as ::core::cmp::Ord>::#methods
                ),)*
                _ => false,
            }
        }
    }
}

/// An impl whose one method has been translated.
struct WrittenImpl<'a> {
    implementation: &'a ItemImpl,
    /// The impl's generics, with the bounds that the method's builder needs.
    generics: syn::Generics,
    /// An expression for the method's `DeviceFunction`.
    function: TokenStream,
}

impl<'a> WrittenImpl<'a> {
    fn of(implementation: &'a ItemImpl, trait_name: &Ident) -> Result<Self> {
        let mut method = None;
        let mut associated = Vec::new();
        for item in &implementation.items {
            match item {
                ImplItem::Type(assigned) => {
                    associated.push((assigned.ident.clone(), assigned.ty.to_token_stream()))
                }
                // No method of a device asks for the hint.
                ImplItem::Fn(hint) if trait_name == "Iterator" && hint.sig.ident == "size_hint" => {
                }
                ImplItem::Fn(only) if method.is_none() => method = Some(only),
                other => {
                    let message = format!(
                        "a `#[device]` impl of `{trait_name}` can contain only the method that the \
                         trait requires"
                    );
                    return Err(Error::new_spanned(other, message));
                }
            }
        }
        let method = method
            .ok_or_else(|| Error::new_spanned(implementation, "this impl lacks its method"))?;
        if let Some((_, path, _)) = &implementation.trait_ {
            if trait_name == "DerefMut" {
                associated
                    .push((format_ident!("Target"), quote!(<Self as ::core::ops::Deref>::Target)));
            } else if trait_name == "IndexMut" {
                let index = first_type_argument(path);
                let output = quote!(<Self as ::core::ops::Index<#index>>::Output);
                associated.push((format_ident!("Output"), output));
            }
        }
        let method: ImplItemFn =
            syn::parse2(replace_associated(method.to_token_stream(), &associated))?;
        let mut scope = GenericScope::of_impl(implementation, true);
        // A type's layout looks for its `Deref`, and knows no more of its parameters than this.
        scope.allows_references = trait_name == "Deref" || trait_name == "DerefMut";
        let expander = FunctionExpander::of(&method.attrs, &method.vis, &method.sig, &scope)?;
        let function = expander.function(&method.block)?;
        let mut generics = implementation.generics.clone();
        generics.make_where_clause().predicates.extend(expander.bounds().cloned());
        Ok(Self { implementation, generics, function })
    }

    /// Makes rustc check that the trait, which was recognised by its name, is the standard one.
    fn require_standard(&mut self, path: &Path, module: &Ident, method: &Ident) {
        let last = path.segments.last();
        let function = &self.function;
        self.function = quote!({
            let named = ::petrary::__expansion::type_of(&<Self as #path>::#method);
            named.is(<Self as ::core::#module::#last>::#method);
            #function
        });
    }

    fn call(&self) -> TokenStream {
        let function = &self.function;
        quote!(let function = #function; function.operate(context, left, right))
    }

    /// Returns the impls that compare behind one reference or two, as the standard library's do.
    fn equality_of_references(&self, path: &Path, operator: &TokenStream) -> TokenStream {
        let front = quote!(::petrary::__expansion);
        let left = self.implementation.self_ty.to_token_stream();
        let right = first_type_argument(path).map_or(left.clone(), ToTokens::to_token_stream);
        let right = replace_self(right, &self.implementation.self_ty);
        let operator = replace_self(operator.clone(), &self.implementation.self_ty);
        let items = operator_function(&quote!(<#left as #operator>::emit(context, left, right)));
        let behind = |references: TokenStream| {
            let name = quote!(#front::Operator<#front::op::PartialEq, #references #right>);
            self.impl_for(&quote!(#references #left), &name, &items)
        };
        [quote!(&), quote!(&&)].into_iter().map(behind).collect()
    }

    fn impl_of(&self, name: &TokenStream, items: &TokenStream) -> TokenStream {
        self.impl_for(&self.implementation.self_ty.to_token_stream(), name, items)
    }

    fn impl_for(
        &self,
        self_type: &TokenStream,
        name: &TokenStream,
        items: &TokenStream,
    ) -> TokenStream {
        let generics = &self.generics;
        let where_clause = generics.where_clause.to_token_stream();
        let where_clause = replace_self(where_clause, &self.implementation.self_ty);
        let no_lints = no_lints();
        let allowed = allow_deprecated(&self.implementation.to_token_stream());
        quote!(#no_lints #allowed impl #generics #name for #self_type #where_clause { #items })
    }

    fn trait_impls(&self, path: &Path, name: &Ident) -> TokenStream {
        let front = quote!(::petrary::__expansion);
        let function = &self.function;
        if name == "Iterator" {
            let items = quote! {
                #[inline]
                fn device_model() -> #front::IteratorModel {
                    let function = #function;
                    #front::IteratorModel::stepped::<Self>(function.emit)
                }
            };
            return self.impl_of(&quote!(#front::DeviceIterator), &items);
        }
        let argument = match first_type_argument(path) {
            Some(ty) if name != "PartialOrd" => ty.to_token_stream(),
            _ => quote!(()),
        };
        let operator = quote!(#front::Operator<#front::op::#name, #argument>);
        let overload = |target: TokenStream| {
            let mutable = format_ident!("{name}Mut");
            quote!({
                use #front::MissingImpl as _;
                #front::Overload {
                    shared: <Self as #operator>::emit,
                    mutable:
                        #front::OptionalImpl::<Self, #front::op::#mutable, #argument>::default()
                            .device_emitter(),
                    target: <<Self as #path>::#target as #front::DeviceType>::device_layout,
                }
            })
        };
        let mut items = operator_function(&self.call());
        let mut others = TokenStream::new();
        if name == "Ord" {
            items.extend(has_inherent_function());
        } else if name == "From" {
            let conversion = quote! {
                const CONVERSION: ::core::option::Option<#front::OperatorEmitter> =
                    ::core::option::Option::Some(<Self as #operator>::emit);
            };
            others = self.impl_of(&quote!(#front::FromError<#argument>), &conversion);
        } else if name == "Deref" {
            let overload = overload(quote!(Target));
            items.extend(quote!(#[inline] fn overload() -> #front::Overload #overload));
        } else if name == "Index" {
            let overload = overload(quote!(Output));
            let emit = quote! {
                #[inline]
                fn emit(
                    context: &#front::StagingContext,
                    base: #front::RawPlace,
                    index: #front::RawValue,
                    _: #front::TypeLayout,
                ) -> #front::RawPlace {
                    let overload = #overload;
                    overload.place(context, base, index)
                }
            };
            others = self.impl_of(&quote!(#front::DeviceIndex<#argument>), &emit);
        }
        others.extend(self.impl_of(&operator, &items));
        others
    }
}

/// Replaces each `Self::Name` with the type of that name.
fn replace_associated(tokens: TokenStream, types: &[(Ident, TokenStream)]) -> TokenStream {
    let mut done = Vec::<TokenTree>::new();
    for token in tokens {
        let follows_self = done.len() >= 3
            && done[done.len() - 3..].iter().map(ToString::to_string).eq(["Self", ":", ":"]);
        match token {
            TokenTree::Ident(name)
                if follows_self
                    && let Some((_, ty)) = types.iter().find(|known| known.0 == name) =>
            {
                done.truncate(done.len() - 3);
                done.extend(ty.clone());
            }
            TokenTree::Group(group) => {
                let mut new =
                    Group::new(group.delimiter(), replace_associated(group.stream(), types));
                new.set_span(group.span());
                done.push(new.into());
            }
            other => done.push(other),
        }
    }
    done.into_iter().collect()
}
