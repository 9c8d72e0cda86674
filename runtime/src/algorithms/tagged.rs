//! A value together with an index or a count. Buffers hold no tuples, so the pair is an array of
//! words: the value's bytes come first, and the tag is the last word.

use crate::{Data, Plain, device, reinterpret};

#[device]
#[inline(always)]
pub(super) fn tagged<V: Plain + Data, W: Plain + Data, const N: usize>(
    value: V,
    tag: usize,
) -> [W; N] {
    let mut words: [W; N] = reinterpret(value);
    words[N - 1] = reinterpret(tag);
    words
}

#[device]
#[inline(always)]
pub(super) fn untagged<V: Plain + Data, W: Plain + Data, const N: usize>(
    words: [W; N],
) -> (V, usize) {
    (reinterpret(words), reinterpret(words[N - 1]))
}

/// Calls a function whose last generic parameters are the `W` and `N` of the shortest array that
/// holds a `$value` with a tag of up to `$most`.
macro_rules! with_words {
    ($value:ty, $most:expr, $function:ident::<$($generic:ty),*>($($argument:expr),*)) => {
        if const { size_of::<$value>() <= 8 } {
            if const { size_of::<$value>() <= 4 } && $most <= u32::MAX as usize {
                $function::<$($generic,)* u32, 2>($($argument),*)
            } else {
                $function::<$($generic,)* u64, 2>($($argument),*)
            }
        } else if const { size_of::<$value>() <= 24 } {
            $function::<$($generic,)* u64, 4>($($argument),*)
        } else if const { size_of::<$value>() <= 64 } {
            $function::<$($generic,)* u64, 9>($($argument),*)
        } else if const { size_of::<$value>() <= 256 } {
            $function::<$($generic,)* u64, 33>($($argument),*)
        } else {
            Err(super::invalid(format!(
                "a `{}` has {} bytes, and this algorithm takes values of up to 256",
                std::any::type_name::<$value>(),
                size_of::<$value>()
            )))
        }
    };
}
pub(super) use with_words;
