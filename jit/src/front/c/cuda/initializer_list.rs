//! `std::initializer_list`, which a list in braces converts to.

use super::CudaParser;
use super::aggregate::ListElement;
use super::conversion::Style;
use super::operand::Operand;
use super::overload::{Call, Candidate, Choice};
use super::specialise::Template;
use super::types::{Length, TemplateArgument, Type, TypeKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;

const NAME: &[u8] = b"initializer_list";

impl CudaParser<'_> {
    /// Returns the type of the elements, if `ty` is an `initializer_list` or the pattern of one.
    pub(super) fn listed_type(&self, ty: Type) -> Option<Type> {
        let (template, element) = match ty.kind {
            TypeKind::Class(class) => {
                let (template, arguments) = self.entities[class].instance?;
                (template, *self.types.list(arguments).first()?)
            }
            TypeKind::Pattern(list) => match self.types.list(list)[..] {
                [TemplateArgument::Template(template), element] => (template, element),
                _ => return None,
            },
            _ => return None,
        };
        let Template { name, header, .. } = self.entities[template];
        match element {
            TemplateArgument::Type(element)
                if self.is_library(header) && self.text(name) == NAME =>
            {
                Some(element)
            }
            _ => None,
        }
    }

    /// Returns an `initializer_list` of type `ty`, which points to a temporary array of `element`s.
    pub(super) fn initializer_list(
        &mut self,
        ty: Type,
        element: Type,
        values: &[ListElement],
        span: SourceSpan,
    ) -> Result<Operand> {
        let array = self.types.array_of(element, Length::Known(values.len() as u64));
        let array = self.list_initialize(array, values, Style::Copy, span)?;
        let array = self.materialize(array)?;
        let members = [self.value(array)?, self.constant(values.len() as u128, Type::SIZE, span)];
        let layout = self.layout(ty.class().expect("it is an instance"), span)?;
        let mut filling = self.start_filling(ty, span);
        for (&part, value) in layout.parts.iter().zip(members) {
            self.add_filled(part, value, &mut filling)?;
        }
        let list = self.finish_filling(ty, filling)?;
        self.bound_temporaries.insert(list.expr, self.temporaries_bound_by(array));
        Ok(list)
    }

    /// Constructs a class from a whole list, if it has a constructor that takes this one.
    pub(super) fn construct_from_list(
        &mut self,
        ty: Type,
        values: &[ListElement],
        span: SourceSpan,
    ) -> Result<Option<Operand>> {
        let Some(class) = ty.class() else { return Ok(None) };
        let mut constructors = self.declared_constructors(class)?;
        constructors.retain(|&id| {
            let parameters =
                self.entities[id].parameters.map_or(0..0, |open| open..self.after(open));
            self.c.tokens[parameters].iter().any(|token| self.text(token.symbol) == NAME)
        });
        if constructors.is_empty() {
            return Ok(None);
        }
        let args = [self.list_operand(values.into(), span)];
        let candidates = Vec::from_iter(constructors.into_iter().map(Candidate::Declared));
        match self.choose(&candidates, &Call::new(&args, span)) {
            Choice::Best(viable) => {
                self.call_constructor(viable.function, ty, &args, span).map(Some)
            }
            Choice::Ambiguous(_) => {
                self.fail_with_type(span, "more than one constructor of {} takes this list", ty)
            }
            Choice::NoneFits => Ok(None),
        }
    }
}
