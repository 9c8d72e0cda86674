//! Type-checks calls of `printf`.

use super::CParser;
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, ExprKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::types::CType;
use crate::front::c::warning::Warning;
use crate::ir::Space;
use crate::print::{StringConversion, StringPrecision, string_conversions};

impl CParser<'_> {
    pub fn print(&mut self, args: &[ExprId], span: SourceSpan) -> Result<ExprId> {
        let Some((&format, values)) =
            args.split_first().filter(|(format, _)| self.is_in_constant_memory(**format))
        else {
            return self.fail(span, "the format of `printf` must be a string in `constant` memory");
        };
        let values = Vec::from_iter(values.iter().map(|&it| self.narrow_if_known_to_fit(it)));
        let lanes = values.iter().map(|&value| self.ty(value).lanes()).sum();
        let strings = self.constant_string(format).map(|text| string_conversions(text, lanes));
        let mut printed = vec![format];
        let mut first_lane = 0;
        for value in values {
            let string = strings.iter().flatten().find(|string| string.value == first_lane);
            first_lane += self.ty(value).lanes();
            let value = match string {
                Some(string)
                    if self.ty(value).is_pointer() && self.constant_string(value).is_none() =>
                {
                    self.copy_string(value, string, &mut printed)?
                }
                _ => value,
            };
            if strings.is_none()
                && self.points_to_characters(value)
                && !self.is_in_constant_memory(value)
            {
                let message =
                    "`%s` cannot print this string, since the format is not known when compiling";
                self.cx.warn(Warning::Format, self.span(value), message);
            }
            printed.push(self.printable(value)?);
        }
        Ok(self.add_expr(ExprKind::Print(printed.into()), CType::INT, span))
    }

    fn is_in_constant_memory(&self, pointer: ExprId) -> bool {
        self.program
            .types
            .pointee(self.ty(pointer))
            .is_some_and(|to| to.space == Some(Space::Constant))
    }

    fn points_to_characters(&self, value: ExprId) -> bool {
        self.program
            .types
            .pointee(self.ty(value))
            .is_some_and(|to| to.ty == CType::scalar(CScalar::Char))
    }

    /// Returns the string that a pointer leads to, if it is one of the program's constants.
    fn constant_string(&self, pointer: ExprId) -> Option<&[u8]> {
        let address = *self.program.evaluate(pointer)?.first()?;
        let variable = &self.program[address.base?];
        if variable.ty.space != Some(Space::Constant) {
            return None;
        }
        variable.data.as_ref()?.bytes.get(address.bits as usize..)?.split(|&byte| byte == 0).next()
    }

    /// Builds code that sends a string which the host cannot look up. `earlier` holds the preceding
    /// arguments.
    fn copy_string(
        &mut self,
        pointer: ExprId,
        string: &StringConversion,
        earlier: &mut [ExprId],
    ) -> Result<ExprId> {
        let span = self.span(pointer);
        let limit = match (string.precision, earlier.last_mut()) {
            (StringPrecision::Fixed(bytes), _) => self.constant(bytes as u64, CType::LONG, span),
            (StringPrecision::PreviousValue, Some(previous))
                if self.ty(*previous) == CType::LONG =>
            {
                let again;
                [*previous, again] = self.evaluated_once(*previous)?;
                self.convert(again, CType::INT)
            }
            _ => self.constant(u64::MAX, CType::LONG, span),
        };
        let args = [pointer, limit];
        let overload = self.resolve_builtin("printf.string", &args).expect("it takes any pointer");
        self.call_builtin(overload, &args, span)
    }

    /// Converts a value to a type that the IR prints.
    fn printable(&mut self, value: ExprId) -> Result<ExprId> {
        match self.ty(value) {
            _ if self.is_in_constant_memory(value) => Ok(value),
            CType::Numbers(element, lanes) if element.is_float() => {
                Ok(self.convert(value, CType::Numbers(element.arithmetic_type(), lanes)))
            }
            CType::Numbers(_, lanes) => {
                Ok(self.convert(value, CType::Numbers(CScalar::Long, lanes)))
            }
            CType::Pointer(_) => Ok(self.convert(value, CType::LONG)),
            ty @ CType::Int128 { .. } => {
                let message = format!("`printf` cannot print `{}`", self.type_name(ty));
                Err(self.error_too_wide(self.span(value), message))
            }
            other => self.fail_with_type(self.span(value), "`printf` cannot print {}", other),
        }
    }
}
