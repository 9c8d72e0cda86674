//! The algorithms' problems, each with Petrary's solution, rayon's and a plain loop's.

use std::cell::RefCell;
use std::hint::black_box;
use std::ops::Add;
use std::rc::Rc;

use bytemuck::Pod;
use petrary::algorithms::{self, Key};
use petrary::{Addable, Buffer, Data, Plain, Queue, block};
use rayon::prelude::*;

use super::host;
use super::inputs::{self, checksum, generate};
use crate::{Result, seconds};

/// Solves a problem once. Returns the seconds that it took and, if asked, the result's checksum.
pub type Solver<'a> = Box<dyn FnMut(bool) -> Result<(f64, u64)> + 'a>;
/// Petrary, rayon, and a plain loop.
type Solvers<'a> = Result<[Solver<'a>; 3]>;
type Problem = (&'static str, fn(&Queue, usize) -> Solvers<'_>);

/// The names are those in `kernels/cub.cu`.
pub const PROBLEMS: [Problem; 13] = [
    ("sort u32", |queue, len| sort(queue, generate(len, inputs::word), u32::cmp)),
    ("sort f32", |queue, len| sort(queue, generate(len, inputs::float), f32::total_cmp)),
    ("sort u64", |queue, len| sort(queue, generate(len, inputs::long), u64::cmp)),
    ("sort_by_key u32", sort_by_key),
    ("sum u32", |queue, len| sum(queue, generate(len, inputs::word), u32::wrapping_add)),
    ("sum f32", |queue, len| sum(queue, generate(len, inputs::small_float), f32::add)),
    ("reduce u32", reduce),
    ("min u32", min),
    ("prefix_sum u32", |queue, len| scan(queue, generate(len, inputs::word), u32::wrapping_add)),
    ("prefix_sum f32", |queue, len| scan(queue, generate(len, inputs::small_float), f32::add)),
    ("filter u32", filter),
    ("reduce_by_key u32", reduce_by_key),
    ("histogram u8", histogram),
];

/// Returns a solver that restores its input with `reset`, and then times `solve`.
fn solver<'a, I, R>(
    mut reset: impl FnMut() -> Result<I> + 'a,
    mut solve: impl FnMut(I) -> Result<R> + 'a,
    check: impl Fn(R) -> Result<u64> + 'a,
) -> Solver<'a> {
    Box::new(move |is_checked| {
        let input = reset()?;
        let (time, result) = seconds(|| solve(input).map(black_box))?;
        Ok((time, if is_checked { check(result)? } else { 0 }))
    })
}

/// Returns Petrary's solver, which gets a fresh copy of the input and is timed until it is done.
fn on_device<'a, T: Plain + Data, R>(
    queue: &'a Queue,
    input: &[T],
    mut solve: impl FnMut(Buffer<T>) -> petrary::Result<R> + 'a,
    check: impl Fn(R) -> Result<u64> + 'a,
) -> Result<Solver<'a>> {
    let original = queue.device().buffer(input)?;
    let mut copy = queue.device().scratch(input.len())?;
    let reset = move || {
        // As on the host, the copy leaves its end in the cache, which `Queue::copy` may bypass.
        queue.enqueue(copy.len(), block!(|i| copy[i] = original[i]))?.wait()?;
        Ok(copy.slice(..)?)
    };
    let solve = move |input| {
        let result = solve(input)?;
        queue.finish()?;
        Ok(result)
    };
    Ok(solver(reset, solve, check))
}

/// Returns a solver on the host, which gets a fresh copy of the input, and may change it.
fn on_host<'a, T: Pod + Send + Sync, R: 'a>(
    input: &Rc<Vec<T>>,
    mut solve: impl FnMut(&mut [T]) -> R + 'a,
    check: impl Fn(&[T], R) -> u64 + 'a,
) -> Solver<'a> {
    let original = input.clone();
    let copy = Rc::new(RefCell::new(input.to_vec()));
    let reset = move || {
        let chunks = original.par_chunks(1 << 16);
        let fill = |(to, from): (&mut [T], &[T])| to.copy_from_slice(from);
        copy.borrow_mut().par_chunks_mut(1 << 16).zip(chunks).for_each(fill);
        Ok(copy.clone())
    };
    let solve = move |copy: Rc<RefCell<Vec<T>>>| {
        let result = solve(&mut copy.borrow_mut());
        Ok((copy, result))
    };
    solver(reset, solve, move |(copy, result)| Ok(check(&copy.borrow(), result)))
}

fn read<T: Plain + Pod>(queue: &Queue, buffer: &Buffer<T>) -> Result<u64> {
    Ok(checksum(&queue.read(buffer)?))
}

fn sort<T: Key + Pod>(
    queue: &Queue,
    keys: Vec<T>,
    order: impl Fn(&T, &T) -> std::cmp::Ordering + Copy + Sync + 'static,
) -> Solvers<'_> {
    let keys = &Rc::new(keys);
    let own = move |mut keys| algorithms::sort(queue, &mut keys).map(|()| keys);
    Ok([
        on_device(queue, keys, own, |keys| read(queue, &keys))?,
        on_host(keys, move |keys| keys.par_sort_unstable_by(order), |keys, ()| checksum(keys)),
        on_host(keys, move |keys| keys.sort_unstable_by(order), |keys, ()| checksum(keys)),
    ])
}

fn sort_by_key(queue: &Queue, len: usize) -> Solvers<'_> {
    let pairs = &Rc::new(generate(len, |i| [inputs::word(i), i as u32]));
    let columns = [generate(len, inputs::word), generate(len, |i| i as u32)].concat();
    let own = move |columns: Buffer<u32>| {
        let mut keys = columns.slice(..len)?;
        let mut values = columns.slice(len..)?;
        algorithms::sort_by_key(queue, &mut keys, &mut values)?;
        Ok((keys, values))
    };
    let check_own = |(keys, values)| Ok(read(queue, &keys)?.wrapping_add(read(queue, &values)?));
    let check = |pairs: &[[u32; 2]], ()| {
        let column = |k: usize| checksum(&Vec::from_par_iter(pairs.par_iter().map(|pair| pair[k])));
        column(0).wrapping_add(column(1))
    };
    Ok([
        on_device(queue, &columns, own, check_own)?,
        on_host(pairs, |pairs| pairs.par_sort_by_key(|pair| pair[0]), check),
        on_host(pairs, |pairs| pairs.sort_by_key(|pair| pair[0]), check),
    ])
}

fn sum<T: Plain + Pod + Default + Addable>(
    queue: &Queue,
    x: Vec<T>,
    add: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
) -> Solvers<'_> {
    let x = &Rc::new(x);
    let own = move |x: Buffer<T>| algorithms::sum(queue, x.len(), block!(|i| x[i]));
    let check = |_: &[T], sum| checksum(&[sum]);
    Ok([
        on_device(queue, x, own, |sum| read(queue, &sum))?,
        on_host(x, move |x| host::parallel_fold(x, T::default(), add), check),
        on_host(x, move |x| host::fold(x, T::default(), add), check),
    ])
}

fn reduce(queue: &Queue, len: usize) -> Solvers<'_> {
    let x = &Rc::new(generate(len, inputs::word));
    let own = move |x: Buffer<u32>| {
        algorithms::reduce(queue, len, 0u32, block!(|i| x[i]), block!(|a, b| a ^ b))
    };
    let check = |_: &[u32], total| checksum(&[total]);
    Ok([
        on_device(queue, x, own, |total| read(queue, &total))?,
        on_host(x, |x| host::parallel_fold(x, 0, |a, b| a ^ b), check),
        on_host(x, |x| host::fold(x, 0, |a, b| a ^ b), check),
    ])
}

fn min(queue: &Queue, len: usize) -> Solvers<'_> {
    let x = &Rc::new(generate(len, inputs::word));
    let own = move |x: Buffer<u32>| algorithms::min(queue, len, block!(|i| x[i]));
    let check_own = |least: algorithms::Extreme<u32>| {
        Ok(read(queue, &least.value)? + read(queue, &least.index)?)
    };
    let check = |_: &[u32], (value, index): (u32, usize)| checksum(&[value]) + checksum(&[index]);
    Ok([
        on_device(queue, x, own, check_own)?,
        on_host(x, |x| host::parallel_min(x), check),
        on_host(x, |x| host::min(x), check),
    ])
}

fn scan<T: Plain + Pod + Default + Addable>(
    queue: &Queue,
    x: Vec<T>,
    add: impl Fn(T, T) -> T + Copy + Sync + 'static,
) -> Solvers<'_> {
    let x = &Rc::new(x);
    let own = move |mut x| algorithms::prefix_sum(queue, &mut x).map(|()| x);
    Ok([
        on_device(queue, x, own, |x| read(queue, &x))?,
        on_host(x, move |x| host::parallel_prefix_sum(x, add), |x, ()| checksum(x)),
        on_host(x, move |x| host::prefix_sum(x, T::default(), add), |x, ()| checksum(x)),
    ])
}

fn filter(queue: &Queue, len: usize) -> Solvers<'_> {
    const LIMIT: u32 = 1 << 31;
    let x = &Rc::new(generate(len, inputs::word));
    let own = move |x: Buffer<u32>| algorithms::filter(queue, &x, block!(|i| x[i] < LIMIT));
    // The host's output is allocated once, as Petrary's comes from its pool.
    let into_kept = |solve: fn(&[u32], &mut [u32]) -> usize| {
        let kept = Rc::new(RefCell::new(vec![0; len]));
        let output = kept.clone();
        let check = move |_: &[u32], count| checksum(&kept.borrow()[..count]);
        on_host(x, move |x| solve(x, &mut output.borrow_mut()), check)
    };
    Ok([
        on_device(queue, x, own, |kept| read(queue, &kept))?,
        into_kept(|x, kept| host::parallel_filter(x, kept, |value| value < LIMIT)),
        into_kept(|x, kept| host::filter(x, kept, |value| value < LIMIT)),
    ])
}

fn reduce_by_key(queue: &Queue, len: usize) -> Solvers<'_> {
    let columns = &Rc::new([generate(len, inputs::run_key), generate(len, inputs::word)].concat());
    let own = move |columns: Buffer<u32>| {
        let keys = columns.slice(..len)?;
        let values = columns.slice(len..)?;
        algorithms::reduce_by_key(queue, &keys, 0u32, block!(|i| values[i]), block!(|a, b| a + b))
    };
    let check_own = |(keys, sums)| Ok(read(queue, &keys)?.wrapping_add(read(queue, &sums)?));
    let check =
        |_: &[u32], (keys, sums): (Vec<_>, Vec<_>)| checksum(&keys).wrapping_add(checksum(&sums));
    Ok([
        on_device(queue, columns, own, check_own)?,
        on_host(columns, move |both| host::parallel_sum_by_key(&both[..len], &both[len..]), check),
        on_host(columns, move |both| host::sum_by_key(&both[..len], &both[len..]), check),
    ])
}

fn histogram(queue: &Queue, len: usize) -> Solvers<'_> {
    let words = generate(len.div_ceil(4), inputs::word);
    let bytes = &Rc::new(bytemuck::cast_slice::<_, u8>(&words)[..len].to_vec());
    let own = move |bytes: Buffer<u8>| {
        algorithms::histogram(queue, len, 256, block!(|i| bytes[i] as usize))
    };
    let check = |_: &[u8], counts: [usize; 256]| checksum(&counts);
    Ok([
        on_device(queue, bytes, own, |counts| read(queue, &counts))?,
        on_host(bytes, |bytes| host::parallel_histogram(bytes), check),
        on_host(bytes, |bytes| host::histogram(bytes), check),
    ])
}
