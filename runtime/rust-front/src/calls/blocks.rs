//! Blocks as values. A block that another one captures is an index into the kernel's table of
//! blocks, and each call of it is inlined.

use std::any::TypeId;

use petrary_jit::ir::{Compare, Number, Type, Values};

use super::closure::{BodyEmitter, CallKind, emit_body};
use super::{CallArguments, params};
use crate::captures::CapturedValue;
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::TypeLayout;
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, to_merge_types, zeros};
use crate::values::typed::{TypeToken, TypedPlace, TypedValue};

/// The signature of a block, as a function pointer type. In device code, a captured block has this
/// type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the signature of a block",
    note = "a block takes up to eight parameters, by value"
)]
pub trait Signature: DeviceType + Copy {
    /// The parameters, as a tuple.
    type Params;
    /// The parameters, as nested pairs of [`TypeToken`]s.
    type Tokens: Default;
    type Output;
}

/// A function that takes the parameters in `Tokens`, and returns an `R`.
pub trait FnWith<Tokens, R> {}

macro_rules! signatures {
    ($(($($param:ident)*))*) => {$(
        impl<$($param,)* R> Signature for fn($($param),*) -> R {
            type Params = ($($param,)*);
            type Tokens = params!($($param),*);
            type Output = R;
        }

        #[diagnostic::do_not_recommend]
        impl<$($param,)* R> DeviceType for fn($($param),*) -> R {
            fn device_layout() -> TypeLayout {
                index_layout(typeid::of::<Self>())
            }
        }

        impl<$($param: 'static,)* R: 'static> CapturedValue for fn($($param),*) -> R {
            type Value<'a> = Self;

            fn value<'a>(place: TypedPlace<Self>, cx: &StagingContext)
            -> TypedValue<Self::Value<'a>> {
                place.get(cx)
            }
        }

        impl<$($param,)* R, Function: Fn($($param),*) -> R> FnWith<params!($($param),*), R>
            for Function {}
    )*};
}
signatures! {
    ()
    (A)
    (A B)
    (A B C)
    (A B C D)
    (A B C D E)
    (A B C D E F)
    (A B C D E F G)
    (A B C D E F G H)
}

impl<S: Signature> TypeToken<S> {
    pub fn params(self) -> S::Tokens {
        S::Tokens::default()
    }

    pub fn result(self) -> TypeToken<S::Output> {
        TypeToken::default()
    }
}

fn index_layout(signature: TypeId) -> TypeLayout {
    let number = TypeLayout::number::<u32>(Type::I32, Number::U32);
    TypeLayout { id: signature, has_host_layout: false, call: Some(CallKind::Block), ..number }
}

/// A block that the kernel has captured.
#[derive(Clone)]
pub(crate) struct CapturedBlock {
    /// The type of the parameters and the result that the block's closure has.
    pub signature: TypeId,
    pub captures: Vec<RawPlace>,
    pub body: BodyEmitter,
    /// Whether a call of the block is being emitted.
    pub is_running: bool,
}

/// Adds a block to the kernel's table, and returns the place of its value, of the type `signature`.
pub(crate) fn declare(cx: &StagingContext, signature: TypeId, block: CapturedBlock) -> RawPlace {
    if block.signature != signature {
        cx.report_error(
            "a captured block of the type `Block<'_>` must take one index; for other parameters, \
             give it a type such as `Block<'_, fn(usize, usize)>`",
        );
    }
    let mut blocks = cx.blocks.borrow_mut();
    let index = cx.ir().constant(Type::I32, blocks.len() as u64);
    blocks.push(block);
    let value = RawValue { layout: index_layout(signature), values: index.into_values() };
    RawPlace::temporary(cx, value).read_only()
}

/// Calls the block in a place.
pub(crate) fn call(
    cx: &StagingContext,
    callee: &RawPlace,
    arguments: CallArguments,
    result: &TypeLayout,
) -> Values {
    if cx.is_in_child.get() {
        cx.report_error("an enqueued closure cannot call a captured block");
        return zeros(cx, result);
    }
    let index = callee.load(cx).scalar();
    let known = cx.as_constant(index);
    // Blocks with one signature have one type, so a variable may hold any of them. The optimiser
    // removes the calls that cannot happen.
    let mut candidates = Vec::new();
    for (number, block) in cx.blocks.borrow().iter().enumerate() {
        let is_possible = known.is_none_or(|known| known == number as u64);
        if is_possible && block.signature == callee.layout.id && !block.is_running {
            candidates.push(number);
        }
    }
    if let [only] = candidates[..] {
        return inline(cx, only, arguments);
    }
    let exit = cx.ir().begin_block();
    for number in candidates {
        let is_chosen = cx.ir().compare_imm(Compare::Eq, index, number as u64);
        cx.if_then(is_chosen, || {
            let values = to_merge_types(cx, result, &inline(cx, number, arguments.clone()));
            cx.ir().break_to(exit, &values);
        });
    }
    let zeros = zeros(cx, result);
    cx.ir().end(&zeros)
}

fn inline(cx: &StagingContext, number: usize, arguments: CallArguments) -> Values {
    let block = cx.blocks.borrow()[number].clone();
    cx.blocks.borrow_mut()[number].is_running = true;
    let values = emit_body(cx, block.body, block.captures, arguments);
    cx.blocks.borrow_mut()[number].is_running = false;
    values
}

/// Returns whether a value of the type leads to a block. A function that takes such a value is
/// inlined, since the block's captures are values of the kernel's own function.
pub(crate) fn leads_to_block(layout: &TypeLayout) -> bool {
    let mut pending = vec![layout.clone()];
    let mut seen_targets = Vec::new();
    while let Some(layout) = pending.pop() {
        if matches!(layout.call, Some(CallKind::Block)) {
            return true;
        }
        pending.extend(layout.element().cloned());
        pending.extend(layout.fields().iter().map(|field| field.layout.clone()));
        if let Some((target, _)) = layout.referent()
            && !seen_targets.contains(&target.id)
        {
            seen_targets.push(target.id);
            pending.push(target);
        }
    }
    false
}
