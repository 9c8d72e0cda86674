//! Calls: of the program's functions, of blocks, of built-in functions, and of those that GCC and clang have.

use smallvec::SmallVec;

use super::{Nest, Parser};
use crate::builtins::{self, Form, Overload, Scalar};
use crate::front::opencl::ast::{ExprId, ExprKind, FunctionId};
use crate::front::opencl::context::Result;
use crate::front::opencl::source::Span;
use crate::front::opencl::token::{Kind, Token};
use crate::front::opencl::types::{Qualified, Ty};
use crate::ir::Space;

/// What follows `__builtin_` in the names that are no functions of OpenCL C.
const INTRINSICS: &[&str] = &[
    "assume",
    "astype",
    "choose_expr",
    "constant_p",
    "convertvector",
    "expect",
    "huge_val",
    "huge_valf",
    "inf",
    "inff",
    "nan",
    "nanf",
    "offsetof",
    "types_compatible_p",
    "unreachable",
];

pub fn is_compiler_builtin(name: &str) -> bool {
    name.strip_prefix("__builtin_").is_some_and(|name| INTRINSICS.contains(&name) || library_function(name).is_some())
}

/// The function of OpenCL C that a name of GCC's stands for, and the type that it is for.
fn library_function(name: &str) -> Option<(&str, Scalar)> {
    let counts_bits = |stem: &str| matches!(stem, "clz" | "ctz" | "popcount");
    match name.trim_end_matches('l') {
        stem if counts_bits(stem) => Some((stem, if stem == name { Scalar::Uint } else { Scalar::Ulong })),
        "abs" => Some(("abs", Scalar::Int)),
        _ if builtins::exists(name) => Some((name, Scalar::Double)),
        _ => name.strip_suffix('f').filter(|stem| builtins::exists(stem)).map(|stem| (stem, Scalar::Float)),
    }
}

/// The part of OpenCL C that a function belongs to, if we lack that.
fn missing_feature(name: &str) -> Option<&'static str> {
    let has = |parts: &[&str]| parts.iter().any(|part| name.starts_with(part));
    Some(match name {
        _ if has(&["read_image", "write_image", "get_image_"]) => "images",
        _ if name.ends_with("_pipe") || has(&["get_pipe_"]) => "pipes",
        _ if name.contains("sub_group") && !builtins::exists(name) => "an extension of sub-groups",
        _ => return None,
    })
}

impl Parser<'_> {
    /// Reads the arguments after a name. `last` is the program's own function of that name.
    pub(super) fn call(&mut self, name: Token, last: Option<FunctionId>) -> Result<ExprId> {
        if last.is_none() {
            let text = self.cx.name(name.symbol);
            if let Some(intrinsic) = text.strip_prefix("__builtin_").filter(|_| is_compiler_builtin(&text)) {
                let intrinsic = intrinsic.to_owned();
                return self.compiler_builtin(name, &intrinsic);
            }
            if super::enqueue::is_for_blocks(&text) {
                return self.call_for_blocks(name);
            }
            if let Some(feature) = missing_feature(&text) {
                return self.fail_at(name, &format!("{{}} is for {feature}, which Petrary does not support"));
            }
        }
        let args = self.arguments()?;
        let span = self.span_from(name.span());
        let costs: SmallVec<[_; 4]> =
            self.overloads(last).filter_map(|id| Some((self.call_cost(id, &args)?, id))).collect();
        let best = costs.iter().copied().min_by_key(|&(cost, _)| cost);
        // The program's function hides a built-in one, unless it is an overload that fits less well.
        let yields = best.is_none_or(|(cost, id)| cost > 0 && self.program[id].is_overloadable);
        let builtin = yields.then(|| self.resolve(&self.cx.name(name.symbol), &args)).flatten();
        match (builtin, best, last) {
            (Some(overload), ..) if best.is_none_or(|(cost, _)| self.builtin_cost(&overload, &args) < cost) => {
                self.builtin(overload, &args, span)
            }
            (_, Some((cost, _)), _) if costs.iter().filter(|other| other.0 == cost).count() > 1 => {
                self.fail_at(name, &format!("more than one overload of {{}} fits ({})", self.list_types(&args)))
            }
            (_, Some((_, id)), _) => self.call_function(id, None, &args, span),
            (.., Some(only)) if self.program[only].earlier_overload.is_none() => {
                self.call_function(only, None, &args, span)
            }
            _ if self.cx.symbols.text(name.symbol) == b"printf" => self.print(&args, span),
            (.., None) if !builtins::exists(&self.cx.name(name.symbol)) => {
                self.fail_at(name, "the function {} is not declared")
            }
            _ => self.fail_at(name, &format!("no overload of {{}} takes ({})", self.list_types(&args))),
        }
    }

    fn print(&mut self, args: &[ExprId], span: Span) -> Result<ExprId> {
        let is_text = |parser: &Self, arg| {
            parser.program.types.pointee(parser.ty(arg)).is_some_and(|to| to.space == Some(crate::ir::Space::Constant))
        };
        if !args.first().is_some_and(|&format| is_text(self, format)) {
            return self.fail(span, "the format of `printf` must be a string in `constant` memory");
        }
        let printable = |&arg: &ExprId| match self.ty(arg) {
            _ if is_text(self, arg) => Ok(arg),
            Ty::Numbers(Scalar::Float | Scalar::Double, _) => Ok(arg),
            Ty::Numbers(Scalar::Half, lanes) => Ok(self.convert(arg, Ty::Numbers(Scalar::Float, lanes))),
            Ty::Numbers(_, lanes) => Ok(self.convert(arg, Ty::Numbers(Scalar::Long, lanes))),
            Ty::Pointer(_) => Ok(self.convert(arg, Ty::LONG)),
            other => self.fail_about(self.span(arg), "`printf` cannot print {}", other),
        };
        let args = args.iter().map(printable).collect::<Result<_>>()?;
        Ok(self.add(ExprKind::Print(args), Ty::INT, span))
    }

    pub(super) fn list_types(&self, args: &[ExprId]) -> String {
        args.iter().map(|&arg| format!("`{}`", self.type_name(self.ty(arg)))).collect::<Vec<_>>().join(", ")
    }

    /// How badly a value fits a parameter, if it does.
    fn conversion_cost(&self, arg: ExprId, to: Ty) -> Option<u32> {
        let (from, types) = (self.ty(arg), &self.program.types);
        self.obstacle(arg, to).is_none().then(|| match (from, to) {
            _ if from == to => 0,
            _ if let Some((a, b)) = types.pointee(from).zip(types.pointee(to)) => {
                let other_type = if b.ty == Ty::Void { 16 } else { 1024 };
                1 + u32::from(a.space != b.space) * 2
                    + u32::from(a.is_const && !b.is_const) * 512
                    + u32::from(a.ty != b.ty) * other_type
            }
            (Ty::Numbers(narrow, 1), Ty::INT) if narrow < Scalar::Int => 4,
            (Ty::Numbers(Scalar::Half | Scalar::Float, 1), Ty::Numbers(Scalar::Float | Scalar::Double, 1)) => 4,
            _ if to.is_vector() => 256,
            _ => 32,
        })
    }

    fn call_cost(&self, id: FunctionId, args: &[ExprId]) -> Option<u32> {
        let params = &self.program.types[self.program[id].signature].params;
        (params.len() == args.len())
            .then(|| args.iter().zip(params).map(|(&arg, param)| self.conversion_cost(arg, param.ty.ty)).sum())?
    }

    fn builtin_cost(&self, overload: &Overload, args: &[ExprId]) -> u32 {
        let cost = |(&arg, form): (&ExprId, &Form)| match *form {
            Form::Numbers(element, lanes) => self.conversion_cost(arg, Ty::Numbers(element, lanes)),
            _ => None,
        };
        args.iter().zip(&overload.params).filter_map(cost).sum()
    }

    fn call_function(
        &mut self,
        id: FunctionId,
        captures: Option<ExprId>,
        args: &[ExprId],
        span: Span,
    ) -> Result<ExprId> {
        let signature = self.program[id].signature;
        let (count, result) = (self.program.types[signature].params.len(), self.program.types[signature].result);
        if count != args.len() {
            self.cx.error(span, format!("expected {count} argument(s), found {}", args.len()));
            return Err(self.cx.note(self.program[id].span, "the parameters are declared here"));
        }
        if result != Ty::Void {
            self.size_of(result, span)?;
        }
        let fit = |(index, &arg): (usize, &ExprId)| self.coerce(arg, self.program.types[signature].params[index].ty.ty);
        let args = captures.into_iter().map(Ok).chain(args.iter().enumerate().map(fit)).collect::<Result<_>>()?;
        Ok(self.add(ExprKind::Call(id, args), result, span))
    }

    pub(super) fn call_block(&mut self, callee: ExprId) -> Result<ExprId> {
        let Some(id) = self.program.types.block(self.ty(callee)) else {
            return self.fail_about(self.span(callee), "a value of type {} cannot be called", self.ty(callee));
        };
        let (args, span) = (self.arguments()?, self.span(callee));
        let place = match self.program[callee].ty.space {
            Some(Space::Private) => callee,
            _ => self.read(callee).map(|value| self.hold(value).1)?,
        };
        let captures = self.address(place, self.program[place].ty, span);
        self.call_function(id, Some(captures), &args, self.span_from(span))
    }

    fn resolve(&self, name: &str, args: &[ExprId]) -> Option<Overload> {
        let forms: SmallVec<[Form; 4]> = args.iter().map(|&arg| self.program.types.form(self.ty(arg))).collect();
        // As in C, `sqrt(2)` is a `double`; the rough functions exist only for `float`.
        let is_rough = ["native_", "half_", "fast_"].iter().any(|prefix| name.starts_with(prefix));
        let float = if self.cx.options.has_double && !is_rough { Scalar::Double } else { Scalar::Float };
        let overload = builtins::resolve(name, &forms, float)?;
        Some(if self.cx.options.unsafe_math { overload.relaxed() } else { overload })
    }

    fn builtin(&mut self, overload: Overload, args: &[ExprId], span: Span) -> Result<ExprId> {
        let fit = |(&arg, form): (&ExprId, &Form)| match *form {
            Form::Numbers(element, lanes) => self.convert(arg, Ty::Numbers(element, lanes)),
            _ => arg,
        };
        let args: Box<[ExprId]> = args.iter().zip(&overload.params).map(fit).collect();
        let ty = match (overload.result, args.first().and_then(|&first| self.program.types.pointee(self.ty(first)))) {
            (Form::Numbers(element, lanes), _) => Ty::Numbers(element, lanes),
            (Form::Pointer { space, .. }, Some(pointee)) => self.pointer_to(pointee.within(space)),
            _ => Ty::Void,
        };
        self.require_type(ty, span)?;
        Ok(self.add(ExprKind::Builtin(Box::new(overload), args), ty, span))
    }

    fn builtin_named(&mut self, token: Token, name: &str, args: &[ExprId]) -> Result<ExprId> {
        match self.resolve(name, args) {
            Some(overload) => self.builtin(overload, args, self.span_from(token.span())),
            None => self.fail_at(token, &format!("{{}} cannot take ({})", self.list_types(args))),
        }
    }

    fn compiler_builtin(&mut self, token: Token, name: &str) -> Result<ExprId> {
        if matches!(name, "offsetof" | "types_compatible_p" | "astype" | "convertvector") {
            return self.parenthesized(|this| this.builtin_with_type(token, name));
        }
        let (mut args, span) = (self.arguments()?, token.span());
        let is_single = name.ends_with("ff") || name.ends_with("lf") || name == "nanf" || !self.cx.options.has_double;
        let float = if is_single { Scalar::Float } else { Scalar::Double };
        Ok(match (name, &args[..]) {
            ("inf" | "inff" | "huge_val" | "huge_valf", []) => {
                self.constant(float.encode(f64::INFINITY), Ty::scalar(float), span)
            }
            ("nan" | "nanf", [_]) => self.constant(float.encode(f64::NAN), Ty::scalar(float), span),
            ("expect", &[value, _]) => self.coerce(value, Ty::LONG)?,
            ("constant_p", &[value]) => self.constant(self.program.known(value).is_some().into(), Ty::INT, span),
            ("choose_expr", &[test, then, otherwise]) if let Some(test) = self.integer_value(test) => {
                [then, otherwise][usize::from(test == 0)]
            }
            ("assume", [_]) | ("unreachable", []) => {
                let nothing = self.constant(0, Ty::INT, span);
                self.convert(nothing, Ty::Void)
            }
            _ if !INTRINSICS.contains(&name)
                && let Some((stem, scalar)) = library_function(name) =>
            {
                let keeps_type =
                    |ty: Ty| scalar == Scalar::Double && ty.numbers().is_some_and(|(element, _)| element.is_float());
                if let Some(first) = args.first_mut().filter(|first| !keeps_type(self.ty(**first))) {
                    *first = self.coerce(*first, Ty::scalar(scalar))?;
                }
                let result = self.builtin_named(token, stem, &args)?;
                if scalar.is_float() { result } else { self.convert(result, Ty::INT) }
            }
            _ => return self.fail_at(token, &format!("{{}} cannot take ({})", self.list_types(&args))),
        })
    }

    fn builtin_with_type(&mut self, token: Token, name: &str) -> Result<ExprId> {
        if matches!(name, "astype" | "convertvector") {
            let value = self.value(Self::assignment)?;
            let ty = self.expect(Kind::Comma).and_then(|_| self.abstract_type())?.ty;
            let function = format!("{}_{}", if name == "astype" { "as" } else { "convert" }, self.type_name(ty));
            return self.builtin_named(token, &function, &[value]);
        }
        let (ty, span) = (self.abstract_type()?.ty, token.span());
        self.expect(Kind::Comma)?;
        if name == "types_compatible_p" {
            return self.abstract_type().map(|other| self.constant((other.ty == ty).into(), Ty::INT, span));
        }
        let pointer = self.pointer_to(Qualified::from(ty));
        let null = self.constant(0, pointer, span);
        let mut place = self.deref(null, span).and_then(|whole| self.member(whole))?;
        while !self.is(Kind::CloseParen) {
            place = if self.eat(Kind::Dot) {
                self.member(place)?
            } else {
                let index = self.enclosed(Kind::OpenBracket, Nest::Expressions, |this| this.value(Self::expression))?;
                self.index(place, index, span)?
            };
        }
        self.address_of(place, span).map(|address| self.convert(address, Ty::scalar(Scalar::Ulong)))
    }
}
