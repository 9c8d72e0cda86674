//! Calls of functions and methods.

use proc_macro2::{Ident, TokenStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Error, Expr, ExprCall, ExprMethodCall, ExprPath, PathArguments, PathSegment, Result, Token,
};

use super::names::{as_name, strip_parens, strip_parens_mut};
use super::{
    BodyTranslator, builder_name, context_at, dead_code_block, infer_type, method_builder_name,
    nested_pairs, resolution,
};

/// The types of numbers and `bool`, whose names do not start with a capital.
const PRIMITIVES: [&str; 17] = [
    "bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "i128", "u128", "isize", "usize",
    "f16", "bf16", "f32", "f64",
];

/// The methods for which a block borrows a buffer mutably, besides those that end in `_mut`. If one
/// is missing here, rustc rejects the host's copy.
const MUTATING_METHODS: [&str; 4] = ["copy_from_slice", "fill", "reverse", "swap"];

/// The heap types, which get a clear error. No device type has these names, and the error for a
/// missing builder would not explain the problem.
const HEAP_TYPES: [&str; 9] =
    ["Arc", "BTreeMap", "Box", "HashMap", "HashSet", "Rc", "String", "Vec", "VecDeque"];
pub const NO_HEAP: &str = "a device has no heap; use an array, `group::shared` or a buffer";
pub const NO_IO: &str = "a device has no files or streams; it can only `print!` and `println!`";

/// Returns whether the path seems to name an associated function of a type or a trait.
///
/// `a::f` has a builder beside it whether `a` is a type or the defining module, but only a free
/// function's builder can be reached through imports. So this only chooses between two names for
/// one function, and a wrong guess fails to compile.
fn has_owner(function: &ExprPath, type_names: &[Ident]) -> bool {
    let may_be_type = |owner: &PathSegment| {
        let name = owner.ident.to_string();
        !owner.arguments.is_none()
            || type_names.contains(&owner.ident)
            || PRIMITIVES.contains(&&*name)
            || name.starts_with(char::is_uppercase)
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

/// Returns the `x` of `x[i].a[j]`.
fn innermost_indexed(place: &mut Expr) -> Option<&mut Expr> {
    match strip_parens_mut(place) {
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

impl BodyTranslator {
    /// Returns the `x` of `x[i].a[j]` if that is a capture, and records the capture.
    fn indexed_capture<'a>(&mut self, place: &'a mut Expr) -> Option<&'a Expr> {
        let indexed = innermost_indexed(place)?;
        self.capture(indexed, false)?;
        Some(indexed)
    }

    pub(super) fn translate_call(&mut self, call: &mut ExprCall) -> Result<TokenStream> {
        let Expr::Path(function) = strip_parens(&call.func) else {
            return Err(Error::new_spanned(
                &call.func,
                "device code calls functions by their names",
            ));
        };
        if as_name(&call.func).is_some_and(|name| self.binding(name).is_some()) {
            return Err(Error::new_spanned(
                function,
                "this is a variable, and device code calls only functions",
            ));
        }
        let name = &function.path.segments.last().expect("a path has a segment").ident;
        let is_recursive = self.function_name.as_ref() == Some(name)
            && self.is_plain_function
            && as_name(&call.func).is_some();
        if is_recursive && self.children.is_empty() {
            return Err(Error::new_spanned(
                function,
                "a device has no recursion; use a loop, or `enqueue` the call",
            ));
        }
        let names =
            Vec::from_iter(function.path.segments.iter().map(|segment| segment.ident.to_string()));
        match &names[..] {
            [.., owner, _] if HEAP_TYPES.contains(&&**owner) => {
                return Err(Error::new_spanned(function, NO_HEAP));
            }
            [root, module, ..]
                if root == "std" && ["fs", "io", "net", "env", "process"].contains(&&**module) =>
            {
                return Err(Error::new_spanned(function, NO_IO));
            }
            _ => {}
        }
        // If this is not Petrary's own `enqueue`, the closure's type fails to compile.
        let enqueues = name == "enqueue" || name == "enqueue_in_groups";
        let span = function.span();
        let builder = builder_path(function, &self.type_names);
        let types = self.fresh_type_names(call.args.len());
        let list = nested_pairs(&types);
        let arguments =
            types.iter().zip(&call.args).map(|(ty, argument)| match strip_parens(argument) {
                Expr::Closure(_) if enqueues => emit!(span=> #ty.closure()),
                _ => emit!(span=> #ty.host()),
            });
        let on_host = emit! {span=>
            let #list = function.params();
            function.result().is(host(#(#arguments),*));
        };
        let type_check = dead_code_block(span, &on_host);
        let cx = context_at(span);
        let mut checked = emit!(span=> {
            let function = #builder(&());
            let host = #function;
            #type_check
            function.check_host_callee(&host, #cx)
        });
        if has_owner(function, &self.type_names) {
            checked = resolution::expecting_mark(name, self.user_span, &checked);
        }
        self.finish_call(span, &checked, &types, None, enqueues, &mut call.args)
    }

    pub(super) fn translate_method_call(
        &mut self,
        call: &mut ExprMethodCall,
    ) -> Result<TokenStream> {
        let span = call.method.span();
        let name = call.method.to_string();
        let indexed = self.indexed_capture(&mut call.receiver).cloned();
        let place = self.translate_place(
            &mut call.receiver,
            name.ends_with("_mut") || MUTATING_METHODS.contains(&&*name),
        )?;
        // The method may take `&mut self`, which only rustc knows. So the host's copy names the
        // buffer itself here, and rustc borrows it as needed.
        if let (Some(indexed), Some(replaced)) = (indexed, innermost_indexed(&mut call.receiver)) {
            *replaced = Expr::Verbatim(emit!(span=> (#indexed)[__petrary::AllElements]));
        }
        let ExprMethodCall { method, turbofish, .. } = &*call;
        let builder = method_builder_name(method);
        let receiver = self.fresh_name("receiver");
        let types = self.fresh_type_names(1 + call.args.len());
        let list = nested_pairs(&types);
        let type_check = infer_type(
            span,
            &emit!(span=> ty),
            &emit!(span=> #receiver.probe().#builder #turbofish(&())),
        );
        let no_earlier_method = resolution::no_earlier_method(method, &receiver);
        let arguments = &types[1..];
        let on_host = emit! {span=>
            let #list = function.params();
            #no_earlier_method
            ty.number().to_ne_bytes();
            function.result().is((*#receiver.host()).#method #turbofish(#(#arguments.host()),*));
        };
        let checks = dead_code_block(span, &on_host);
        let function = emit!(span=> {
            let ty = __petrary::TypeToken::default();
            #type_check
            let function = __petrary::method(ty);
            #checks
            function
        });
        let function = resolution::expecting_mark(method, self.user_span, &function);
        let call =
            self.finish_call(span, &function, &types, Some(&receiver), false, &mut call.args)?;
        Ok(emit!(span=> { let #receiver = #place; #call }))
    }

    /// Translates the arguments, and returns the call of the `DeviceFunction` that `function`
    /// gives.
    fn finish_call(
        &mut self,
        span: proc_macro2::Span,
        function: &TokenStream,
        types: &[Ident],
        receiver: Option<&Ident>,
        enqueues: bool,
        arguments: &mut Punctuated<Expr, Token![,]>,
    ) -> Result<TokenStream> {
        let callee = self.fresh_name("function");
        let cx = context_at(span);
        let mut values = Vec::new();
        if let Some(receiver) = receiver {
            let ty = &types[0];
            values.push(emit!(span=> #ty.adjust_receiver(#receiver, #cx).into_raw()));
        }
        for (argument, ty) in arguments.iter_mut().zip(&types[values.len()..]) {
            let span = argument.span();
            let value = match strip_parens_mut(argument) {
                Expr::Closure(closure) if enqueues => self.translate_child(closure, ty)?,
                argument => self.translate_coerced(argument, ty)?,
            };
            values.push(emit!(span=> #value.into_raw()));
        }
        let types = nested_pairs(types);
        Ok(emit! {span=> {
            let #callee = #function;
            let #types = #callee.params();
            #callee.call([#(#values),*], #cx)
        }})
    }
}
