//! Parses and resolves calls of the program's functions, of blocks and of built-in functions.

use smallvec::SmallVec;

use super::{CParser, is_compiler_builtin};
use crate::builtins::{self, BuiltinType, CScalar, Overload};
use crate::front::c::ast::{ExprId, ExprKind, FunctionId};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::Token;
use crate::front::c::types::CType;
use crate::front::c::warning::Warning;
use crate::ir::Space;

/// Returns the unsupported feature of OpenCL C that a function belongs to, if any.
fn missing_feature(name: &str) -> Option<&'static str> {
    Some(match name {
        "get_image_num_mip_levels" => "images with mipmaps",
        "get_image_num_samples" => "multisampled images",
        _ if name.contains("_sub_group_") && !builtins::exists(name) => {
            "a vendor's own form of the `sub_group_*` functions"
        }
        _ => return None,
    })
}

impl CParser<'_> {
    /// Parses the arguments after a name, and resolves the call. `last` is the program's latest
    /// function of that name.
    pub(super) fn call(&mut self, name: Token, last: Option<FunctionId>) -> Result<ExprId> {
        if last.is_none() {
            let text = self.cx.name(name.symbol);
            if let Some(intrinsic) = text.strip_prefix("__builtin_")
                && is_compiler_builtin(&text)
            {
                let intrinsic = intrinsic.to_owned();
                return self.compiler_builtin(name, &intrinsic);
            }
            if super::enqueue::is_enqueue_function(&text) {
                return self.call_enqueue_function(name);
            }
            if let Some(feature) = missing_feature(&text) {
                return self.fail_at(
                    name,
                    &format!("{{}} is for {feature}, which Petrary does not support"),
                );
            }
        }
        let mut args = self.arguments()?;
        if last.is_none() && self.cx.symbols.text(name.symbol).starts_with(b"as_") {
            let function = self.cx.name(name.symbol).into_owned();
            self.prepare_reinterpretation(&function, &mut args);
        }
        let span = self.span_from(name.span());
        let costs: SmallVec<[_; 4]> =
            self.overloads(last).filter_map(|id| Some((self.call_cost(id, &args)?, id))).collect();
        let best = costs.iter().copied().min_by_key(|&(cost, _)| cost);
        // The program's function hides a built-in one, unless it is an overload that fits less
        // well.
        let may_be_builtin =
            best.is_none_or(|(cost, id)| cost > 0 && self.program[id].is_overloadable);
        let builtin = if may_be_builtin {
            self.resolve_builtin(&self.cx.name(name.symbol), &args)
        } else {
            None
        };
        match (builtin, best, last) {
            (Some(overload), ..)
                if best.is_none_or(|(cost, _)| self.builtin_cost(&overload, &args) < cost) =>
            {
                self.warn_if_narrowed(name, &overload, &args);
                self.call_builtin(overload, &args, span)
            }
            (_, Some((cost, _)), _) if costs.iter().filter(|other| other.0 == cost).count() > 1 => {
                self.fail_at(
                    name,
                    &format!("more than one overload of {{}} fits ({})", self.list_types(&args)),
                )
            }
            (_, Some((_, id)), _) => self.call_function(id, None, &args, span),
            (.., Some(only)) if self.program[only].earlier_overload.is_none() => {
                self.call_function(only, None, &args, span)
            }
            _ if self.cx.symbols.text(name.symbol) == b"printf" => self.print(&args, span),
            (.., None) if !builtins::exists(&self.cx.name(name.symbol)) => {
                self.fail_at(name, "the function {} is not declared")
            }
            _ if let Some((overload, warning)) =
                self.resolve_loosely(&self.cx.name(name.symbol), &args) =>
            {
                let problem = if warning == Warning::PointerSign {
                    "changes the sign of"
                } else {
                    "drops `const` from"
                };
                self.cx.warn(warning, span, format!("this call {problem} a pointer's target type"));
                self.call_builtin(overload, &args, span)
            }
            _ if self.has_int128(&args) => {
                let function = self.cx.name(name.symbol);
                let message =
                    format!("no overload of `{function}` takes ({})", self.list_types(&args));
                Err(self.error_too_wide(name.span(), message))
            }
            _ => self
                .fail_at(name, &format!("no overload of {{}} takes ({})", self.list_types(&args))),
        }
    }

    pub(super) fn list_types(&self, args: &[ExprId]) -> String {
        args.iter()
            .map(|&arg| format!("`{}`", self.type_name(self.ty(arg))))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Ranks the implicit conversion of an argument: 0 is an exact match, and `None` is no match.
    fn conversion_cost(&self, arg: ExprId, to: CType) -> Option<u32> {
        let from = self.ty(arg);
        let types = &self.program.types;
        if self.conversion_error(arg, to).is_some() {
            return None;
        }
        Some(match (from, to) {
            _ if from == to => 0,
            _ if let Some((a, b)) = types.pointee(from).zip(types.pointee(to)) => {
                let other_type = if b.ty == CType::Void { 16 } else { 1024 };
                1 + u32::from(a.space != b.space) * 2
                    + u32::from(a.is_const && !b.is_const) * 512
                    + u32::from(a.ty != b.ty) * other_type
            }
            (CType::Numbers(narrow, 1), CType::INT) if narrow < CScalar::Int => 4,
            (
                CType::Numbers(CScalar::Half | CScalar::Float, 1),
                CType::Numbers(CScalar::Float | CScalar::Double, 1),
            ) => 4,
            _ if to.is_vector() => 256,
            _ => 32,
        })
    }

    fn call_cost(&self, id: FunctionId, args: &[ExprId]) -> Option<u32> {
        let params = &self.program.types[self.program[id].signature].params;
        if params.len() != args.len() {
            return None;
        }
        args.iter().zip(params).map(|(&arg, param)| self.conversion_cost(arg, param.ty.ty)).sum()
    }

    fn builtin_cost(&self, overload: &Overload, args: &[ExprId]) -> u32 {
        let cost = |(&arg, param_type): (&ExprId, &BuiltinType)| match *param_type {
            BuiltinType::Numbers(element, lanes) => {
                self.conversion_cost(arg, CType::Numbers(element, lanes))
            }
            _ => None,
        };
        args.iter().zip(&overload.params).filter_map(cost).sum()
    }

    fn call_function(
        &mut self,
        id: FunctionId,
        captures: Option<ExprId>,
        args: &[ExprId],
        span: SourceSpan,
    ) -> Result<ExprId> {
        let signature = self.program[id].signature;
        let count = self.program.types[signature].params.len();
        let result = self.program.types[signature].result;
        if count != args.len() {
            self.cx.error(span, format!("expected {count} argument(s), found {}", args.len()));
            return Err(self.cx.note(self.program[id].span, "the parameters are declared here"));
        }
        if result != CType::Void {
            self.size_of(result, span)?;
        }
        let fit = |(index, &arg): (usize, &ExprId)| {
            self.coerce(arg, self.program.types[signature].params[index].ty.ty)
        };
        let args = captures
            .into_iter()
            .map(Ok)
            .chain(args.iter().enumerate().map(fit))
            .collect::<Result<_>>()?;
        Ok(self.add_expr(ExprKind::Call(id, args), result, span))
    }

    pub(super) fn call_block(&mut self, callee: ExprId) -> Result<ExprId> {
        let Some(id) = self.program.types.block(self.ty(callee)) else {
            return self.fail_with_type(
                self.span(callee),
                "a value of type {} cannot be called",
                self.ty(callee),
            );
        };
        let args = self.arguments()?;
        let span = self.span(callee);
        let lvalue = match self.program[callee].ty.space {
            Some(Space::Private) => callee,
            _ => {
                let value = self.read(callee)?;
                self.hold_in_temporary(value).1
            }
        };
        let captures = self.address(lvalue, self.program[lvalue].ty, span);
        self.call_function(id, Some(captures), &args, self.span_from(span))
    }

    pub(super) fn builtin_types(&self, args: &[ExprId]) -> SmallVec<[BuiltinType; 4]> {
        args.iter().map(|&arg| self.program.types.builtin_type(self.ty(arg))).collect()
    }

    pub fn resolve_builtin(&self, name: &str, args: &[ExprId]) -> Option<Overload> {
        if self.has_int128(args) {
            return self.resolve_with_int128(name, args);
        }
        self.resolve_types(name, &self.builtin_types(args))
    }

    pub(super) fn resolve_types(&self, name: &str, forms: &[BuiltinType]) -> Option<Overload> {
        // As in C, `sqrt(2)` is a `double`. The approximate functions exist only for `float`.
        let is_approximate =
            ["native_", "half_", "fast_"].iter().any(|prefix| name.starts_with(prefix));
        let float = if self.cx.options.has_double && !is_approximate {
            CScalar::Double
        } else {
            CScalar::Float
        };
        let overload = builtins::resolve(name, forms, float)?;
        Some(if self.cx.options.unsafe_math { overload.relaxed() } else { overload })
    }

    /// Converts the arguments, and builds a call of a built-in function.
    pub fn call_builtin(
        &mut self,
        overload: Overload,
        args: &[ExprId],
        span: SourceSpan,
    ) -> Result<ExprId> {
        self.check_packet_pointer(args)?;
        let fit = |(&arg, param_type): (&ExprId, &BuiltinType)| match *param_type {
            BuiltinType::Numbers(element, lanes) => {
                self.convert(arg, CType::Numbers(element, lanes))
            }
            _ => arg,
        };
        let args: Box<[ExprId]> = args.iter().zip(&overload.params).map(fit).collect();
        let ty = match (
            overload.result,
            args.first().and_then(|&first| self.program.types.pointee(self.ty(first))),
        ) {
            (BuiltinType::Numbers(element, lanes), _) => CType::Numbers(element, lanes),
            (BuiltinType::Pointer { space, .. }, Some(pointee)) => {
                self.pointer_to(pointee.in_space(space))
            }
            _ => CType::Void,
        };
        self.require_type(ty, span)?;
        Ok(self.add_expr(ExprKind::Builtin(Box::new(overload), args), ty, span))
    }

    /// Resolves a built-in function whose pointer arguments fit except for `const` or the
    /// signedness of the pointee. Also returns the warning to give.
    fn resolve_loosely(&self, name: &str, args: &[ExprId]) -> Option<(Overload, Warning)> {
        let mut forms = self.builtin_types(args);
        for param_type in &mut forms {
            if let BuiltinType::Pointer { is_const, .. } = param_type {
                *is_const = false;
            }
        }
        if let Some(overload) = self.resolve_types(name, &forms) {
            return Some((overload, Warning::DiscardedQualifier));
        }
        (0..forms.len()).find_map(|index| {
            let mut forms = forms.clone();
            match &mut forms[index] {
                BuiltinType::Pointer { to: Some((element, _)), .. }
                    if !element.is_float() && *element != CScalar::Bool =>
                {
                    *element = CScalar::integer(element.bytes(), !element.is_signed());
                }
                _ => return None,
            }
            Some((self.resolve_types(name, &forms)?, Warning::PointerSign))
        })
    }
}
