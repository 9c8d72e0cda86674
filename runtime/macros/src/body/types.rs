//! The type that stands for a written type.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;
use syn::{Error, Result, Type};

/// Adds to `scalars` the types that a device must be able to compute with.
pub fn staged_type(ty: &Type, scalars: &mut Vec<Type>) -> Result<TokenStream> {
    let span = ty.span();
    let (wrapper, scalar) = match bare(ty) {
        Type::Infer(_) => return Ok(emit!(span=> _)),
        Type::Tuple(tuple) => {
            let parts = tuple.elems.iter().map(|part| staged_type(part, scalars)).collect::<Result<Vec<_>>>()?;
            return Ok(emit!(span=> (#(#parts,)*)));
        }
        Type::Reference(reference) => match (bare(&reference.elem), reference.mutability) {
            (Type::Slice(slice), None) => (emit!(span=> Slice), &*slice.elem),
            (Type::Slice(slice), Some(_)) => (emit!(span=> SliceMut), &*slice.elem),
            (referent, None) => return staged_type(referent, scalars),
            _ => return Err(Error::new_spanned(ty, "only a slice can be borrowed as mutable on a device")),
        },
        scalar @ (Type::Path(_) | Type::Macro(_)) => (emit!(span=> Val), scalar),
        _ => return Err(Error::new_spanned(ty, "device code takes numbers, `bool`, slices and tuples of them")),
    };
    scalars.push(scalar.clone());
    Ok(emit!(span=> ::petrary::__expansion::#wrapper<#scalar>))
}

fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => bare(&inner.elem),
        Type::Group(inner) => bare(&inner.elem),
        _ => ty,
    }
}
