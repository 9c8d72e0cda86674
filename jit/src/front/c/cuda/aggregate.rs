//! Parses lists in braces, and initialises arrays and classes from them.

use std::rc::Rc;

use super::CudaParser;
use super::conversion::Style;
use super::entity::Variable;
use super::layout::Field;
use super::operand::{Category, Operand};
use super::types::{Length, Type, TypeKind};
use crate::front::c::ast::{ExprId, Initializer};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Token, TokenKind};
use crate::front::stack::with_stack;

#[derive(Clone, Copy)]
pub struct ListElement {
    /// The member that `.name =` names.
    designator: Option<Token>,
    pub value: Operand,
}

impl ListElement {
    pub fn plain(value: Operand) -> Self {
        Self { designator: None, value }
    }
}

/// The parts of an array or a class that is being initialised.
pub struct Filling {
    /// The variable that will point to the object, if constructors need that.
    object: Variable,
    parts: Vec<FilledPart>,
    /// The bytes that the parts cover. The others are zero.
    covered: u64,
    span: SourceSpan,
}

enum FilledPart {
    Value(Field, Operand),
    /// A step that the following parts need.
    Step(ExprId),
}

impl CudaParser<'_> {
    /// Parses an expression or a list in braces.
    pub(super) fn initializer_clause(&mut self) -> Result<Operand> {
        if self.is(TokenKind::OpenBrace) { self.braced_list() } else { self.assignment() }
    }

    pub(super) fn braced_list(&mut self) -> Result<Operand> {
        let span = self.peek().span();
        let mut elements = Vec::new();
        self.enclosed(TokenKind::OpenBrace, |this| {
            while !this.is(TokenKind::CloseBrace) {
                this.item_or_expansion(&mut elements, Self::list_element)?;
                if !this.eat(TokenKind::Comma) {
                    break;
                }
            }
            Ok(())
        })?;
        Ok(self.list_operand(elements.into(), span))
    }

    pub(super) fn list_operand(
        &mut self,
        elements: Rc<[ListElement]>,
        span: SourceSpan,
    ) -> Operand {
        self.braced_lists.push(elements);
        let ty = TypeKind::BracedList(self.braced_lists.len() as u32 - 1);
        Operand { ty: ty.into(), ..self.nothing(span) }
    }

    /// Returns the values in a list that [`Self::braced_list`] has parsed.
    pub(super) fn list_values(&self, list: Operand) -> Vec<Operand> {
        let TypeKind::BracedList(index) = list.ty.kind else { unreachable!("it is a list") };
        self.braced_lists[index as usize].iter().map(|element| element.value).collect()
    }

    fn list_element(&mut self) -> Result<ListElement> {
        let mut designator = None;
        if self.eat(TokenKind::Dot) {
            designator = Some(self.expect(TokenKind::Identifier)?);
            self.eat(TokenKind::Assign);
        }
        Ok(ListElement { designator, value: self.initializer_clause()? })
    }

    /// Returns the value of `ty{elements}`. An array without a length gets one.
    pub(super) fn list_initialize(
        &mut self,
        ty: Type,
        mut elements: &[ListElement],
        style: Style,
        span: SourceSpan,
    ) -> Result<Operand> {
        let only = match elements {
            [ListElement { designator: None, value }] => Some(*value),
            _ => None,
        };
        if !self.is_aggregate(ty, span)? {
            let args = Vec::from_iter(elements.iter().map(|element| element.value));
            return match only {
                _ if elements.is_empty() => self.zero_or_default(ty, span),
                _ if let Some(element) = self.listed_type(ty)
                    && only.is_none_or(|only| only.ty.kind != ty.kind) =>
                {
                    self.initializer_list(ty, element, elements, span)
                }
                _ if let Some(value) = self.construct_from_list(ty, elements, span)? => Ok(value),
                _ if ty.class().is_some() => self.construct(ty, &args, style, span),
                Some(value) if ty.is_enum() && style == Style::Direct => self.cast(value, ty, span),
                Some(value) => self.convert(value, ty, style),
                None => self.fail_with_type(span, "too many initializers for {}", ty),
            };
        }
        if let Some(value) = only
            && ty.class().is_some()
            && self.distance_to_base(value.ty, ty).is_some()
        {
            return self.convert(value, ty, style);
        }
        let mut filling = self.start_filling(ty, span);
        let length = self.fill(ty, 0, &mut elements, &mut filling)?;
        if let Some(extra) = elements.first() {
            return match extra.designator {
                Some(name) => self.fail_at(name, "there is no member {} after those before it"),
                None => {
                    self.fail_with_type(self.span(extra.value), "too many initializers for {}", ty)
                }
            };
        }
        let ty = match self.types.array(ty) {
            Some((element, Length::Unknown)) => self.types.array_of(element, Length::Known(length)),
            _ => ty,
        };
        self.finish_filling(ty, filling)
    }

    fn is_aggregate(&mut self, ty: Type, span: SourceSpan) -> Result<bool> {
        match ty.class() {
            Some(class) => Ok(self.layout(class, span)?.is_aggregate),
            None => Ok(ty.is_array()),
        }
    }

    pub(super) fn start_filling(&mut self, ty: Type, span: SourceSpan) -> Filling {
        let object = self.new_local(SymbolId::NONE, span, ty.unqualified(), true);
        Filling { object, parts: Vec::new(), covered: 0, span }
    }

    /// Adds a value that has been converted to the part's type.
    pub(super) fn add_filled(
        &mut self,
        part: Field,
        value: Operand,
        filling: &mut Filling,
    ) -> Result<()> {
        if part.bit_field.is_none() {
            filling.covered += self.size_of(part.ty, filling.span)?;
        }
        filling.parts.push(FilledPart::Value(part, value));
        Ok(())
    }

    /// Takes elements for the parts of an array or a class, and returns how many parts got one.
    fn fill(
        &mut self,
        ty: Type,
        offset: u64,
        elements: &mut &[ListElement],
        filling: &mut Filling,
    ) -> Result<u64> {
        self.spend(1)?;
        match self.types.array(ty) {
            Some((element, length)) => {
                self.fill_array(element.unqualified(), length, offset, elements, filling)
            }
            None => self.fill_class(ty, offset, elements, filling).map(|()| 0),
        }
    }

    fn fill_array(
        &mut self,
        element: Type,
        length: Length,
        offset: u64,
        elements: &mut &[ListElement],
        filling: &mut Filling,
    ) -> Result<u64> {
        let span = filling.span;
        let size = self.size_of(element, span)?;
        let most = if let Length::Known(length) = length { length } else { u64::MAX };
        let at = |index: u64| Field { offset: offset + index * size, ..Field::unnamed(element) };
        if size == 1
            && element.is_integer()
            && let Some(text) = elements.first().and_then(|first| self.string_of(first.value))
        {
            if text.len() as u64 - 1 > most {
                return self.fail(span, "this string is longer than the array that it initialises");
            }
            for (index, &byte) in (0..most).zip(&text) {
                let character = self.constant(byte.into(), element, span);
                self.add_filled(at(index), character, filling)?;
            }
            *elements = &elements[1..];
            return Ok(text.len() as u64);
        }
        let mut count = 0;
        while count < most && elements.first().is_some_and(|first| first.designator.is_none()) {
            let remaining = elements.len();
            self.fill_part(at(count), elements, filling)?;
            if elements.len() == remaining {
                return self.fail_with_type(span, "{} has nothing to initialise", element);
            }
            count += 1;
        }
        if let Length::Known(length) = length
            && count < length
        {
            let rest = self.types.array_of(element, Length::Known(length - count));
            self.fill_default(Field { ty: rest, ..at(count) }, filling)?;
        }
        Ok(count)
    }

    fn fill_class(
        &mut self,
        ty: Type,
        offset: u64,
        elements: &mut &[ListElement],
        filling: &mut Filling,
    ) -> Result<()> {
        let span = filling.span;
        let class = ty.class().expect("an aggregate is an array or a class");
        let layout = self.layout(class, span)?;
        let is_union = self.entities[class].is_union;
        for &member in &layout.parts {
            let part = Field { offset: offset + member.offset, ..member };
            let is_flexible = matches!(member.ty.kind, TypeKind::Array(_, Length::Unknown));
            let is_given = match elements.first().map(|first| first.designator) {
                Some(Some(name)) => self.has_member(member, name.symbol, span)?,
                Some(None) => !is_flexible,
                None => false,
            };
            if is_given {
                self.fill_part(part, elements, filling)?;
            } else if is_flexible
                || is_union && (!elements.is_empty() || member.initializer.is_none())
            {
                continue;
            } else if member.initializer.is_some() {
                let whole = self.variable_operand(filling.object, span).expr;
                let own =
                    Operand::new(self.part(whole, offset, ty), ty.unqualified(), Category::Lvalue);
                let (step, object) = self.hold(own)?;
                filling.parts.push(FilledPart::Step(step));
                let value =
                    self.with_this(object, |this| this.default_member_value(member, span))?;
                self.add_filled(part, value.expect("it has an initializer"), filling)?;
            } else {
                self.fill_default(part, filling)?;
            }
            if is_union {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether a part is the member `name`, or an anonymous one that holds it.
    fn has_member(&mut self, part: Field, name: SymbolId, span: SourceSpan) -> Result<bool> {
        match part.ty.class() {
            Some(inner) if part.name == SymbolId::NONE => {
                Ok(self.layout(inner, span)?.members.contains_key(&name))
            }
            _ => Ok(part.name == name),
        }
    }

    fn fill_default(&mut self, part: Field, filling: &mut Filling) -> Result<()> {
        if !part.ty.is_reference() && self.trivial(part.ty, filling.span)?.construction {
            return Ok(());
        }
        let value = match part.ty.class() {
            Some(_) => self.list_initialize(part.ty, &[], Style::Copy, filling.span)?,
            None => self.zero_or_default(part.ty, filling.span)?,
        };
        self.add_filled(part, value, filling)
    }

    /// Takes one element for a part, or several if the part's braces were left out.
    fn fill_part(
        &mut self,
        part: Field,
        elements: &mut &[ListElement],
        filling: &mut Filling,
    ) -> Result<()> {
        let ListElement { designator, value } = elements[0];
        let is_anonymous = designator.is_some() && part.name == SymbolId::NONE;
        if self.is_aggregate(part.ty, filling.span)? {
            match value.ty.kind {
                TypeKind::BracedList(list) if !is_anonymous => {
                    let inner = self.braced_lists[list as usize].clone();
                    let is_copy = matches!(inner[..], [only] if only.value.ty.kind == part.ty.kind);
                    let mut rest = &inner[..];
                    // The parts go straight into the outer object, unless this is in error.
                    let filled = filling.parts.len();
                    if !is_copy {
                        with_stack(|| self.fill(part.ty, part.offset, &mut rest, filling))?;
                    }
                    if rest.is_empty() {
                        *elements = &elements[1..];
                        return Ok(());
                    }
                    filling.parts.truncate(filled);
                }
                _ if designator.is_some() && !is_anonymous => {}
                _ if is_anonymous
                    || part.ty.is_array()
                    || self.conversion(value, part.ty, true).is_none() =>
                {
                    return with_stack(|| self.fill(part.ty, part.offset, elements, filling))
                        .map(drop);
                }
                _ => {}
            }
        }
        *elements = &elements[1..];
        let value = self.convert(value, part.value_type(), Style::Copy)?;
        self.add_filled(part, value, filling)
    }

    pub(super) fn finish_filling(&mut self, ty: Type, filling: Filling) -> Result<Operand> {
        let mut bound = Vec::new();
        for part in &filling.parts {
            if let &FilledPart::Value(_, value) = part {
                bound.extend(self.temporaries_bound_by(value));
            }
        }
        let value = self.filled_value(ty, filling)?;
        if !bound.is_empty() {
            self.bound_temporaries.insert(value.expr, bound);
        }
        Ok(value)
    }

    fn filled_value(
        &mut self,
        ty: Type,
        Filling { object, parts, covered, span }: Filling,
    ) -> Result<Operand> {
        let has_gaps = covered != self.size_of(ty, span)?
            || ty.class().is_some_and(|it| !self.entities[it].bases.is_empty());
        let is_plain = |part: &FilledPart| matches!(part, FilledPart::Value(part, value) if part.bit_field.is_none() && !matches!(value.category, Category::Construction(_)));
        if parts.iter().all(is_plain) {
            let mut initializer = Initializer { has_gaps, ..Initializer::default() };
            for part in parts {
                if let FilledPart::Value(part, value) = part {
                    let expr =
                        if part.ty.is_reference() { self.address(value)? } else { value.expr };
                    initializer.parts.push((part.offset, expr));
                }
            }
            return Ok(self.initialized(ty, initializer, span));
        }
        let object = Variable { ty: ty.unqualified(), ..object };
        let mut steps = Vec::new();
        if has_gaps {
            let whole = self.variable_operand(object, span).expr;
            let zeros = self.zeros(ty, span);
            steps.push(self.store(whole, zeros)?);
        }
        for part in parts {
            steps.push(match part {
                FilledPart::Step(step) => step,
                FilledPart::Value(part, value) => {
                    let whole = self.variable_operand(object, span).expr;
                    self.store_member(whole, part, value)?
                }
            });
        }
        Ok(Operand::new(self.sequence(&steps, span), object.ty, Category::Construction(object.id)))
    }
}
