//! The names that the parser implements itself, since the library could not: the ids of threads,
//! `printf`, traits of types, and the way to the built-in functions of OpenCL C.

use super::CudaParser;
use super::entity::{Entity, ScopeId};
use super::name::Name;
use super::operand::Operand;
use super::types::{Arithmetic, Type};
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprKind, Initializer};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::{SourceSpan, lossy_text};
use crate::front::c::token::TokenKind;
use crate::front::c::types::CType;
use crate::ir::{Space, WARP_SIZE};

impl CudaParser<'_> {
    /// Parses what follows a name, if it is a built-in one.
    pub(super) fn builtin(&mut self, name: &Name) -> Result<Option<Operand>> {
        let token = name.token;
        let span = token.span();
        // Programs declare `printf` themselves where they have no headers.
        let is_printf = self.text(token.symbol) == b"printf"
            && matches!(name.entity, None | Some(Entity::Functions(_)));
        if name.entity.is_some() && !is_printf {
            return Ok(None);
        }
        let text = self.name_text(token.symbol);
        Ok(Some(match text.as_str() {
            "threadIdx" => self.launch_query("get_local_id", "uint3", span)?,
            "blockIdx" => self.launch_query("get_group_id", "uint3", span)?,
            "blockDim" => self.launch_query("get_local_size", "dim3", span)?,
            "gridDim" => self.launch_query("get_num_groups", "dim3", span)?,
            "warpSize" => self.constant(WARP_SIZE.into(), Type::INT, span),
            "printf" => self.printf(span)?,
            "__builtin" => self.table_function(span)?,
            "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__" => {
                let function =
                    self.context.body.as_ref().map(|body| self.entities[body.declared].name);
                self.string_literal(self.text(function.unwrap_or_default()).to_vec(), span)
            }
            _ if let Some(name) = text.strip_prefix("__builtin_") => {
                return self.compiler_function(name, span);
            }
            _ if let Some(name) = text.strip_prefix("__is_") => return self.type_trait(name, span),
            _ => return Ok(None),
        }))
    }

    /// Parses the use of a variable such as `threadIdx`, whose type is the library's `class`.
    fn launch_query(&mut self, function: &str, class: &str, span: SourceSpan) -> Result<Operand> {
        let unsigned = Type::number(Arithmetic::Unsigned);
        let query = |this: &mut Self, dimension: u64| {
            let args = [this.c.constant(dimension, CType::scalar(CScalar::Uint), span)];
            let overload = this.c.resolve_builtin(function, &args).expect("the function exists");
            let call = this.c.call_builtin(overload, &args, span)?;
            // A query has no side effects, so `&&` and `?:` need no branch for it.
            this.c.program[call].cost = 1;
            Ok(this.c.convert(call, CType::scalar(CScalar::Uint)))
        };
        if self.is(TokenKind::Dot)
            && let &[letter @ b'x'..=b'z'] = self.text(self.c.ahead(1).symbol)
        {
            self.c.at += 2;
            return Ok(Operand::of_value(query(self, u64::from(letter - b'x'))?, unsigned));
        }
        let Entity::Type(ty) = self.library_entity(class, span)? else { return Err(Reported) };
        self.size_of(ty, span)?;
        let parts = (0..3).map(|dimension| Ok((4 * dimension, query(self, dimension)?)));
        let initializer =
            Initializer { parts: parts.collect::<Result<_>>()?, ..Initializer::default() };
        Ok(self.initialized(ty, initializer, span))
    }

    fn printf(&mut self, start: SourceSpan) -> Result<Operand> {
        let args = self.arguments()?;
        let span = self.c.span_from(start);
        let mut values = Vec::new();
        for &arg in &args {
            values.push(match self.c.program[arg.expr].ty.space {
                // The host looks a constant string up, so it stays in constant memory.
                Some(Space::Constant) if arg.ty.is_array() => self.c.read(arg.expr)?,
                _ if arg.ty.class().is_some() => {
                    return self.fail_with_type(
                        self.span(arg),
                        "`printf` cannot print {}; cast it to a number",
                        arg.ty,
                    );
                }
                _ => {
                    let value = self.scalar(arg, None)?;
                    let is_string = self
                        .types
                        .pointee(value.ty)
                        .is_some_and(|it| it.arithmetic() == Some(Arithmetic::Char));
                    is_string
                        .then(|| self.in_constant_memory(value.expr))
                        .flatten()
                        .unwrap_or(value.expr)
                }
            });
        }
        let format =
            values.first().and_then(|&first| self.c.program.types.pointee(self.c.ty(first)));
        if format.is_none_or(|format| format.space != Some(Space::Constant)) {
            let help = "write a literal, or name one with `const char *const`";
            return self.fail_with_help(
                span,
                "the format of `printf` must be a constant string",
                help,
            );
        }
        Ok(Operand::of_value(self.c.print(&values, span)?, Type::INT))
    }

    /// Parses the rest of `__builtin("name", ...)`, which calls a built-in function of OpenCL C.
    fn table_function(&mut self, start: SourceSpan) -> Result<Operand> {
        let args = self.arguments()?;
        let span = self.c.span_from(start);
        let Some(name) = args.first().and_then(|&first| self.string_of(first)) else {
            return self.fail(span, "`__builtin` takes the name of a function first");
        };
        let name = lossy_text(&name[..name.len() - 1]).into_owned();
        let values = args[1..].iter().map(|&arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        let exprs = Vec::from_iter(values.iter().map(|value| value.expr));
        let overload = self
            .c
            .resolve_builtin(&name, &exprs)
            .filter(|_| values.iter().all(|it| it.ty.is_scalar()));
        let Some(overload) = overload else {
            return self.fail(
                span,
                format!("no overload of `{name}` takes ({})", self.list_types(&values)),
            );
        };
        let call = self.c.call_builtin(overload, &exprs, span)?;
        let ty = match self.c.ty(call) {
            CType::Void => Type::VOID,
            CType::Numbers(scalar, 1) => Type::number(Arithmetic::of_scalar(scalar)),
            CType::Pointer(_) => values[0].ty,
            _ => {
                return self
                    .fail(span, format!("`{name}` gives a vector, which CUDA C does not have"));
            }
        };
        let c_type = self.c_type(ty);
        Ok(Operand::of_value(self.c.convert(call, c_type), ty))
    }

    /// Parses the arguments of one of GCC's `__builtin_*` functions.
    fn compiler_function(&mut self, name: &str, span: SourceSpan) -> Result<Option<Operand>> {
        let (value, scalar) = match name {
            "inf" | "huge_val" => (f64::INFINITY, CScalar::Double),
            "inff" | "huge_valf" => (f64::INFINITY, CScalar::Float),
            "nan" => (f64::NAN, CScalar::Double),
            "nanf" => (f64::NAN, CScalar::Float),
            "offsetof" => return self.parenthesized(Self::offset_of).map(Some),
            "assume" | "unreachable" => {
                self.unevaluated(Self::arguments)?;
                return Ok(Some(self.nothing(span)));
            }
            "expect" | "assume_aligned" => {
                let Some(&first) = self.arguments()?.first() else {
                    return self.fail(span, "this call has too few arguments");
                };
                let ty =
                    if name == "expect" { Type::LONG } else { self.types.pointer_to(Type::VOID) };
                return self.cast(first, ty, span).map(Some);
            }
            // GCC has most of the C library under this prefix.
            _ => return self.library_function(name, span),
        };
        self.arguments()?;
        Ok(Some(self.constant(
            scalar.encode(value).into(),
            Type::number(Arithmetic::of_scalar(scalar)),
            span,
        )))
    }

    fn library_function(&mut self, name: &str, span: SourceSpan) -> Result<Option<Operand>> {
        let Some(entity @ Entity::Functions(_)) =
            self.quietly(|this| this.library_entity(name, span))
        else {
            return Ok(None);
        };
        let name = Name {
            token: self.c.tokens[self.c.at - 1],
            entity: Some(entity),
            qualifier: Some(ScopeId::GLOBAL),
            arguments: None,
        };
        Ok(Some(self.overloads_of(&name, None)))
    }

    /// Parses the inside of `offsetof(...)`.
    fn offset_of(&mut self) -> Result<Operand> {
        let span = self.peek().span();
        let mut ty = self.type_id()?;
        let mut offset = 0u64;
        self.expect(TokenKind::Comma)?;
        loop {
            let name = self.expect(TokenKind::Identifier)?;
            let reference = self.types.reference_to(ty);
            let object = self.unknown_value(reference, span);
            self.c.at -= 1;
            let member = self.unevaluated(|this| this.member(object))?;
            for part in self.wholes(member.expr) {
                if let ExprKind::Part { bytes, .. } = self.c.program[part].kind {
                    offset += self.c.program.as_constant(bytes).unwrap_or(0);
                }
            }
            ty = member.ty;
            while self.is(TokenKind::OpenBracket) {
                let Some((element, _)) = self.types.array(ty) else {
                    return self.fail_at(name, "{} is not an array");
                };
                let index = self.enclosed(TokenKind::OpenBracket, Self::integer_constant)?;
                offset =
                    offset.wrapping_add(self.size_of(element, span)?.wrapping_mul(index as u64));
                ty = element;
            }
            if !self.eat(TokenKind::Dot) {
                return Ok(self.constant(offset.into(), Type::SIZE, span));
            }
        }
    }

    /// Parses the types after the name of a trait such as `__is_class`.
    fn type_trait(&mut self, name: &str, span: SourceSpan) -> Result<Option<Operand>> {
        let takes_two = matches!(name, "base_of" | "convertible" | "same");
        if !takes_two
            && !matches!(
                name,
                "class"
                    | "union"
                    | "enum"
                    | "empty"
                    | "trivially_copyable"
                    | "trivial"
                    | "trivially_destructible"
            )
        {
            return Ok(None);
        }
        let (ty, other) = self.parenthesized(|this| {
            let first = this.type_id()?;
            let second = if takes_two {
                this.expect(TokenKind::Comma).and_then(|_| this.type_id())?
            } else {
                first
            };
            Ok((first, second))
        })?;
        let holds = match (name, ty.class()) {
            ("same", _) => ty == other,
            ("enum", _) => ty.is_enum(),
            ("class" | "union", Some(class)) => {
                self.bases_of(class);
                self.entities[class].is_union == (name == "union")
            }
            ("empty", Some(class)) => self.layout(class, span)?.data_size == 0,
            ("base_of", Some(_)) => self.distance_to_base(other, ty).is_some(),
            ("convertible", _) if ty.is_void() || other.is_void() => {
                ty.is_void() && other.is_void()
            }
            ("convertible", _) => {
                let reference = self.types.rvalue_reference_to(ty);
                let value = self.unknown_value(reference, span);
                self.conversion(value, other, true).is_some()
            }
            ("trivially_destructible", _) => self.trivial(ty, span)?.destruction,
            ("trivially_copyable" | "trivial", _) => {
                let trivial = self.trivial(ty, span)?;
                let is_copyable =
                    trivial.copy && trivial.assignment && trivial.destruction && !ty.is_reference();
                is_copyable && (trivial.construction || name != "trivial")
            }
            _ => false,
        };
        Ok(Some(self.constant(holds.into(), Type::BOOL, span)))
    }
}
