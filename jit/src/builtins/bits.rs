//! The functions of `cl_khr_extended_bit_ops` and `cl_khr_integer_dot_product`.

use smallvec::smallvec;

use super::Implementation::{Inline, Whole};
use super::TypePattern::{ScalarOf, Signed, T, Unsigned, Vector4Of};
use super::integer::add_sat;
use super::{Builtin, BuiltinCall, CScalar, Num, Nums, TypePattern, TypeSet, row, write_in_place};
use crate::ir::{Binary, Builder, Unary, Value};

const INTEGERS: TypeSet = TypeSet::INTEGERS;
const NONE: TypeSet = TypeSet::NONE;
const INT: TypePattern = ScalarOf(CScalar::Int);
const UINT: TypePattern = ScalarOf(CScalar::Uint);
const CHAR4: TypePattern = Vector4Of(CScalar::Char);
const UCHAR4: TypePattern = Vector4Of(CScalar::Uchar);

#[rustfmt::skip]
pub(super) const BUILTINS: &[Builtin] = &[
    row("bitfield_insert", INTEGERS, &[T, T, UINT, UINT], T,
        Inline(|a| insert(a[0], a[1], a[2], a[3]))),
    row("bitfield_extract_signed", INTEGERS, &[T, UINT, UINT], Signed,
        Inline(|a| extract(a[0].reinterpret(a[0].ty.signed()), a[1], a[2]))),
    row("bitfield_extract_unsigned", INTEGERS, &[T, UINT, UINT], Unsigned,
        Inline(|a| extract(a[0].bits(), a[1], a[2]))),
    row("bit_reverse", INTEGERS, &[T], T, Inline(|a| a[0].unary(Unary::ReverseBits))),

    row("dot", NONE, &[UCHAR4, UCHAR4], UINT, Whole(dot_of_vectors)),
    row("dot", NONE, &[CHAR4, CHAR4], INT, Whole(dot_of_vectors)),
    row("dot", NONE, &[UCHAR4, CHAR4], INT, Whole(dot_of_vectors)),
    row("dot", NONE, &[CHAR4, UCHAR4], INT, Whole(dot_of_vectors)),
    row("dot_acc_sat", NONE, &[UCHAR4, UCHAR4, UINT], UINT, Whole(dot_of_vectors)),
    row("dot_acc_sat", NONE, &[CHAR4, CHAR4, INT], INT, Whole(dot_of_vectors)),
    row("dot_acc_sat", NONE, &[UCHAR4, CHAR4, INT], INT, Whole(dot_of_vectors)),
    row("dot_acc_sat", NONE, &[CHAR4, UCHAR4, INT], INT, Whole(dot_of_vectors)),
    row("dot_4x8packed_uu_uint", NONE, &[UINT, UINT], UINT, Inline(|a| dot(a, [false, false]))),
    row("dot_4x8packed_ss_int", NONE, &[UINT, UINT], INT, Inline(|a| dot(a, [true, true]))),
    row("dot_4x8packed_us_int", NONE, &[UINT, UINT], INT, Inline(|a| dot(a, [false, true]))),
    row("dot_4x8packed_su_int", NONE, &[UINT, UINT], INT, Inline(|a| dot(a, [true, false]))),
    row("dot_acc_sat_4x8packed_uu_uint", NONE, &[UINT, UINT, UINT], UINT,
        Inline(|a| dot(a, [false, false]))),
    row("dot_acc_sat_4x8packed_ss_int", NONE, &[UINT, UINT, INT], INT,
        Inline(|a| dot(a, [true, true]))),
    row("dot_acc_sat_4x8packed_us_int", NONE, &[UINT, UINT, INT], INT,
        Inline(|a| dot(a, [false, true]))),
    row("dot_acc_sat_4x8packed_su_int", NONE, &[UINT, UINT, INT], INT,
        Inline(|a| dot(a, [true, false]))),
];

fn insert<'a>(base: Num<'a>, field: Num<'a>, offset: Num<'a>, count: Num<'a>) -> Num<'a> {
    let base = base.bits();
    let offset = offset.cast(base.ty);
    let mask = extract(base.like(-1), count.like(0), count) << offset;
    (base & !mask) | ((field.bits() << offset) & mask)
}

/// Extracts a field, and extends it as the signedness of `base` says.
fn extract<'a>(base: Num<'a>, offset: Num<'a>, count: Num<'a>) -> Num<'a> {
    // Shifts take their count modulo the width, so an empty field would be a whole one.
    let spare = base.like(base.ty.bits()) - count.cast(base.ty);
    ((base << (spare - offset.cast(base.ty))) >> spare).replace_if(count.eq(0), 0)
}

/// Computes the dot product of the bytes of two words, each with the given signedness. A third
/// argument is added with saturation.
fn dot<'a>(args: &[Num<'a>], are_signed: [bool; 2]) -> Num<'a> {
    let product = match are_signed {
        [false, false] => args[0].binary(Binary::UDot, args[1]),
        [true, true] => args[0].binary(Binary::SDot, args[1]),
        [false, true] => args[0].binary(Binary::USDot, args[1]),
        [true, false] => args[1].binary(Binary::USDot, args[0]),
    };
    args.get(2).map_or(product, |&sum| add_sat(sum, product.reinterpret(sum.ty)))
}

fn dot_of_vectors<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let pack = |lanes: &Nums<'a>| {
        let widened = |index: usize| lanes[index].bits().cast(CScalar::Uint);
        (1..lanes.len()).fold(widened(0), |word, index| word | widened(index) << (8 * index as u32))
    };
    let mut args: Nums<'a> = call.args[..2].iter().map(pack).collect();
    args.extend(call.args.get(2).map(|sum| sum[0]));
    smallvec![dot(&args, [0, 1].map(|index| call.arg(index).ty.is_signed()))]
}

/// Reverses the order of groups of `group_bits` bits, by swapping ever larger neighbours.
pub(super) fn reverse(mut value: Num<'_>, group_bits: u32) -> Num<'_> {
    let mut width = group_bits;
    while width < value.ty.bits() {
        let lower_of_each_pair = (u64::MAX / ((1 << width) + 1)) & value.ty.ty().mask();
        value = ((value & lower_of_each_pair) << width) | ((value >> width) & lower_of_each_pair);
        width *= 2;
    }
    value
}

/// Writes `reverse_bits` for devices that lack the instruction.
pub fn write_reversed_bits(builder: &mut Builder, operand: Value) -> Value {
    write_in_place(builder, &[operand], |a| reverse(a[0].bits(), 1))
}
