//! The trait bounds that a function's builder needs beyond those that the user wrote.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, GenericArgument, Generics, ItemImpl, ParenthesizedGenericArguments, Path, PathArguments,
    Result, ReturnType, Token, Type, TypeImplTrait, TypeParamBound, WherePredicate, parse_quote,
    parse_quote_spanned,
};

use crate::body::OPERATORS;

/// The generic parameters and bounds that are in scope in a function.
#[derive(Clone, Default)]
pub struct GenericScope {
    /// Whether the function is outside any trait or impl.
    pub is_free: bool,
    /// All the type parameters in scope.
    pub type_names: Vec<Ident>,
    /// The type parameters on which the function may put bounds.
    boundable: Vec<Ident>,
    /// Those of them that are closures or iterators, which may hold references.
    closures: Vec<String>,
    /// Whether all of them may hold references.
    pub allows_references: bool,
    pub is_built_in: bool,
    self_type: Option<Type>,
    pub bounds: Vec<WherePredicate>,
}

impl GenericScope {
    pub fn free() -> Self {
        Self { is_free: true, ..Self::default() }
    }

    /// Returns the scope of a built-in function, in an impl with these generics if there are any.
    pub fn built_in(generics: Option<&Generics>) -> Self {
        let scope = Self { allows_references: true, is_built_in: true, ..Self::default() };
        generics.into_iter().fold(scope, Self::with)
    }

    pub fn of_trait(generics: &Generics) -> Self {
        let mut scope = Self::default().with(generics);
        scope.boundable.push(Ident::new("Self", proc_macro2::Span::call_site()));
        scope
    }

    /// Returns the scope within an impl. The methods of a trait's impl may not add bounds to those
    /// of the trait.
    pub fn of_impl(implementation: &ItemImpl, may_add_bounds: bool) -> Self {
        let scope = Self::default().with(&implementation.generics);
        if may_add_bounds {
            return Self { self_type: Some((*implementation.self_ty).clone()), ..scope };
        }
        Self { type_names: scope.type_names, ..Self::default() }
    }

    /// Adds generic parameters, with the bounds that a device needs in order to use their own.
    pub fn with(mut self, generics: &Generics) -> Self {
        let names = || generics.type_params().map(|param| param.ident.clone());
        self.type_names.extend(names());
        self.boundable.extend(names());
        for (ty, bounds) in bounded_types(generics) {
            if bounds.iter().any(|bound| call_signature(bound).is_some() || is_iterator(bound)) {
                self.closures.push(ty.to_string());
            }
            for bound in bounds.iter().flat_map(|bound| implied(bound, &ty)) {
                self.bounds.push(parse_quote!(#ty: #bound));
            }
        }
        self
    }

    /// Does as [`GenericScope::require_data`] for the parameters and results of `Fn` bounds.
    pub fn require_data_in_bounds(&mut self, generics: &Generics) -> Result<()> {
        for (_, bounds) in bounded_types(generics) {
            for signature in bounds.iter().filter_map(call_signature) {
                for input in &signature.inputs {
                    self.require_data(input)?;
                }
                if let ReturnType::Type(_, output) = &signature.output {
                    self.require_data(output)?;
                }
            }
        }
        Ok(())
    }

    /// Requires the type parameters within `ty` to be `Data`, and rejects types that a device
    /// cannot hold.
    pub fn require_data(&mut self, ty: &Type) -> Result<()> {
        match ty {
            Type::Array(array) => self.require_data(&array.elem),
            Type::Slice(slice) => self.require_data(&slice.elem),
            Type::Reference(reference) => self.require_data(&reference.elem),
            Type::Paren(inner) => self.require_data(&inner.elem),
            Type::Group(inner) => self.require_data(&inner.elem),
            Type::Tuple(tuple) => tuple.elems.iter().try_for_each(|part| self.require_data(part)),
            Type::Path(named)
                if named.path.is_ident("Self")
                    && let Some(own) = self.self_type.clone() =>
            {
                self.require_data(&own)
            }
            Type::Path(named) => {
                let owner = named.qself.as_ref().map_or(&named.path, |qself| match &*qself.ty {
                    Type::Path(owner) => &owner.path,
                    _ => &named.path,
                });
                if owner.segments.first().is_some_and(|first| self.boundable.contains(&first.ident))
                {
                    // An iterator's items may be references too.
                    let root = owner.segments[0].ident.to_string();
                    let bound = if self.allows_references || self.closures.contains(&root) {
                        quote!(::petrary::__expansion::DeviceType)
                    } else {
                        quote!(::petrary::Data)
                    };
                    self.bounds.push(parse_quote_spanned!(ty.span()=> #ty: #bound));
                    return Ok(());
                }
                named
                    .path
                    .segments
                    .iter()
                    .flat_map(|segment| type_arguments(&segment.arguments))
                    .try_for_each(|ty| self.require_data(ty))
            }
            Type::ImplTrait(_) => Err(Error::new_spanned(
                ty,
                "a device function cannot return `impl Trait`; name the type",
            )),
            Type::TraitObject(_) => Err(Error::new_spanned(
                ty,
                "a device has no `dyn`; use a type parameter, or an enum",
            )),
            Type::Ptr(_) => {
                Err(Error::new_spanned(ty, "device code is safe code, without raw pointers"))
            }
            Type::BareFn(_) | Type::Never(_) => {
                Err(Error::new_spanned(ty, "a device cannot hold a value of this type"))
            }
            _ => Ok(()),
        }
    }
}

/// Returns each type that has bounds, in the parameter list or the `where` clause, with them.
fn bounded_types(
    generics: &Generics,
) -> impl Iterator<Item = (TokenStream, &Punctuated<TypeParamBound, Token![+]>)> {
    let inline = generics.type_params().map(|param| (param.ident.to_token_stream(), &param.bounds));
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    inline.chain(predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(typed) if typed.lifetimes.is_none() => {
            Some((typed.bounded_ty.to_token_stream(), &typed.bounds))
        }
        _ => None,
    }))
}

/// Returns the signature in a bound such as `Fn(A) -> B`. Only the `Fn` traits have this syntax.
fn call_signature(bound: &TypeParamBound) -> Option<&ParenthesizedGenericArguments> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    match &bound.path.segments.last()?.arguments {
        PathArguments::Parenthesized(signature) => Some(signature),
        _ => None,
    }
}

/// Replaces each `impl Trait` in a parameter's type with a new type parameter.
pub fn name_impl_traits(ty: &mut Type, generics: &mut Generics) {
    struct Naming<'a>(&'a mut Generics);

    impl VisitMut for Naming<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            if let Type::ImplTrait(TypeImplTrait { bounds, impl_token }) = ty {
                let name = format_ident!("Impl{}", self.0.params.len(), span = impl_token.span);
                self.0.params.push(parse_quote!(#name: #bounds));
                *ty = parse_quote!(#name);
            }
        }
    }
    Naming(generics).visit_type_mut(ty);
}

fn type_arguments(arguments: &PathArguments) -> impl Iterator<Item = &Type> {
    let arguments =
        if let PathArguments::AngleBracketed(list) = arguments { Some(&list.args) } else { None };
    arguments.into_iter().flatten().filter_map(|argument| {
        if let GenericArgument::Type(ty) = argument { Some(ty) } else { None }
    })
}

pub fn first_type_argument(path: &Path) -> Option<&Type> {
    type_arguments(&path.segments.last()?.arguments).next()
}

pub fn is_named(bound: &TypeParamBound, name: &str) -> bool {
    let TypeParamBound::Trait(bound) = bound else { return false };
    bound.path.segments.last().is_some_and(|last| last.ident == name)
}

fn is_iterator(bound: &TypeParamBound) -> bool {
    let names = ["DoubleEndedIterator", "ExactSizeIterator", "IntoIterator", "Iterator"];
    names.iter().any(|name| is_named(bound, name))
}

/// Returns the bounds that a device needs in order to do what the user's bound allows. It goes by
/// the trait's spelling, and a wrong guess fails to compile.
pub fn implied(bound: &TypeParamBound, ty: &TokenStream) -> Vec<TypeParamBound> {
    let TypeParamBound::Trait(syn::TraitBound { path, .. }) = bound else { return Vec::new() };
    let front = quote!(::petrary::__expansion);
    let name = &path.segments.last().expect("a path has a segment").ident;
    let argument = first_type_argument(path);
    let operator = |name: TokenStream| quote!(#front::Operator<#front::op::#name, ()>);
    let equality = quote!(#front::Operator<#front::op::PartialEq, #ty>);
    let implied = match (&*name.to_string(), argument) {
        ("Eq", _) => vec![equality],
        ("PartialOrd", _) => vec![equality, operator(quote!(PartialOrd))],
        ("Ord", _) => vec![equality, operator(quote!(PartialOrd)), operator(quote!(Ord))],
        ("Default", _) => vec![operator(quote!(Default))],
        ("From" | "Into" | "TryFrom", Some(other)) => {
            vec![quote!(#front::Operator<#front::op::#name, #other>)]
        }
        ("Index" | "IndexMut", Some(index)) => vec![quote!(#front::DeviceIndex<#index>)],
        ("IntoIterator", _) => {
            vec![quote!(::core::iter::IntoIterator<IntoIter: #front::DeviceIterator>)]
        }
        _ if is_iterator(bound) => vec![quote!(#front::DeviceIterator)],
        _ => Vec::from_iter(operator_bound(path, ty)),
    };
    implied.into_iter().map(|bound| parse_quote!(#bound)).collect()
}

/// Returns the device's counterpart of an operator trait for the type `ty`, or `None` for any other
/// trait.
pub fn operator_bound(path: &Path, ty: &TokenStream) -> Option<TokenStream> {
    let last = path.segments.last()?;
    let name = &last.ident;
    let (_, symbol) = OPERATORS.iter().find(|known| last.ident == known.0)?;
    let unstated = if symbol.is_empty() { quote!(()) } else { ty.clone() };
    let right = type_arguments(&last.arguments).next().map_or(unstated, ToTokens::to_token_stream);
    Some(quote_spanned! {name.span()=>
        ::petrary::__expansion::Operator<::petrary::__expansion::op::#name, #right>
    })
}
