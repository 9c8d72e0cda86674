//! Patterns. Every part of a place is safe to read whether or not the rest matches, so matching
//! needs no branches.

use petrary_jit::ir::{Binary, Compare, Type, Value, Values};

use super::context::Context;
use super::item::{IntoValues, Item, all, select};
use super::operators::{at_most, below, equal};
use super::shape::{Kind, Shape};
use super::spot::Spot;
use super::types::{IS_SOME, SOME};
use super::value::{Place, Ty, Val};

/// A pattern, which rustc has already checked against its type.
pub enum Pattern<'a> {
    Any,
    /// A name: its index, its explicit binding mode, and the subpattern after its `@`.
    Bind(usize, Option<Mode>, &'a Self),
    /// `&pattern`
    Target(&'a Self),
    Fields(&'a [(&'a str, Self)]),
    /// A tuple or array pattern: the parts before a `..`, the `..` itself, and the parts after it.
    Sequence(&'a [Self], Option<&'a Self>, &'a [Self]),
    Some(&'a Self),
    None,
    Equal(Bound),
    /// A range: its start, its end, and whether the end is included.
    Range(Option<Bound>, Option<Bound>, bool),
    Or(&'a [Self]),
}

/// A literal or constant in a pattern. The macros know no types, so they give a float in each
/// format.
pub enum Bound {
    Int(i128),
    Float(f32, f64),
    Constant(Item),
}

/// How a name is bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Move,
    Ref,
    RefMut,
}

/// The outcome of testing a pattern.
pub struct Matched {
    holds: Value,
    /// The value that is bound to each name, by the name's index.
    bound: Vec<Values>,
}

impl Matched {
    pub fn holds(&self) -> Val<bool> {
        Val::new(self.holds)
    }

    pub fn bound<T>(&self, name: usize, ty: Ty<T>) -> Val<T> {
        ty.of(self.bound[name].clone())
    }
}

impl<T: ?Sized> Place<T> {
    pub fn matches(&self, pattern: &Pattern<'_>, names: usize, cx: &Context) -> Matched {
        let mut bound = vec![Values::new(); names];
        Matched { holds: pattern.test(cx, self.spot.clone(), Mode::Move, &mut bound), bound }
    }
}

impl Pattern<'_> {
    /// Emits the test, stores the bindings in `bound`, and returns whether the pattern matches.
    /// `mode` is the default binding mode.
    fn test(&self, cx: &Context, spot: Spot, mode: Mode, bound: &mut [Values]) -> Value {
        let looks_through =
            !matches!(self, Self::Any | Self::Bind(..) | Self::Target(_) | Self::Or(_));
        if looks_through && let Some((target, is_mutable)) = spot.target(cx) {
            return self.test(
                cx,
                target,
                if is_mutable && mode != Mode::Ref { Mode::RefMut } else { Mode::Ref },
                bound,
            );
        }
        let field = |name: &str| spot.field(cx, name).expect("rustc found the field");
        match self {
            Self::Any => all(cx, []),
            Self::Bind(name, own, inner) => {
                bound[*name] = match own.unwrap_or(mode) {
                    Mode::Move => spot.load(cx).values,
                    by => spot.clone().borrow(cx, by == Mode::RefMut),
                };
                inner.test(cx, spot, mode, bound)
            }
            Self::Target(inner) => {
                inner.test(cx, spot.target(cx).expect("it is a reference").0, Mode::Move, bound)
            }
            Self::Fields(fields) => {
                all(cx, fields.iter().map(|(name, inner)| inner.test(cx, field(name), mode, bound)))
            }
            Self::Sequence(front, rest, back) if spot.shape.element().is_some() => {
                elements(cx, &spot, (front, *rest, back), mode, bound)
            }
            Self::Sequence(front, _, back) => {
                let fields = spot.shape.fields();
                let pairs =
                    front.iter().zip(fields).chain(back.iter().rev().zip(fields.iter().rev()));
                all(cx, pairs.map(|(inner, part)| inner.test(cx, field(part.name), mode, bound)))
            }
            Self::Some(inner) => {
                all(cx, [field(IS_SOME).load(cx).one(), inner.test(cx, field(SOME), mode, bound)])
            }
            Self::None => cx.not(field(IS_SOME).load(cx).one()),
            Self::Equal(other) => equal(cx, Spot::temporary(cx, other.item(cx, &spot.shape)), spot),
            Self::Range(low, high, includes_end) => {
                let value = spot.load(cx).one();
                let is_signed = spot.shape.is_signed();
                let [low, high] =
                    [low, high].map(|end| end.as_ref().map(|end| end.item(cx, &spot.shape).one()));
                let within = if *includes_end { at_most } else { below };
                let ends = [
                    low.map(|low| at_most(cx, is_signed, low, value)),
                    high.map(|high| within(cx, is_signed, value, high)),
                ];
                all(cx, ends.into_iter().flatten())
            }
            Self::Or(cases) => {
                let mut later = None;
                for case in cases.iter().rev() {
                    let mut own = vec![Values::new(); bound.len()];
                    let holds = case.test(cx, spot.clone(), mode, &mut own);
                    for (chosen, own) in
                        bound.iter_mut().zip(own).filter(|(_, own)| !own.is_empty())
                    {
                        *chosen =
                            if later.is_some() { select(cx, holds, &own, chosen) } else { own };
                    }
                    later =
                        Some(later.map_or(holds, |later| cx.ir().binary(Binary::Or, holds, later)));
                }
                all(cx, later)
            }
        }
    }
}

type Sequence<'a> = (&'a [Pattern<'a>], Option<&'a Pattern<'a>>, &'a [Pattern<'a>]);

fn elements(
    cx: &Context,
    spot: &Spot,
    (front, rest, back): Sequence<'_>,
    mode: Mode,
    bound: &mut [Values],
) -> Value {
    let len = spot.len(cx);
    let fixed = cx.size((front.len() + back.len()) as u64);
    let mut holds =
        vec![cx.ir().compare(if rest.is_some() { Compare::ULe } else { Compare::Eq }, fixed, len)];
    let from_end = |count: usize| match cx.known(len) {
        Some(len) => cx.size(len.wrapping_sub(count as u64)),
        None => cx.ir().binary_imm(Binary::Sub, len, count as u64),
    };
    let indices = (0..front.len() as u64)
        .map(|index| cx.size(index))
        .chain((1..=back.len()).rev().map(from_end));
    for (inner, index) in front.iter().chain(back).zip(indices) {
        holds.push(inner.test(cx, spot.element(cx, index, false), mode, bound));
    }
    match (rest, &spot.shape.kind) {
        (None | Some(Pattern::Any), _) => {}
        (Some(rest), Kind::Array(element, len)) => {
            let shape =
                Shape::array::<()>((**element).clone(), len - (front.len() + back.len()) as u64);
            holds.push(rest.test(
                cx,
                spot.elements_from(cx, front.len() as u64, &shape),
                mode,
                bound,
            ));
        }
        (Some(rest), _) => {
            let middle = spot.range(cx, cx.size(front.len() as u64), from_end(back.len())).0;
            holds.push(rest.test(cx, middle, mode, bound));
        }
    }
    all(cx, holds)
}

impl Bound {
    fn item(&self, cx: &Context, shape: &Shape) -> Item {
        let ty = if let Kind::Number(ty, _) = shape.kind { ty } else { Type::I64 };
        let bits = match *self {
            Self::Constant(ref item) => return item.clone(),
            Self::Int(int) => int as u64,
            Self::Float(single, _) if ty == Type::F32 => single.to_bits().into(),
            Self::Float(_, double) => double.to_bits(),
        };
        Item { shape: shape.clone(), values: cx.ir().constant(ty, bits).into_values() }
    }
}
