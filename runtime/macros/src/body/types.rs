//! The type that stands for a written type.

use proc_macro2::{Ident, TokenStream};
use syn::spanned::Spanned;
use syn::{Error, Result, Type};

/// Adds to `scalars` the types that a device must be able to compute with.
pub fn staged_type(ty: &Type, type_names: &[Ident], scalars: &mut Vec<Type>) -> Result<TokenStream> {
    let span = ty.span();
    let (wrapper, scalar) = match bare(ty) {
        Type::Infer(_) => return Ok(emit!(span=> _)),
        Type::Tuple(tuple) => {
            let parts =
                tuple.elems.iter().map(|part| staged_type(part, type_names, scalars)).collect::<Result<Vec<_>>>()?;
            return Ok(emit!(span=> (#(#parts,)*)));
        }
        Type::Reference(reference) => match (bare(&reference.elem), reference.mutability) {
            (Type::Slice(slice), None) => (emit!(span=> Slice), &*slice.elem),
            (Type::Slice(slice), Some(_)) => (emit!(span=> SliceMut), &*slice.elem),
            (referent, None) => return staged_type(referent, type_names, scalars),
            _ => return Err(Error::new_spanned(ty, "only a slice can be borrowed as mutable on a device")),
        },
        // A parameter could not be inferred through this, and an alias of a tuple needs it.
        Type::Path(named) if named.qself.is_none() && is_concrete(&named.path, type_names) => {
            return Ok(emit!(span=> ::petrary::__expansion::StagedOf<#named>));
        }
        scalar @ (Type::Path(_) | Type::Macro(_)) => (emit!(span=> Val), scalar),
        _ => return Err(Error::new_spanned(ty, "device code takes numbers, `bool`, slices and tuples of them")),
    };
    scalars.push(scalar.clone());
    Ok(emit!(span=> ::petrary::__expansion::#wrapper<#scalar>))
}

fn is_concrete(path: &syn::Path, type_names: &[Ident]) -> bool {
    let is_parameter = |name: &Ident| name == "Self" || type_names.contains(name);
    path.segments.iter().all(|segment| segment.arguments.is_none() && !is_parameter(&segment.ident))
}

fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => bare(&inner.elem),
        Type::Group(inner) => bare(&inner.elem),
        _ => ty,
    }
}
