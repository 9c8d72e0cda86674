//! Where several methods have one name, device code calls the same one as the host. `tests/refused`
//! has the cases in which that method lacks `#[device]`.

#![allow(
    clippy::needless_borrow,
    clippy::wrong_self_convention,
    reason = "the forms of receivers are what is tested"
)]

use device_library::Halve;
use petrary::{Device, Queue, Result, Scalar, block, device};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_same, mix};

/// Generates a module for each receiver type of trait methods that are named like built-in ones.
macro_rules! traits_and_built_ins {
    ($($name:ident: $receiver:ty),*) => {$(
        mod $name {
            use super::*;

            #[device]
            trait Own: Sized {
                fn count_ones(self: $receiver) -> u32 {
                    100
                }
                fn is_some(self: $receiver) -> bool {
                    false
                }
                fn unwrap_or(self: $receiver, _: u64) -> u64 {
                    200
                }
                fn len(self: $receiver) -> usize {
                    300
                }
            }

            #[device]
            impl Own for u64 {}

            #[device]
            impl Own for Option<u64> {}

            #[device]
            impl Own for [u64; 2] {}

            #[device]
            fn all(mut a: u64, b: u64) -> u64 {
                let (mut hash, mut some, mut pair) = (0, Some(b), [a, b]);
                for ones in [a.count_ones(), (&mut a).count_ones()] {
                    mix(&mut hash, ones as u64);
                }
                for is_some in [(&some).is_some(), (&None::<u64>).is_some()] {
                    mix(&mut hash, is_some as u64);
                }
                for value in [some.unwrap_or(1), (&some).unwrap_or(2), (&mut some).unwrap_or(3)] {
                    mix(&mut hash, value);
                }
                for len in [pair.len(), (&mut pair).len(), pair[..].len()] {
                    mix(&mut hash, len as u64);
                }
                mix(&mut hash, ((&a).count_ones() + (&&b).count_ones()) as u64);
                hash
            }

            #[test_support::device_test]
            fn a_trait_and_a_built_in_method(device: &Device) {
                assert_same!(device, all);
            }
        }
    )*};
}
traits_and_built_ins!(by_value: Self, by_reference: &Self, by_mutable_reference: &mut Self);

/// Generates a module for each pair of receiver types: an inherent method's and a trait method's.
macro_rules! traits_and_inherent {
    ($($name:ident: $inherent:ty, $of_trait:ty;)*) => {$(
        mod $name {
            use super::*;

            #[device]
            #[derive(Clone, Copy)]
            struct Thing(u64);

            #[device]
            impl Thing {
                fn value(self: $inherent) -> u64 {
                    self.0
                }
            }

            #[device]
            trait Valued: Sized {
                fn value(self: $of_trait) -> u64 {
                    7
                }
            }

            #[device]
            impl Valued for Thing {}

            #[device]
            fn generic<T: Valued + Copy>(mut thing: T) -> u64 {
                (&mut thing).value()
            }

            #[device]
            fn all(a: u64, _: u64) -> u64 {
                let (mut hash, mut thing) = (0, Thing(a));
                for value in [
                    thing.value(),
                    (&mut thing).value(),
                    (&mut &mut thing).value(),
                    generic(thing),
                ] {
                    mix(&mut hash, value);
                }
                hash
            }

            #[test_support::device_test]
            fn a_trait_and_an_inherent_method(device: &Device) {
                assert_same!(device, all);
            }
        }
    )*};
}
traits_and_inherent! {
    value_value: Self, Self;
    value_reference: Self, &Self;
    value_mutable: Self, &mut Self;
    reference_value: &Self, Self;
    reference_reference: &Self, &Self;
    reference_mutable: &Self, &mut Self;
    mutable_value: &mut Self, Self;
    mutable_reference: &mut Self, &Self;
    mutable_mutable: &mut Self, &mut Self;
}

/// A trait without `#[device]`, whose methods come too late in the look-up to be called.
#[expect(dead_code, reason = "that is what is tested")]
trait OnHost {
    fn leading_zeros(&self) -> u32 {
        0
    }
}

impl OnHost for u64 {}

#[device]
trait Old {
    #[deprecated]
    fn old(&self) -> u64 {
        3
    }
}

#[device]
impl Old for u64 {}

#[device]
fn fresh<T: Scalar + Default>(_: T) -> T {
    T::default()
}

#[device]
#[allow(
    deprecated,
    suspicious_double_ref_op,
    clippy::clone_on_copy,
    reason = "these calls are what is tested"
)]
fn others(a: u64, b: u64) -> u64 {
    let copies = a.clone() ^ (&b).clone() >> 1 ^ *(&&a).clone() >> 2 ^ u64::clone(&b) >> 3;
    copies ^ a.leading_zeros() as u64 ^ a.old() ^ Old::old(&b) << 2 ^ fresh(a)
}

#[device_test]
fn methods_that_come_later_or_are_deprecated_do_no_harm(device: &Device) {
    assert_same!(device, others);
}

#[device]
struct Nest<const DEPTH: u64>;

#[device]
impl<const DEPTH: u64> Nest<DEPTH> {
    fn depth<const IS_OUTER: bool>(a: u64) -> u64 {
        if IS_OUTER { Nest::<7>::inner(a) + Shallow::depth(a) } else { DEPTH + a }
    }

    fn inner(a: u64) -> u64 {
        DEPTH ^ a
    }

    fn count_down(rest: u32, out: &mut [u32]) {
        out[0] += rest;
        if rest > 0 {
            petrary::enqueue(1, |_| Self::count_down(rest - 1, out));
        }
    }
}

#[device]
struct Shallow;

#[device]
impl Shallow {
    fn depth(a: u64) -> u64 {
        a / 2
    }
}

#[device]
fn depth(a: u64, b: u64) -> u64 {
    Nest::<1>::depth::<true>(a >> 8) ^ Nest::<2>::depth::<false>(b >> 8)
}

#[device_test]
fn a_function_calls_itself_and_others_of_its_name(device: &Device, queue: &Queue) -> Result<()> {
    assert_same!(device, depth);
    let mut out = device.zeros::<u32>(1)?;
    queue.enqueue(1, block!(|| Nest::<0>::count_down(3, &mut out)))?;
    assert_eq!(queue.read(&out)?, [6]);
    Ok(())
}

#[device]
#[derive(Clone, Copy)]
struct Wrapper(u64);

impl Wrapper {
    fn quarter(&self) -> Self {
        *self
    }
}

#[device]
impl Halve for Wrapper {
    const ONE: Self = Self(1);

    fn halve(self) -> Self {
        Self(self.0 / 2)
    }
}

#[device_test]
fn a_path_to_a_hiding_method_is_refused_where_rustc_reports_no_lints(
    _: &Device,
    queue: &Queue,
) -> Result<()> {
    let block = device_library::quarter_by_path_in_a_block!(Wrapper(8));
    assert_mentions(
        &error_message(queue.enqueue(1, block)),
        &["Wrapper::quarter", "lacks `#[device]`"],
    );
    Ok(())
}

#[device]
trait Narrow<T> {
    fn narrow(&self) -> T;
}

#[device]
impl Narrow<u8> for u64 {
    fn narrow(&self) -> u8 {
        *self as u8
    }
}

#[device]
impl Narrow<u16> for u64 {
    fn narrow(&self) -> u16 {
        *self as u16
    }
}

#[device]
trait Combine: Narrow<u8> {
    fn low(&self) -> u64 {
        self.narrow() as u64
    }

    fn choose<'a>(&self, even: &'a u64, odd: &'a u64) -> &'a u64 {
        if self.low() & 1 == 0 { even } else { odd }
    }

    fn add_all(&self, others: &[u64]) -> u64 {
        self.low() + others.len() as u64
    }

    fn shifted<const BY: u32>(&self) -> u64 {
        self.low() << BY
    }
}

#[device]
impl Combine for u64 {}

#[device]
fn signatures(a: u64, b: u64) -> u64 {
    let middle: u16 = (&&b).narrow();
    middle as u64
        ^ *a.choose(&a, &b)
        ^ b.add_all(&[a, b]) << 16
        ^ a.shifted::<24>()
        ^ Combine::low(&b) << 32
}

#[device_test]
fn a_traits_methods_are_called_as_they_were_declared(device: &Device) {
    assert_same!(device, signatures);
    const LOW: fn(&u64) -> u64 = u64::low;
    assert_eq!(LOW(&0x102), 2);
    assert_eq!([0x103u64].iter().map(Combine::low).sum::<u64>(), 3);
}

#[test]
fn the_host_can_use_a_device_trait_through_dyn() {
    let value: &dyn Narrow<u8> = &0x102u64;
    assert_eq!(value.narrow(), 2);
}

#[forbid(deprecated)]
mod deprecation_forbidden {
    use super::{Device, assert_same, device};

    #[device]
    fn larger(a: u64, b: u64) -> u64 {
        a.max(b)
    }

    #[test_support::device_test]
    fn device_code_compiles(device: &Device) {
        assert_same!(device, larger);
    }
}

#[deny(deprecated)]
mod deprecation_denied {
    use super::{Device, Old, assert_same, device};

    #[device]
    #[deprecated]
    fn half(a: u64) -> u64 {
        a / 2
    }

    #[device]
    fn with_old(a: u64, mut b: u64) -> u64 {
        #[allow(deprecated, reason = "this call is what is tested")]
        for _ in 0..2 {
            b ^= half(b) + a.old();
        }
        b
    }

    #[test_support::device_test]
    fn device_code_allows_it_for_one_statement(device: &Device) {
        assert_same!(device, with_old);
    }
}

#[device]
#[derive(Clone, Copy)]
struct Backwards([u32; 2]);

impl IntoIterator for Backwards {
    type Item = u32;
    type IntoIter = std::array::IntoIter<u32, 2>;

    fn into_iter(self) -> Self::IntoIter {
        [self.0[1], self.0[0]].into_iter()
    }
}

#[device_test]
fn the_hosts_into_iterator_is_refused(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<u32>(1)?;
    let block = block!(|i| for value in Backwards([1, 2]) {
        out[i] = value;
    });
    assert_mentions(&error_message(queue.enqueue(1, block)), &["`IntoIterator`", "resolution.rs"]);
    Ok(())
}
