//! Parses enums.

use super::CudaParser;
use super::entity::{Declaration, DeclarationKind, Entity, Enum, EnumId, Progress};
use super::scope::{Binding, EVERYWHERE, ScopeKind, Target, Wanted};
use super::skip::{SkippedName, is_terminator};
use super::types::{Arithmetic, Type, TypeKind};
use crate::builtins::CScalar;
use crate::front::c::context::{Reported, Result};
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, TokenKind};

/// The parts of an enum's specifier among the tokens.
struct EnumHead {
    is_scoped: bool,
    is_packed: bool,
    name: SkippedName,
    /// The first token of the underlying type.
    underlying: Option<usize>,
    /// The `{` of the enumerators.
    body: Option<usize>,
}

impl CudaParser<'_> {
    fn skip_enum(&mut self) -> EnumHead {
        self.advance();
        let start = self.c.at;
        let is_scoped = self.eat_keyword(Keyword::Class) || self.eat_keyword(Keyword::Struct);
        self.skip_attributes();
        let name = self.skip_name();
        let mut underlying = None;
        if self.eat(TokenKind::Colon) {
            underlying = Some(self.c.at);
            while !self.is(TokenKind::OpenBrace) && !is_terminator(self.peek().kind) {
                self.skip();
            }
        }
        let at = self.c.at;
        let body = self.skip_group(TokenKind::OpenBrace).then_some(at);
        let attributes_end = self.c.at;
        self.skip_attributes();
        let mut attributes = self.c.tokens[start..name.start]
            .iter()
            .chain(&self.c.tokens[attributes_end..self.c.at]);
        let is_packed =
            attributes.any(|token| matches!(self.text(token.symbol), b"packed" | b"__packed__"));
        self.c.at = attributes_end;
        EnumHead { is_scoped, is_packed, name, underlying, body }
    }

    /// Skips an enum, and declares its name and those of its enumerators.
    pub(super) fn index_enum(&mut self) {
        let declaration = self.new_declaration(DeclarationKind::Enum);
        let EnumHead { is_scoped, name, body: Some(body), .. } = self.skip_enum() else { return };
        self.bind_declaration(Declaration { name, ..declaration.clone() });
        let mut at = body + 1;
        while !is_scoped && self.kind_at(at) == TokenKind::Identifier {
            let name = SkippedName::plain(at, self.c.tokens[at].symbol);
            self.bind_declaration(Declaration {
                kind: DeclarationKind::Enumerator,
                name,
                ..declaration.clone()
            });
            at = self.end_of_item(at, false);
            at += usize::from(self.kind_at(at) == TokenKind::Comma);
        }
    }

    /// Returns an enumerator of the enum that starts at the current token.
    pub(super) fn enumerator(&mut self, name: SymbolId) -> Result<Entity> {
        let token = self.peek();
        let ty = Entity::Type(self.enum_specifier()?);
        let scope = self.scope_of(&ty, token)?;
        match self.look_up_in(scope, name, Wanted::Any)? {
            Some(enumerator) => Ok(enumerator),
            None => {
                self.fail(token.span(), format!("`{}` depends on itself", self.name_text(name)))
            }
        }
    }

    /// Parses `enum`, with a name or a definition.
    pub(super) fn enum_specifier(&mut self) -> Result<Type> {
        let key = (self.c.at, self.context.scope);
        let head = self.skip_enum();
        let Some(body) = head.body else {
            return self.splice_from(head.name.start, key.1, Self::simple_type);
        };
        match self.caches.defined_types.get(&key) {
            Some(&Progress::Done(ty)) => return Ok(ty),
            Some(Progress::Failed) => return Err(Reported),
            _ => {}
        }
        if head.is_packed {
            return self.refuse(
                self.c.tokens[key.0].span(),
                "packed enums",
                "name the type, as in `enum E : char`",
            );
        }
        let fixed = match head.underlying {
            Some(at) => Some(self.parse_at(at, key.1, Self::underlying_type)?),
            None => head.is_scoped.then_some(Arithmetic::Int),
        };
        let scope = self.new_scope(ScopeKind::Enum, Some(key.1));
        let underlying = fixed.unwrap_or(Arithmetic::Int);
        let EnumHead { name, is_scoped, .. } = head;
        let id = Enum {
            name: name.symbol,
            scope,
            is_scoped,
            underlying,
            promoted: underlying.promoted(),
        };
        let id = id.add_to(&mut self.entities);
        let ty = Type::from(TypeKind::Enum(id));
        // An enumerator's value may name an earlier one through the enum.
        self.caches.defined_types.insert(key, Progress::Done(ty));
        let values = self.parse_at(body, scope, |this| {
            this.enclosed(TokenKind::OpenBrace, |this| this.enumerators(fixed))
        });
        let progress = self.progress_after(&values.as_ref().map(|_| ty).map_err(|_| Reported));
        self.caches.defined_types.insert(key, progress);
        self.complete_enum(id, &values?, fixed.is_some(), name);
        Ok(ty)
    }

    fn underlying_type(&mut self) -> Result<Arithmetic> {
        let span = self.peek().span();
        match self.specifiers()?.ty {
            ty if ty.is_integer() => Ok(ty.arithmetic().expect("it is an integer")),
            ty => self.fail_with_type(span, "an enum's values cannot be of type {}", ty),
        }
    }

    /// Parses the enumerators. Until the enum is complete, each has the type of its
    /// initializer, or else that of the one before if the value fits.
    fn enumerators(&mut self, fixed: Option<Arithmetic>) -> Result<Vec<(SymbolId, i128)>> {
        let mut values = Vec::new();
        let mut value = 0;
        let mut least = Arithmetic::Int;
        while !self.is(TokenKind::CloseBrace) {
            let name = self.expect(TokenKind::Identifier)?;
            self.skip_attributes();
            if self.eat(TokenKind::Assign) {
                let ty;
                (value, ty) = self.typed_integer_constant()?;
                least = self.as_arithmetic(ty).map_or(Arithmetic::Int, Arithmetic::promoted);
            }
            let kept = Some(least).filter(|least| least.value_of(value.cast_unsigned()) == value);
            let Some(ty) = fixed.or(kept).or_else(|| first_holding(&[value], least)) else {
                return self.fail_at(name, "the value of {} does not fit in 64 bits");
            };
            self.bind(
                name.symbol,
                EVERYWHERE,
                Entity::Constant(value.cast_unsigned(), Type::number(ty)),
            );
            values.push((name.symbol, value));
            value = value.wrapping_add(1);
            if !self.eat(TokenKind::Comma) {
                break;
            }
        }
        Ok(values)
    }

    /// Chooses the underlying type, and gives the enumerators the enum's type.
    fn complete_enum(
        &mut self,
        id: EnumId,
        values: &[(SymbolId, i128)],
        is_fixed: bool,
        name: SkippedName,
    ) {
        let ty = Type::from(TypeKind::Enum(id));
        let own = &mut self.entities[id];
        if !is_fixed {
            let numbers = Vec::from_iter(values.iter().map(|&(_, value)| value));
            own.promoted = first_holding(&numbers, Arithmetic::Int).unwrap_or(Arithmetic::Int128);
            own.underlying = first_holding(&numbers, Arithmetic::Unsigned)
                .filter(|_| numbers.iter().all(|&value| value >= 0))
                .unwrap_or(own.promoted);
        }
        let Enum { scope, is_scoped, .. } = *own;
        let is_local = self.scope().kind == ScopeKind::Block;
        self.entities[scope].names.clear();
        for &(symbol, value) in values {
            let enumerator = Entity::Constant(value.cast_unsigned(), ty);
            if is_local && !is_scoped {
                self.bind(symbol, name.start, enumerator.clone());
            }
            self.within(scope, |this| this.bind(symbol, EVERYWHERE, enumerator));
        }
        if is_local {
            let binding = Binding {
                target: Target::Known(Entity::Type(ty)),
                position: name.start,
                is_tag: true,
            };
            self.add_binding(self.context.scope, name.symbol, binding);
        }
    }
}

/// Returns the first integer type from `least` on that holds all the values.
fn first_holding(values: &[i128], least: Arithmetic) -> Option<Arithmetic> {
    let scalars = [CScalar::Int, CScalar::Uint, CScalar::Long, CScalar::Ulong];
    let holds = |scalar: &CScalar| {
        values.iter().all(|value| (scalar.range().0..=scalar.range().1).contains(value))
    };
    scalars.into_iter().filter(holds).map(Arithmetic::of_scalar).find(|&ty| ty >= least)
}
