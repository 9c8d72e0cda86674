//! Makes the values of classes with their constructors, and parses initializers.

use super::CudaParser;
use super::conversion::Style;
use super::entity::{ClassId, CppFunctionId, DeclarationId, FunctionEnd, Variable};
use super::layout::Field;
use super::operand::{Category, Operand};
use super::overload::{Call, Candidate, Choice, Viable};
use super::types::Type;
use crate::front::c::ast::{ExprId, Initializer};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::TokenKind;
use crate::front::stack::with_stack;

impl CudaParser<'_> {
    /// Parses the initializer of a variable or a member, if there is one. Without one, the result
    /// is what a default constructor gives.
    pub(super) fn initializer(&mut self, ty: Type) -> Result<Option<Operand>> {
        let span = self.c.tokens[self.c.at - 1].span();
        Ok(Some(match self.peek().kind {
            TokenKind::Assign => {
                self.advance();
                let value = self.initializer_clause()?;
                self.convert(value, ty, Style::Copy)?
            }
            TokenKind::OpenBrace => {
                let list = self.braced_list()?;
                self.convert(list, ty, Style::Direct)?
            }
            TokenKind::OpenParen => {
                let args = self.arguments()?;
                self.direct_initialize(ty, &args, span)?
            }
            _ => return self.default_value(ty, span),
        }))
    }

    /// Returns the value of `ty(args)`.
    pub(super) fn direct_initialize(
        &mut self,
        ty: Type,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        match args {
            [] => self.zero_or_default(ty, span),
            _ if ty.class().is_some() => self.construct(ty, args, Style::Direct, span),
            &[only] => self.convert(only, ty, Style::Direct),
            _ => self.fail_with_type(span, "{} is initialised from one value", ty),
        }
    }

    /// Returns the value of an object without an initializer, unless that leaves it as it is.
    pub(super) fn default_value(&mut self, ty: Type, span: SourceSpan) -> Result<Option<Operand>> {
        if ty.is_reference() {
            return self.fail(span, "a reference needs an initializer");
        }
        if self.trivial(ty, span)?.construction {
            return Ok(None);
        }
        if ty.is_array() {
            let element = |this: &mut Self, ty| this.construct(ty, &[], Style::Direct, span);
            return self.repeated(ty, span, element).map(Some);
        }
        self.construct(ty, &[], Style::Direct, span).map(Some)
    }

    /// Returns the value of a member that a constructor does not name. `this` must be its object.
    pub(super) fn default_member_value(
        &mut self,
        member: Field,
        span: SourceSpan,
    ) -> Result<Option<Operand>> {
        match member.initializer {
            Some((at, scope)) => {
                self.splice_from(at, scope, |this| this.initializer(member.value_type()))
            }
            None => self.default_value(member.ty, span),
        }
    }

    /// Returns the value of `ty()`: zeros, except for what constructors set.
    pub(super) fn zero_or_default(&mut self, ty: Type, span: SourceSpan) -> Result<Operand> {
        if ty.is_void() {
            return Ok(self.nothing(span));
        }
        if ty.is_reference() {
            return self.fail(span, "a reference needs an initializer");
        }
        self.size_of(ty, span)?;
        if self.trivial(ty, span)?.construction {
            return Ok(self.zeros(ty, span));
        }
        let Some(class) = ty.class() else {
            return self.repeated(ty, span, |this, element| this.zero_or_default(element, span));
        };
        let constructor = self.choose_constructor(class, &[], Style::Direct, span)?;
        let mut value = self.call_constructor(constructor, ty, &[], span)?;
        if let Category::Construction(id) = value.category
            && self.entities[constructor].end == FunctionEnd::Defaulted
        {
            let object =
                self.variable_operand(Variable { id, ty: value.ty, is_indirect: true }, span);
            let zeros = self.zeros(value.ty, span);
            let zeroing = self.store(object.expr, zeros)?;
            value.expr = self.after_steps(&[zeroing], value.expr);
        }
        Ok(value)
    }

    pub(super) fn zeros(&mut self, ty: Type, span: SourceSpan) -> Operand {
        if ty.is_scalar() {
            return self.constant(0, ty, span);
        }
        self.initialized(ty, Initializer { has_gaps: true, ..Initializer::default() }, span)
    }

    /// Returns the value of a class or an array that has these parts.
    pub(super) fn initialized(
        &mut self,
        ty: Type,
        initializer: Initializer,
        span: SourceSpan,
    ) -> Operand {
        let c_type = self.c_type(ty);
        let (_, lvalue) = self.c.temporary(c_type.into(), initializer, span);
        Operand::of_value(self.read_bytes(lvalue), ty.unqualified())
    }

    /// Returns a value that the steps from `build` construct. They get the variable that points to
    /// the object.
    pub(super) fn construction(
        &mut self,
        ty: Type,
        span: SourceSpan,
        build: impl FnOnce(&mut Self, Variable) -> Result<Vec<ExprId>>,
    ) -> Result<Operand> {
        self.spend(4)?;
        self.size_of(ty, span)?;
        let object = self.new_local(SymbolId::NONE, span, ty.unqualified(), true);
        let steps = with_stack(|| build(self, object))?;
        Ok(Operand::new(self.sequence(&steps, span), object.ty, Category::Construction(object.id)))
    }

    /// Returns an array of which each element has the value that `element` builds.
    pub(super) fn repeated(
        &mut self,
        ty: Type,
        span: SourceSpan,
        element: impl FnOnce(&mut Self, Type) -> Result<Operand>,
    ) -> Result<Operand> {
        self.construction(ty, span, |this, array| {
            let step = this.for_each_element([array], false, span, |this, [target]| {
                let value = element(this, target.ty)?;
                this.store(target.expr, value)
            })?;
            Ok(vec![step])
        })
    }

    /// Returns a value of a class from the arguments of one of its constructors.
    pub(super) fn construct(
        &mut self,
        ty: Type,
        args: &[Operand],
        style: Style,
        span: SourceSpan,
    ) -> Result<Operand> {
        let class = ty.class().expect("only classes have constructors");
        if let &[only] = args
            && only.ty.class() == Some(class)
        {
            if !only.is_object() {
                return Ok(Operand::new(only.expr, ty.unqualified(), only.category));
            }
            // This is the common case of a struct of C, which needs no overload resolution.
            let layout = self.layout(class, span)?;
            if layout.trivial.copy && self.declared_constructors(class)?.is_empty() {
                return self.copy_of_bytes(only);
            }
        }
        if let &[only] = args
            && style == Style::Direct
            && let Some(function) = self.explicit_conversion(only, class)?
        {
            let result = self.call_member(function, only, &[], span)?;
            return self.construct(ty, &[result], style, span);
        }
        let constructor = self.choose_constructor(class, args, style, span)?;
        self.call_constructor(constructor, ty, args, span)
    }

    /// Returns an object's `explicit` conversion to a class, unless a constructor takes the object
    /// as it is.
    fn explicit_conversion(
        &mut self,
        from: Operand,
        class: ClassId,
    ) -> Result<Option<CppFunctionId>> {
        if from.ty.class().is_none_or(|own| own == class) {
            return Ok(None);
        }
        let conversion = self.user_conversion(from, Type::of_class(class), Style::Direct);
        let Some((function, _)) = conversion.and_then(|it| it.user) else { return Ok(None) };
        if !self.entities[function].flags.is_explicit {
            return Ok(None);
        }
        let span = self.span(from);
        let args = [from];
        let call = Call { allows_user_conversions: false, ..Call::new(&args, span) };
        let constructors = self.constructors(class, span)?;
        Ok(matches!(self.choose(&constructors, &call), Choice::NoneFits).then_some(function))
    }

    pub(super) fn copy_of_bytes(&mut self, object: Operand) -> Result<Operand> {
        let lvalue = self.place(object)?;
        Ok(Operand::of_value(self.read_bytes(lvalue), object.ty.unqualified()))
    }

    pub(super) fn declared_constructors(&mut self, class: ClassId) -> Result<Vec<DeclarationId>> {
        let scope = self.open_class(class, self.peek().span())?;
        Ok(self.functions_in(scope, self.special.constructor))
    }

    fn constructors(&mut self, class: ClassId, span: SourceSpan) -> Result<Vec<Candidate>> {
        self.layout(class, span)?;
        let mut all =
            Vec::from_iter(self.declared_constructors(class)?.into_iter().map(Candidate::Declared));
        all.extend(self.implicit_members(class, self.special.constructor)?);
        if self.entities[class].inherits_constructors {
            for base in self.bases_of(class) {
                let inherited = with_stack(|| self.constructors(base.class, span))?;
                all.extend(inherited.into_iter().filter(|&it| match it {
                    Candidate::Declared(id) => self.copied_parameter(id, base.class).is_none(),
                    Candidate::Implicit(_) => false,
                }));
            }
        }
        Ok(all)
    }

    fn choose_constructor(
        &mut self,
        class: ClassId,
        args: &[Operand],
        style: Style,
        span: SourceSpan,
    ) -> Result<CppFunctionId> {
        let candidates = self.constructors(class, span)?;
        let call = Call { allows_explicit: style == Style::Direct, ..Call::new(args, span) };
        let name =
            |this: &Self| format!("constructor of `{}`", this.type_name(Type::of_class(class)));
        self.choose_or_fail(&candidates, &call, name)
    }

    /// Returns the constructor that converts an operand by itself.
    pub(super) fn converting_constructor(
        &mut self,
        class: ClassId,
        from: Operand,
    ) -> Result<Viable> {
        let span = self.span(from);
        let args = [from];
        let candidates = self.constructors(class, span)?;
        let call = Call {
            allows_explicit: false,
            allows_user_conversions: false,
            ..Call::new(&args, span)
        };
        match self.choose(&candidates, &call) {
            Choice::Best(viable) => Ok(viable),
            _ => Err(Reported),
        }
    }

    pub(super) fn call_constructor(
        &mut self,
        id: CppFunctionId,
        ty: Type,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        let class = ty.class().expect("only classes have constructors");
        let owner = self.entities[id].class.unwrap_or(class);
        if owner != class {
            return self.inherited_construction(id, class, args, span);
        }
        if self.is_defaulted(id, span)? {
            return match self.converted_arguments(id, args, span)?[..] {
                [source] => self.memberwise_copy(source, span),
                _ => self.memberwise_default(class, None, span),
            };
        }
        self.construction(ty, span, |this, object| {
            let object = this.variable_operand(object, span);
            Ok(vec![this.call_member(id, object, args, span)?.expr])
        })
    }

    /// Calls a base's constructor that `using` has brought in. The other parts get their defaults.
    fn inherited_construction(
        &mut self,
        id: CppFunctionId,
        class: ClassId,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        let owner = self.entities[id].class.expect("it is a constructor");
        let path = self.path_to_base(class, owner).expect("it is a base's");
        let base = self.call_constructor(id, Type::of_class(path[0]), args, span)?;
        self.memberwise_default(class, Some(base), span)
    }
}
