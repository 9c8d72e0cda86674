//! Calls of functions and methods.

use proc_macro2::{Ident, TokenStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprCall, ExprMethodCall, ExprPath, PathArguments, PathSegment, Result, Token};

use super::names::{as_name, bare, bare_mut};
use super::{Body, builder_name, context_at, method_builder_name, nested_pairs, typed};

const PRIMITIVES: [&str; 13] =
    ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "isize", "usize", "f32", "f64"];

/// With those that end in `_mut`, the methods for which a block borrows a buffer as mutable. If one is missed, rustc
/// refuses the host's copy.
const CHANGING_METHODS: [&str; 4] = ["copy_from_slice", "fill", "reverse", "swap"];

/// Nothing that a device has is spelled so, and a missing builder would not say why.
const HEAP: [&str; 9] = ["Arc", "BTreeMap", "Box", "HashMap", "HashSet", "Rc", "String", "Vec", "VecDeque"];
pub const NO_HEAP: &str = "a device has no heap; use an array, `group::shared` or a buffer";
pub const NO_IO: &str = "a device has no files or streams; it can only `print!` and `println!`";

/// The path of the function that gives what a device calls.
pub fn builder_path(function: &ExprPath, type_names: &[Ident]) -> ExprPath {
    // `a::f` has a builder beside it whether `a` is a type or the module that defines it, but only a module's leads on
    // through imports. So this chooses between two names for one function, and a wrong choice fails to compile.
    let may_be_type = |owner: &PathSegment| {
        let name = owner.ident.to_string();
        !owner.arguments.is_none()
            || type_names.contains(&owner.ident)
            || PRIMITIVES.contains(&&*name)
            || name.starts_with(char::is_uppercase)
    };
    let has_owner = function.qself.is_some() || function.path.segments.iter().nth_back(1).is_some_and(may_be_type);
    let mut function = function.clone();
    let last = function.path.segments.last_mut().expect("a path has a segment");
    if has_owner {
        last.ident = builder_name(&last.ident);
    } else {
        let arguments = std::mem::replace(&mut last.arguments, PathArguments::None);
        let ident = Ident::new("on_device", last.ident.span());
        function.path.segments.push(PathSegment { ident, arguments });
    }
    function
}

/// The `x` of `x[i].a[j]`.
fn innermost_indexed(place: &mut Expr) -> Option<&mut Expr> {
    match bare_mut(place) {
        Expr::Field(field) => innermost_indexed(&mut field.base),
        Expr::Index(index) => {
            if innermost_indexed(&mut index.expr).is_some() {
                innermost_indexed(&mut index.expr)
            } else {
                Some(&mut index.expr)
            }
        }
        _ => None,
    }
}

impl Body {
    fn indexed_capture<'a>(&mut self, place: &'a mut Expr) -> Option<&'a Expr> {
        innermost_indexed(place).map(|indexed| &*indexed).filter(|indexed| self.capture(indexed, false).is_some())
    }

    pub(super) fn call(&mut self, call: &mut ExprCall) -> Result<TokenStream> {
        let Expr::Path(function) = bare(&call.func) else {
            return Err(Error::new_spanned(&call.func, "device code calls functions by their names"));
        };
        if as_name(&call.func).is_some_and(|name| self.binding(name).is_some()) {
            return Err(Error::new_spanned(function, "this is a variable, and device code calls only functions"));
        }
        if self.children.is_empty() && as_name(&call.func).is_some_and(|name| self.function_name.as_ref() == Some(name))
        {
            return Err(Error::new_spanned(function, "a device has no recursion; use a loop, or `enqueue` the call"));
        }
        let names = Vec::from_iter(function.path.segments.iter().map(|segment| segment.ident.to_string()));
        match &names[..] {
            [.., owner, _] if HEAP.contains(&&**owner) => return Err(Error::new_spanned(function, NO_HEAP)),
            [root, module, ..] if root == "std" && ["fs", "io", "net", "env", "process"].contains(&&**module) => {
                return Err(Error::new_spanned(function, NO_IO));
            }
            _ => {}
        }
        // The types refuse a closure for any function but Petrary's own.
        let enqueues = names.last().is_some_and(|name| name == "enqueue" || name == "enqueue_in_groups");
        let (span, builder) = (function.span(), builder_path(function, &self.type_names));
        self.finish_call(span, &emit!(span=> #builder(&())), None, enqueues, &mut call.args)
    }

    pub(super) fn method_call(&mut self, call: &mut ExprMethodCall) -> Result<TokenStream> {
        let (span, name) = (call.method.span(), call.method.to_string());
        let indexed = self.indexed_capture(&mut call.receiver).cloned();
        let place = self.place(&mut call.receiver, name.ends_with("_mut") || CHANGING_METHODS.contains(&&*name))?;
        // It may take `&mut self`, which only rustc knows. So the host's copy names the buffer itself here.
        if let (Some(indexed), Some(replaced)) = (indexed, innermost_indexed(&mut call.receiver)) {
            *replaced = Expr::Verbatim(emit!(span=> (#indexed)[__petrary::Elements]));
        }
        let (method, turbofish, receiver) =
            (method_builder_name(&call.method), &call.turbofish, self.own_name("receiver"));
        let typing = typed(span, &emit!(span=> ty), &emit!(span=> #receiver.probe().#method #turbofish(&())));
        let function = emit!(span=> { let ty = __petrary::Ty::default(); #typing __petrary::method(ty) });
        let call = self.finish_call(span, &function, Some(&receiver), false, &mut call.args)?;
        Ok(emit!(span=> { let #receiver = #place; #call }))
    }

    fn finish_call(
        &mut self,
        span: proc_macro2::Span,
        function: &TokenStream,
        receiver: Option<&Ident>,
        enqueues: bool,
        arguments: &mut Punctuated<Expr, Token![,]>,
    ) -> Result<TokenStream> {
        let (callee, cx) = (self.own_name("function"), context_at(span));
        let (mut types, mut values) = (Vec::new(), Vec::new());
        if let Some(receiver) = receiver {
            let ty = self.own_name("ty");
            values.push(emit!(span=> #ty.receive(#receiver, #cx).into_item()));
            types.push(ty);
        }
        for argument in arguments {
            let (span, ty) = (argument.span(), self.own_name("ty"));
            let value = match bare_mut(argument) {
                Expr::Closure(closure) if enqueues => self.child(closure, &ty)?,
                argument => self.coerced(argument, &ty)?,
            };
            values.push(emit!(span=> #value.into_item()));
            types.push(ty);
        }
        let types = nested_pairs(&types);
        Ok(emit!(span=> { let #callee = #function; let #types = #callee.params(); #callee.call([#(#values),*], #cx) }))
    }
}
