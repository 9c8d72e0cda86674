//! Calls of functions and methods.

use proc_macro2::{Ident, Span, TokenStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprCall, ExprMethodCall, ExprPath, Lifetime, Result, Token};

use super::callee::{
    builder_path, can_import, find_builder, find_constructor, has_owner, is_capitalised,
    is_std_function, last_name, std_trait_builder,
};
use super::closure::ClosureTypes;
use super::expression::coerce;
use super::names::{as_name, strip_parens, strip_parens_mut};
use super::{
    BodyTranslator, context_at, dead_code_block, infer_type, method_builder_name, nested_pairs,
    resolution,
};

/// The methods for which a block borrows a buffer mutably, besides those that end in `_mut`. If one
/// is missing here, rustc rejects the host's copy.
const MUTATING_METHODS: [&str; 11] = [
    "as_mut_slice",
    "copy_from_slice",
    "fill",
    "reverse",
    "sort",
    "sort_by",
    "sort_by_key",
    "sort_unstable",
    "sort_unstable_by",
    "sort_unstable_by_key",
    "swap",
];

/// The heap types, which get a clear error. No device type has these names, and the error for a
/// missing builder would not explain the problem.
const HEAP_TYPES: [&str; 9] =
    ["Arc", "BTreeMap", "Box", "HashMap", "HashSet", "Rc", "String", "Vec", "VecDeque"];
pub const NO_HEAP: &str = "a device has no heap; use an array, `group::shared` or a buffer";
pub const NO_IO: &str = "a device has no files or streams; it can only `print!` and `println!`";

/// The token of a parameter's type, and what kind of argument the call has for it.
struct CallParam {
    ty: Ident,
    kind: ArgumentKind,
}

enum ArgumentKind {
    Value,
    Closure(ClosureTypes),
    /// The closure of `enqueue`.
    Child,
    /// The string literal of an `expect`, which only the host's call gets.
    Message,
}

/// Returns statements for dead code that make the host's call, so that rustc infers the types of
/// the `DeviceFunction` called `function`. `callee` is the host's callee. `other_instance` names it
/// again, with generic arguments of its own.
fn host_call(
    span: Span,
    params: &[CallParam],
    callee: Option<&TokenStream>,
    other_instance: &TokenStream,
) -> TokenStream {
    let plain = |CallParam { ty, kind }: &CallParam| match kind {
        ArgumentKind::Child => emit!(span=> #ty.closure()),
        ArgumentKind::Message => emit!(span=> ""),
        _ => emit!(span=> #ty.host()),
    };
    let mut links = TokenStream::new();
    let mut with_stand_ins = Vec::new();
    for param in params {
        let ArgumentKind::Closure(types) = &param.kind else {
            with_stand_ins.push(plain(param));
            continue;
        };
        let ClosureTypes { closure, stand_in, .. } = types;
        // rustc gives a closure the signature of a bound only if it is the argument itself. The
        // `break` carries the closure's type out.
        let label = Lifetime::new("'closure", Span::mixed_site().located_at(span));
        with_stand_ins.push(emit! {span=> #label: {
            if false { break #label #closure.host(); }
            #stand_in
        }});
        links.extend(types.give_type(&param.ty));
    }
    let mut statements = TokenStream::new();
    if !links.is_empty() {
        statements.extend(emit! {span=>
            let other_result = __petrary::type_of(&#other_instance(#(#with_stand_ins),*));
            #links
        });
    }
    if let Some(callee) = callee {
        let arguments = params.iter().map(plain);
        statements.extend(emit!(span=> function.result().is(#callee(#(#arguments),*));));
    }
    if !links.is_empty() {
        // This infers the other instance's generic arguments that only its result has.
        statements.extend(emit! {span=>
            __petrary::prefer(function.result(), other_result).unify_if_possible();
        });
    }
    statements
}

fn is_string_literal(expr: &Expr) -> bool {
    matches!(strip_parens(expr), Expr::Lit(literal) if matches!(literal.lit, syn::Lit::Str(_)))
}

/// Refuses the standard library's functions that need a heap or the operating system.
fn refuse_host_services(function: &ExprPath) -> Result<()> {
    let names =
        Vec::from_iter(function.path.segments.iter().map(|segment| segment.ident.to_string()));
    match &names[..] {
        [.., owner, _] if HEAP_TYPES.contains(&&**owner) => {
            Err(Error::new_spanned(function, NO_HEAP))
        }
        [root, module, ..]
            if root == "std" && ["fs", "io", "net", "env", "process"].contains(&&**module) =>
        {
            Err(Error::new_spanned(function, NO_IO))
        }
        _ => Ok(()),
    }
}

/// Returns the `x` of `x[i].a[j]`, unless its index shows that it is no buffer.
fn innermost_indexed(place: &mut Expr) -> Option<&mut Expr> {
    match strip_parens_mut(place) {
        Expr::Field(field) => innermost_indexed(&mut field.base),
        Expr::Index(index) => {
            if innermost_indexed(&mut index.expr).is_some() {
                innermost_indexed(&mut index.expr)
            } else if matches!(strip_parens(&index.index), Expr::Tuple(_) | Expr::Array(_)) {
                None
            } else {
                Some(&mut index.expr)
            }
        }
        _ => None,
    }
}

impl BodyTranslator {
    /// Returns the `x` of `x[i].a[j]` if that is a capture.
    fn indexed_capture<'a>(&self, place: &'a mut Expr) -> Option<&'a Expr> {
        let indexed = innermost_indexed(place)?;
        self.is_capture(indexed).then_some(indexed)
    }

    /// Declares the parameters of a call. `enqueues` says that a closure becomes a child kernel.
    fn call_params(
        &mut self,
        arguments: &Punctuated<Expr, Token![,]>,
        enqueues: bool,
    ) -> Vec<CallParam> {
        let mut params = Vec::new();
        for argument in arguments {
            let kind = match strip_parens(argument) {
                Expr::Closure(_) if enqueues => ArgumentKind::Child,
                Expr::Closure(closure) => ArgumentKind::Closure(self.closure_types(closure)),
                _ => ArgumentKind::Value,
            };
            params.push(CallParam { ty: self.fresh_name("ty"), kind });
        }
        params
    }

    /// Translates a call. A constructor takes its generic arguments from the expected type, so that
    /// its own arguments can be coerced.
    pub(super) fn translate_call(
        &mut self,
        call: &mut ExprCall,
        expected: Option<&Ident>,
    ) -> Result<TokenStream> {
        let is_variable = as_name(&call.func).is_some_and(|name| self.binding(name).is_some());
        let function = match strip_parens(&call.func) {
            Expr::Path(function) if !is_variable => function.clone(),
            _ => return self.translate_value_call(call),
        };
        let name = last_name(&function);
        let is_recursive = self.function_name.as_ref() == Some(name)
            && self.is_plain_function
            && as_name(&call.func).is_some();
        if is_recursive && !self.is_in_child() {
            return Err(Error::new_spanned(
                function,
                "a device has no recursion; use a loop, or `enqueue` the call",
            ));
        }
        refuse_host_services(&function)?;
        // If this is not Petrary's own `enqueue`, the closure's type fails to compile.
        let enqueues = name == "enqueue" || name == "enqueue_in_groups";
        let span = function.span();
        let params = self.call_params(&call.args, enqueues);
        let mut has_owner = has_owner(&function, &self.type_names);
        let is_free = !has_owner && !is_capitalised(name) && can_import(&function);
        let captured = if is_free { self.capture_callee(&call.func) } else { None };

        // The statements that declare `function`, and `host` for the type of the host's callee.
        let mut declarations = emit!(span=> let host = __petrary::type_of(&#function););
        let mut is_checked = true;
        if let Some((binding, is_first_call)) = &captured {
            let found = find_builder(&function);
            declarations = emit! {span=>
                let host = #binding.ty();
                let function = __petrary::CalledName(#binding)
                    .choose_device_callee(#found)
                    .function(&());
            };
            // The capture is one instance of a generic function. Later calls may be of others, and
            // their name resolves as that of the first does.
            is_checked = *is_first_call;
            *call.func = Expr::Verbatim(emit! {span=>
                __petrary::HostCallee(&#function).device_callee_on_host()
            });
        } else if is_free && is_std_function(name) {
            let found = find_builder(&function);
            declarations.extend(emit!(span=> let function = #found.function(&());));
        } else if let Some(builder) = std_trait_builder(&function) {
            declarations.extend(emit!(span=> let function = #builder;));
            has_owner = false;
        } else if let Some(found) = find_constructor(&function) {
            let tokens = nested_pairs(params.iter().map(|_| emit!(span=> __petrary::TypeToken<_>)));
            declarations.extend(emit! {span=>
                let function =
                    #found.or_constructor(__petrary::TypeToken::<#tokens>::default(), host);
            });
            has_owner = false;
        } else {
            let builder = builder_path(&function, &self.type_names);
            declarations.extend(emit!(span=> let function = #builder(&());));
        }

        let list = nested_pairs(params.iter().map(|param| &param.ty));
        let callee = is_checked.then(|| emit!(span=> host.host()));
        let on_host = host_call(span, &params, callee.as_ref(), &emit!(span=> #function));
        let hint = expected.filter(|_| is_capitalised(name)).map(|expected| {
            emit!(span=> __petrary::prefer(function.result(), #expected).unify_if_possible();)
        });
        let type_check =
            dead_code_block(span, &emit!(span=> let #list = function.params(); #on_host #hint));
        let cx = context_at(span);
        let check = is_checked.then(|| emit!(span=> .check_host_callee(host, #cx)));
        let mut checked = emit!(span=> { #declarations #type_check function #check });
        if has_owner {
            checked = resolution::expecting_mark(name, self.user_span, &checked);
        }
        self.finish_call(span, &checked, &params, None, &mut call.args)
    }

    /// Translates the call of a value: a closure, a function or a block.
    fn translate_value_call(&mut self, call: &mut ExprCall) -> Result<TokenStream> {
        let span = call.func.span();
        let place = self.translate_place(&mut call.func, false)?;
        let types = self.fresh_type_names(call.args.len());
        let list = nested_pairs(&types);
        let tokens = nested_pairs(types.iter().map(|_| emit!(span=> __petrary::TypeToken<_>)));
        let on_host = emit! {span=>
            let #list = function.params();
            function.result().is((*callee.host())(#(#types.host()),*));
        };
        let type_check = dead_code_block(span, &on_host);
        let function = emit! {span=> {
            let callee = #place;
            let function = __petrary::DeviceFunction::<#tokens, _>::of_value(callee);
            #type_check
            function
        }};
        let params =
            Vec::from_iter(types.into_iter().map(|ty| CallParam { ty, kind: ArgumentKind::Value }));
        self.finish_call(span, &function, &params, None, &mut call.args)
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
        let mut params = self.call_params(&call.args, false);
        if name == "expect" && call.args.first().is_some_and(is_string_literal) {
            params[0].kind = ArgumentKind::Message;
        }
        let list = nested_pairs(params.iter().map(|param| &param.ty));
        let type_check = infer_type(
            span,
            &emit!(span=> ty),
            &emit!(span=> #receiver.probe().#builder #turbofish(&())),
        );
        let no_earlier_method = resolution::no_earlier_method(method, &receiver);
        let not_hidden = resolution::no_hidden_standard_method(method, self.user_span);
        let callee = emit!(span=> (*#receiver.host()).#method #turbofish);
        let host_call = host_call(span, &params, Some(&callee), &callee);
        let on_host = emit! {span=>
            let (_, #list) = function.params();
            #no_earlier_method
            #not_hidden
            ty.number().to_ne_bytes();
            #host_call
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
        let call = self.finish_call(span, &function, &params, Some(&receiver), &mut call.args)?;
        Ok(emit!(span=> { let #receiver = #place; #call }))
    }

    /// Translates the arguments, and returns the call of the `DeviceFunction` that `function`
    /// gives.
    fn finish_call(
        &mut self,
        span: Span,
        function: &TokenStream,
        params: &[CallParam],
        receiver: Option<&Ident>,
        arguments: &mut Punctuated<Expr, Token![,]>,
    ) -> Result<TokenStream> {
        let callee = self.fresh_name("function");
        let cx = context_at(span);
        let mut types = Vec::new();
        let mut values = Vec::new();
        let mut declarations = TokenStream::new();
        // As in Rust, the bodies of closures are checked after all other arguments. So a call with
        // a closure evaluates its arguments in statements first.
        let mut statements = TokenStream::new();
        let has_closure = params.iter().any(|param| matches!(param.kind, ArgumentKind::Closure(_)));
        let mut add = |name: Ident, value: TokenStream, body: TokenStream| {
            if has_closure {
                statements.extend(emit!(span=> let #name = #value;));
                values.push(emit!(span=> #name #body.erased()));
            } else {
                values.push(emit!(span=> #value.erased()));
            }
        };
        if let Some(receiver) = receiver {
            let ty = self.fresh_name("ty");
            let value = emit!(span=> #ty.adjust_receiver(#receiver, #cx));
            add(self.fresh_name("argument"), value, TokenStream::new());
            types.push(ty);
        }
        for (argument, CallParam { ty, kind }) in arguments.iter_mut().zip(params) {
            let span = argument.span();
            let mut body = TokenStream::new();
            let value = match (strip_parens_mut(argument), kind) {
                (Expr::Closure(closure), ArgumentKind::Child) => {
                    self.translate_child(closure, ty)?
                }
                (Expr::Closure(closure), ArgumentKind::Closure(closure_types)) => {
                    declarations.extend(closure_types.declarations());
                    let captures;
                    (captures, body) = self.translate_typed_closure(closure, ty, closure_types)?;
                    captures
                }
                (_, ArgumentKind::Message) => {
                    emit!(span=> __petrary::TypeToken::<__petrary::Message>::default().zeros(cx))
                }
                (argument, _) => match self.translate_named_argument(argument) {
                    Some(value) => coerce(span, &value, ty),
                    None => self.translate_coerced(argument, ty)?,
                },
            };
            add(self.fresh_name("argument"), value, body);
            types.push(ty.clone());
        }
        let types = nested_pairs(types);
        Ok(emit! {span=> {
            #declarations
            let #callee = #function;
            let #types = #callee.params();
            #statements
            #callee.call(&[#(#values),*], #cx)
        }})
    }
}
