//! Finds the builder of a function that device code names, whether it calls it or passes it on.
//!
//! A name may also be a captured block, or data. The front end's `calls/names.rs` tells those apart
//! by type, so the search here must compile whether or not a builder exists.

use proc_macro2::{Ident, TokenStream};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, PathArguments, PathSegment};

use super::names::{as_name, strip_parens};
use super::{BodyTranslator, builder_name, context_at, resolution};

/// The types of numbers and `bool`, whose names do not start with a capital.
const PRIMITIVES: [&str; 17] = [
    "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "i128", "u128", "isize", "usize",
    "f16", "bf16", "f32", "f64",
];

/// The free functions of the standard library and of `glam` that the front end has. They are tried
/// if a name has no builder of its own, and staging checks that the host calls that very function.
const STD_FUNCTIONS: [&str; 19] = [
    "align_of",
    "drop",
    "from_fn",
    "identity",
    "max",
    "max_by",
    "min",
    "min_by",
    "once",
    "repeat",
    "replace",
    "size_of",
    "successors",
    "swap",
    "take",
    "vec2",
    "vec3",
    "vec4",
    "zip",
];

/// The functions of the standard library's traits that are usually called by the trait's name.
const STD_TRAIT_FUNCTIONS: [(&str, &str); 6] = [
    ("Clone", "clone"),
    ("Default", "default"),
    ("From", "from"),
    ("Into", "into"),
    ("Ord", "cmp"),
    ("TryFrom", "try_from"),
];

pub fn last_name(path: &ExprPath) -> &Ident {
    &path.path.segments.last().expect("a path has a segment").ident
}

pub fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

/// Returns whether the path seems to name an associated function of a type or a trait.
///
/// `a::f` has a builder beside it whether `a` is a type or the defining module, but only a free
/// function's builder can be reached through imports. So this only chooses between two names for
/// one function, and a wrong guess fails to compile.
pub fn has_owner(function: &ExprPath, type_names: &[Ident]) -> bool {
    let may_be_type = |owner: &PathSegment| {
        !owner.arguments.is_none()
            || type_names.contains(&owner.ident)
            || PRIMITIVES.contains(&&*owner.ident.to_string())
            || is_capitalised(&owner.ident)
    };
    function.qself.is_some() || function.path.segments.iter().nth_back(1).is_some_and(may_be_type)
}

/// Returns the path of the builder that gives the function's `DeviceFunction`.
pub fn builder_path(function: &ExprPath, type_names: &[Ident]) -> ExprPath {
    let has_owner = has_owner(function, type_names);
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

/// Returns the builder of a function of one of the standard library's traits, if the path names it
/// by that trait, which cannot have a builder of its own.
pub fn std_trait_builder(function: &ExprPath) -> Option<TokenStream> {
    let [.., owner, last] = Vec::from_iter(&function.path.segments)[..] else { return None };
    let is_this = |known: &(&str, &str)| owner.ident == known.0 && last.ident == known.1;
    let name = &last.ident;
    let builder = emit!(function.span()=> __petrary::std_functions::#name::on_device(&()));
    STD_TRAIT_FUNCTIONS.iter().any(is_this).then_some(builder)
}

/// Returns the name of the method by which a free function's hidden trait gives its builder.
pub fn value_builder_name(function: &Ident) -> Ident {
    format_ident!("{}_value_on_device", function.unraw(), span = function.span())
}

/// Splits the generic arguments off the last segment of a path.
fn split_turbofish(function: &ExprPath) -> (ExprPath, PathArguments) {
    let mut path = function.clone();
    let last = path.path.segments.last_mut().expect("a path has a segment");
    let arguments = std::mem::replace(&mut last.arguments, PathArguments::None);
    (path, arguments)
}

pub fn is_std_function(name: &Ident) -> bool {
    STD_FUNCTIONS.contains(&&*name.to_string())
}

/// Returns the type of what the search for a free function's builder gives if it finds none.
fn not_found(name: &Ident) -> TokenStream {
    let span = name.span();
    if is_std_function(name) {
        emit!(span=> __petrary::std_functions::#name)
    } else {
        emit!(span=> __petrary::NoBuilder)
    }
}

/// Returns whether [`find_builder`] can import the function. rustc finds an import ambiguous if its
/// name is also that of a crate or a primitive type.
pub fn can_import(function: &ExprPath) -> bool {
    let Some(name) = function.path.get_ident().map(Ident::to_string) else { return true };
    // A procedural macro runs within rustc, whose arguments list the crates.
    let arguments = Vec::from_iter(std::env::args_os());
    let is_crate = arguments.windows(2).any(|pair| {
        let value = pair[1].to_string_lossy();
        pair[0] == "--extern" && value.split('=').next() == Some(&name)
    });
    !is_crate && !PRIMITIVES.contains(&&*name) && !["char", "core", "std", "str"].contains(&&*name)
}

/// Returns an expression that searches for the builder of a free function that is called.
///
/// An import takes a name from each namespace that has it. So the inner `__Callee` is a type only
/// if the function has its hidden item, and otherwise the outer one shows through. An import
/// cannot name a variable, and it takes two empty functions to hide one from it.
pub fn find_builder(function: &ExprPath) -> TokenStream {
    let span = function.span();
    let name = last_name(function);
    let (path, turbofish) = split_turbofish(function);
    let not_found = not_found(name);
    let fallback = if turbofish.is_none() {
        emit!(span=> __petrary::Fallback<#not_found>)
    } else if is_std_function(name) {
        not_found
    } else {
        return emit!(span=> #path::on_device #turbofish(&()));
    };
    let shadow = path.path.get_ident().map(|name| emit!(span=> fn #name() {}));
    emit! {span=> {
        type __Callee = #fallback;
        #shadow
        {
            #shadow
            use #path as __Callee;
            __Callee::on_device #turbofish(&())
        }
    }}
}

/// Returns an expression that searches for the builder of a name that may be no function.
///
/// Such a name may also be that of a module or a type, which [`find_builder`] would stumble over.
/// So this calls a method of the function's hidden trait on `receiver`, or else a fallback.
pub fn find_value_builder(function: &ExprPath, receiver: &TokenStream) -> TokenStream {
    let span = function.span();
    let name = last_name(function);
    let method = value_builder_name(name);
    let not_found = not_found(name);
    let (path, turbofish) = split_turbofish(function);
    let import = path.path.get_ident().is_none().then(|| emit!(span=> use #path as _;));
    emit! {span=> {
        #import
        trait __Fallback {
            fn #method(&self, _: &()) -> #not_found { ::core::default::Default::default() }
        }
        impl<T> __Fallback for T {}
        #receiver.#method #turbofish(&())
    }}
}

/// Returns an expression that searches for the builder of a name that may be a constructor, or
/// `None` if the path leads to its builder.
///
/// An imported variant has no builder beside it. The front end checks that the callee is one.
pub fn find_constructor(function: &ExprPath) -> Option<TokenStream> {
    let span = function.span();
    let name = last_name(function);
    if ["Err", "Ok", "Self", "Some", "Reverse"].iter().any(|known| name == known) {
        return Some(emit!(span=> __petrary::NoBuilder));
    }
    let is_bare = function.qself.is_none() && function.path.get_ident().is_some();
    (is_bare && is_capitalised(name)).then(|| find_value_builder(function, &emit!(span=> ())))
}

impl BodyTranslator {
    /// Translates an argument that is a free name or a path, and so may be a function.
    /// Returns `None` for any other expression.
    pub(super) fn translate_named_argument(&mut self, argument: &mut Expr) -> Option<TokenStream> {
        let Expr::Path(path) = strip_parens(argument) else { return None };
        let path = path.clone();
        let name = last_name(&path);
        let is_declared = as_name(argument).is_some_and(|name| self.binding(name).is_some());
        let is_associated = !is_capitalised(name) && has_owner(&path, &self.type_names);
        if is_declared || name == "self" || is_associated {
            return None;
        }
        let span = path.span();
        let start = match self.capture(argument, false) {
            Some(binding) => {
                self.captured_path(&binding).may_be_generic = true;
                *argument = Expr::Verbatim(emit! {span=>
                    __petrary::HostArgument(&*#binding).device_argument_on_host()
                });
                emit! {span=>
                    let host = #binding.ty();
                    let passed = __petrary::PassedCapture(#binding);
                }
            }
            None => emit! {span=>
                let item = &#path;
                let host = __petrary::type_of(item);
                let passed = __petrary::PassedItem(item);
            },
        };
        let found = if is_capitalised(name) {
            emit!(span=> __petrary::AnyConstructor)
        } else {
            find_value_builder(&path, &emit!(span=> passed))
        };
        let cx = context_at(span);
        Some(emit! {span=> {
            #start
            let passed = passed.classify_device_argument(#cx);
            let found = #found;
            passed.choose_device_callee(found).function(&()).argument(host, cx)
        }})
    }

    /// Translates a path such as `f32::sqrt` to a value. Returns `None` for any other expression.
    pub(super) fn translate_associated_function(&self, expr: &Expr) -> Option<TokenStream> {
        let Expr::Path(path) = strip_parens(expr) else { return None };
        let name = last_name(path);
        if is_capitalised(name) || !has_owner(path, &self.type_names) {
            return None;
        }
        let span = path.span();
        let cx = context_at(span);
        let argument = emit!(span=> .argument(__petrary::type_of(&#path), #cx));
        if let Some(builder) = std_trait_builder(path) {
            return Some(emit!(span=> #builder #argument));
        }
        let builder = builder_path(path, &self.type_names);
        Some(resolution::expecting_mark(
            name,
            self.user_span,
            &emit!(span=> #builder(&()) #argument),
        ))
    }
}
