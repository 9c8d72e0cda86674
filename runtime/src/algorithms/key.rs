//! The types that can be sorted, and the digits by which a radix sort orders them.

use std::ops::{BitAnd, BitOr, BitXor};

use crate::{Block, Buffer, Constant, Plain, Scalar, bf16, block, device, f16, reinterpret};

/// The number of different digits. A digit is one byte of a key.
pub(super) const RADIX: usize = 256;

/// A number that can be sorted: any integer, `f16`, `bf16`, `f32` or `f64`.
pub trait Key: Plain + Scalar + PartialOrd {
    /// The unsigned integer of the same size. Kernels move keys as such, to keep all their bits.
    #[doc(hidden)]
    type Bits: KeyBits;
    #[doc(hidden)]
    const ENCODING: Encoding;
    /// The number that no other is less than.
    #[doc(hidden)]
    const LEAST: Self;
    /// The number that no other is greater than.
    #[doc(hidden)]
    const GREATEST: Self;
}

/// How the bits of a key relate to its order.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Unsigned,
    TwosComplement,
    /// As in floats.
    SignAndMagnitude,
}

macro_rules! keys {
    ($encoding:ident, $least:ident, $greatest:ident: $($ty:ty = $bits:ty),*) => {$(
        impl Key for $ty {
            type Bits = $bits;
            const ENCODING: Encoding = Encoding::$encoding;
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
        }
    )*};
}
keys!(Unsigned, MIN, MAX: u8 = u8, u16 = u16, u32 = u32, u64 = u64, u128 = u128, usize = u64);
keys!(TwosComplement, MIN, MAX: i8 = u8, i16 = u16, i32 = u32, i64 = u64, i128 = u128, isize = u64);
keys!(SignAndMagnitude, NEG_INFINITY, INFINITY: f16 = u16, bf16 = u16, f32 = u32, f64 = u64);

/// An unsigned integer that holds a key.
#[device]
pub trait KeyBits:
    Plain + Scalar + PartialOrd + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// Returns the 32 bits that start at this one.
    fn word_at(self, shift: u32) -> u32;
    /// Sets the byte that starts at this bit, which is zero.
    fn with_byte(self, byte: u32, shift: u32) -> Self;
    fn has_top_bit(self) -> bool;
}

macro_rules! key_bits {
    ($($bits:ty: $signed:ty),*) => {$(
        #[device]
        impl KeyBits for $bits {
            #[inline(always)]
            fn word_at(self, shift: u32) -> u32 {
                (self >> shift) as u32
            }

            #[inline(always)]
            fn with_byte(self, byte: u32, shift: u32) -> Self {
                self | (byte as $bits) << shift
            }

            #[inline(always)]
            fn has_top_bit(self) -> bool {
                (self as $signed) < 0
            }
        }
    )*};
}
key_bits!(u8: i8, u16: i16, u32: i32, u64: i64, u128: i128);

/// An order of keys.
#[derive(Clone, Copy)]
pub(super) struct KeyOrder {
    pub encoding: Encoding,
    pub is_descending: bool,
}

impl KeyOrder {
    pub fn ascending<K: Key>() -> Self {
        Self { encoding: K::ENCODING, is_descending: false }
    }

    pub fn descending<K: Key>() -> Self {
        Self { encoding: K::ENCODING, is_descending: true }
    }

    /// Returns whether a key's digits depend on its sign.
    pub fn is_float(self) -> bool {
        self.encoding == Encoding::SignAndMagnitude
    }

    /// Returns the digit with this index, counting from the least significant.
    pub fn digit<B>(self, index: usize) -> Digit {
        let is_signed = self.encoding != Encoding::Unsigned;
        let sign = if is_signed && index == size_of::<B>() - 1 { 0x80 } else { 0 };
        let reversal = if self.is_descending { 0xff } else { 0 };
        let flip = sign ^ reversal;
        let negative_flip = if self.is_float() { 0xff ^ reversal } else { flip };
        Digit { shift: 8 * index as u32, flip, negative_flip }
    }

    /// Returns the digits of the longest key, of which a `B` has the first ones.
    pub fn digits<B>(self) -> [Digit; 16] {
        std::array::from_fn(|index| self.digit::<B>(index))
    }

    /// Returns a block that gives a key's rank: an unsigned integer that orders as the key does.
    pub fn ranking<B: KeyBits>(self) -> Block<'static, fn(B) -> B> {
        let flip = self.flip::<B>(false);
        let negative_flip = self.flip::<B>(true);
        let is_float = Constant::new(self.is_float());
        block!(|key| key ^ if is_float & key.has_top_bit() { negative_flip } else { flip })
    }

    /// Returns a block that gives the rank of the key at each index.
    pub fn rank<B: KeyBits>(self, keys: &Buffer<B>) -> Block<'_, fn(usize) -> B> {
        let rank_of = self.ranking::<B>();
        block!(|i| rank_of(keys[i]))
    }

    /// Returns the bits whose flipping makes a key order as an unsigned integer.
    fn flip<B: KeyBits>(self, has_top_bit: bool) -> B {
        let flip = |digit: Digit| if has_top_bit { digit.negative_flip } else { digit.flip } as u8;
        reinterpret(self.digits::<B>().map(flip))
    }

    /// Returns the key that comes last, in which every digit is the highest.
    pub fn last<B: KeyBits>(self) -> B {
        // Of floats, the last in descending order is negative.
        self.flip::<B>(self.is_descending) ^ reinterpret(u128::MAX)
    }
}

/// One byte of every key, with some bits flipped so that the bytes order as the keys do.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Digit {
    pub shift: u32,
    pub flip: u32,
    /// The bits that are flipped in a negative float.
    pub negative_flip: u32,
}

/// Returns a key's digit. `is_float` is a constant, so that integers skip the test of the sign.
#[device]
#[inline(always)]
pub(super) fn digit_of<B: KeyBits>(key: B, digit: Digit, is_float: bool) -> usize {
    let flip = if is_float & key.has_top_bit() { digit.negative_flip } else { digit.flip };
    ((key.word_at(digit.shift) ^ flip) % RADIX as u32) as usize
}
