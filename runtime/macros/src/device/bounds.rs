//! The trait bounds that a function's builder needs beyond those that the user wrote.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Error, GenericArgument, Generics, ItemImpl, Path, PathArguments, Result, Type, TypeParamBound,
    WherePredicate, parse_quote, parse_quote_spanned,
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
    self_type: Option<Type>,
    pub bounds: Vec<WherePredicate>,
}

impl GenericScope {
    pub fn free() -> Self {
        Self { is_free: true, ..Self::default() }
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
        let inline =
            generics.type_params().map(|param| (param.ident.to_token_stream(), &param.bounds));
        let clauses =
            generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(
                |predicate| match predicate {
                    WherePredicate::Type(typed) if typed.lifetimes.is_none() => {
                        Some((typed.bounded_ty.to_token_stream(), &typed.bounds))
                    }
                    _ => None,
                },
            );
        for (ty, bounds) in inline.chain(clauses) {
            let implied = bounds.iter().filter_map(|bound| implied(bound, &ty));
            self.bounds
                .extend(implied.map(|bound| -> WherePredicate { parse_quote!(#ty: #bound) }));
        }
        self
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
                    self.bounds.push(parse_quote_spanned!(ty.span()=> #ty: ::petrary::Data));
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
                "a device function takes no `impl Trait`; name a type parameter",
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

fn type_arguments(arguments: &PathArguments) -> impl Iterator<Item = &Type> {
    let arguments =
        if let PathArguments::AngleBracketed(list) = arguments { Some(&list.args) } else { None };
    arguments.into_iter().flatten().filter_map(|argument| {
        if let GenericArgument::Type(ty) = argument { Some(ty) } else { None }
    })
}

/// Returns the bound that a device needs in order to do what the user's bound allows. It goes by
/// the trait's spelling, and a wrong guess fails to compile.
pub fn implied(bound: &TypeParamBound, ty: &TokenStream) -> Option<TypeParamBound> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    let implied = match &*bound.path.segments.last()?.ident.to_string() {
        "PartialOrd" | "Ord" | "Into" | "From" => quote!(::petrary::Scalar),
        "Eq" => operator_bound(&parse_quote!(PartialEq), ty)?,
        _ => operator_bound(&bound.path, ty)?,
    };
    Some(parse_quote!(#implied))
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
