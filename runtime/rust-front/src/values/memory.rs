//! Loads and stores of whole values at an address.

use petrary_jit::ir::{Compare, Conversion, Op, Type, Value, Values};

use crate::context::StagingContext;
use crate::types::enums::Variant;
use crate::types::layout::{LayoutKind, LayoutLeaf, TypeLayout};

pub(super) fn load_leaves(
    cx: &StagingContext,
    pointer: Value,
    leaves: Vec<(u64, LayoutLeaf)>,
) -> Values {
    let load = |(offset, leaf): (u64, LayoutLeaf)| {
        let from = cx.ir().offset_imm(pointer, offset as i64);
        match leaf {
            LayoutLeaf::LargeArray { size, align } => {
                let copy = cx.temporary_slot(size, align);
                cx.ir().effect(Op::Copy { size, align }, &[copy, from]);
                copy
            }
            LayoutLeaf::Number(Type::Bool) => {
                let byte = cx.ir().load(from, Type::I8);
                cx.ir().compare_imm(Compare::Ne, byte, 0)
            }
            LayoutLeaf::Discriminant(ty, variants) => {
                let stored = cx.ir().load(from, ty);
                valid_discriminant(cx, stored, variants)
            }
            _ => cx.ir().load(from, leaf.ty()),
        }
    };
    leaves.into_iter().map(load).collect()
}

/// Replaces a number that is no variant's discriminant with the first variant's, as the host does
/// when it reads a buffer.
fn valid_discriminant(cx: &StagingContext, stored: Value, variants: &[Variant]) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(stored);
    let mut valid = ir.constant(ty, variants[0].discriminant as u64);
    if (0..).zip(variants).all(|(index, variant)| variant.discriminant == index) {
        let is_valid = ir.compare_imm(Compare::ULe, stored, variants.len() as u64 - 1);
        return ir.select(is_valid, stored, valid);
    }
    for variant in &variants[1..] {
        let is_this = ir.compare_imm(Compare::Eq, stored, variant.discriminant as u64);
        valid = ir.select(is_this, stored, valid);
    }
    valid
}

/// How a list of IR values holds the large arrays of its type.
#[derive(Clone, Copy)]
pub(super) enum LargeArrays {
    Whole,
    Split,
}

impl LargeArrays {
    fn leaves_of(self, layout: &TypeLayout) -> Vec<(u64, LayoutLeaf)> {
        match self {
            Self::Whole => layout.leaves(),
            Self::Split => layout.scalars(),
        }
    }
}

pub(super) fn store_value(
    cx: &StagingContext,
    pointer: Value,
    layout: &TypeLayout,
    arrays: LargeArrays,
    mut values: &[Value],
) {
    let is_copied_whole = matches!(arrays, LargeArrays::Whole) && layout.is_large_array();
    if is_copied_whole || !layout.contains(TypeLayout::has_overlapping_variants) {
        return store_leaves(cx, pointer, arrays.leaves_of(layout), values);
    }
    let discriminant = values.first().copied();
    let mut take = |part: &TypeLayout| {
        values.split_off(..arrays.leaves_of(part).len()).expect("each leaf has its value")
    };
    let store_part = |offset: u64, part: &TypeLayout, values: &[Value]| {
        let to = cx.ir().offset_imm(pointer, offset as i64);
        store_value(cx, to, part, arrays, values);
    };
    if let LayoutKind::Array(element, len) = &layout.kind {
        for index in 0..*len {
            store_part(index * element.size, element, take(element));
        }
    }
    for (position, field) in layout.fields().iter().enumerate() {
        let own = take(&field.layout);
        let store = || store_part(field.offset, &field.layout, own);
        match discriminant {
            // Variants share their bytes, so only the value's own may be written.
            Some(discriminant) if position > 0 && layout.has_overlapping_variants() => {
                let wanted = layout.discriminant(cx, position - 1);
                let is_active = cx.ir().compare(Compare::Eq, discriminant, wanted);
                cx.if_then(is_active, store);
            }
            _ => store(),
        }
    }
}

fn store_leaves(
    cx: &StagingContext,
    pointer: Value,
    leaves: Vec<(u64, LayoutLeaf)>,
    values: &[Value],
) {
    let mut ir = cx.ir();
    for ((offset, leaf), &value) in leaves.into_iter().zip(values) {
        let to = ir.offset_imm(pointer, offset as i64);
        let stored = match leaf {
            LayoutLeaf::LargeArray { size, align } => {
                ir.effect(Op::Copy { size, align }, &[to, value]);
                continue;
            }
            LayoutLeaf::Number(Type::Bool) => ir.resize(value, Type::I8, false),
            _ => ir.convert(Conversion::Space, value, leaf.ty()),
        };
        ir.store(to, stored);
    }
}
