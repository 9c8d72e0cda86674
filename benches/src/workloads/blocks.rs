//! The same kernels as Rust blocks. Rust fuses only in `mul_add`, so that stands where OpenCL C may contract.

use petrary::{Buffer, Event, Queue, Range, Result, atomic, block, group};

/// Takes the buffers as words, and `n`.
pub type Launch = fn(&Queue, Range, &[Buffer<u32>], usize) -> Result<Event>;

fn floats<const N: usize>(buffers: &[Buffer<u32>]) -> [Buffer<f32>; N] {
    std::array::from_fn(|index| buffers[index].cast().expect("a float is a word"))
}

pub fn smallest(queue: &Queue, range: Range, buffers: &[Buffer<u32>], n: usize) -> Result<Event> {
    let mut out = buffers[0].slice(..)?;
    queue.enqueue(range, block!(|i| out[i] = n as u32))
}

pub fn triad(queue: &Queue, range: Range, buffers: &[Buffer<u32>], _: usize) -> Result<Event> {
    let [a, b, mut out] = floats(buffers);
    queue.enqueue(range, block!(|i| out[i] = b[i].mul_add(3.0, a[i])))
}

pub fn reduction(queue: &Queue, range: Range, buffers: &[Buffer<u32>], _: usize) -> Result<Event> {
    let [a, b, mut out] = floats(buffers);
    let block = block!(|i| {
        let mut sums = group::shared::<[f32; 256]>();
        let [t, ..] = group::local_id();
        sums[t] = a[i] * b[i];
        let mut width = 128;
        while width > 0 {
            group::barrier();
            if t < width {
                sums[t] += sums[t + width];
            }
            width /= 2;
        }
        if t == 0 {
            out[i / 256] = sums[0];
        }
    });
    queue.enqueue(range, block)
}

pub fn histogram(queue: &Queue, range: Range, buffers: &[Buffer<u32>], n: usize) -> Result<Event> {
    let (a, mut out, stride) = (&buffers[0], buffers[1].slice(..)?, n / 16);
    let block = block!(|first| {
        let mut counts = group::shared::<[u32; 256]>();
        let [t, ..] = group::local_id();
        for i in (first..n).step_by(stride) {
            atomic::fetch_add(&mut counts[(a[i] >> 24) as usize], 1);
        }
        group::barrier();
        atomic::fetch_add(&mut out[t], counts[t]);
    });
    queue.enqueue(range, block)
}

pub fn stencil(queue: &Queue, range: Range, buffers: &[Buffer<u32>], n: usize) -> Result<Event> {
    let [a, b, mut out] = floats(buffers);
    let block = block!(|x, y| {
        let i = y * n + x;
        let mut value = a[i];
        if x > 0 && y > 0 && x < n - 1 && y < n - 1 {
            value = (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]).mul_add(0.25, b[i]);
        }
        out[i] = value;
    });
    queue.enqueue(range, block)
}

pub fn convolution(queue: &Queue, range: Range, buffers: &[Buffer<u32>], n: usize) -> Result<Event> {
    let [a, weights, mut out] = floats(buffers);
    let block = block!(|x, y| {
        let mut sum = 0.0;
        for dy in 0..7 {
            for dx in 0..7 {
                sum = weights[dy * 7 + dx].mul_add(a[(y + dy) * (n + 6) + x + dx], sum);
            }
        }
        out[y * n + x] = sum;
    });
    queue.enqueue(range, block)
}

pub fn matrix(queue: &Queue, range: Range, buffers: &[Buffer<u32>], n: usize) -> Result<Event> {
    let [a, b, mut out] = floats(buffers);
    let block = block!(|x, y| {
        let mut left = group::shared::<[[f32; 16]; 16]>();
        let mut right = group::shared::<[[f32; 16]; 16]>();
        let [tx, ty, _] = group::local_id();
        let mut sum = 0.0;
        for start in (0..n).step_by(16) {
            left[ty][tx] = a[y * n + start + tx];
            right[ty][tx] = b[(start + ty) * n + x];
            group::barrier();
            for k in 0..16 {
                sum = left[ty][k].mul_add(right[k][tx], sum);
            }
            group::barrier();
        }
        out[y * n + x] = sum;
    });
    queue.enqueue(range, block)
}

pub fn sparse(queue: &Queue, range: Range, buffers: &[Buffer<u32>], _: usize) -> Result<Event> {
    let (starts, columns, [values, x, mut out]) = (&buffers[0], &buffers[1], floats(&buffers[2..]));
    let block = block!(|row| {
        let mut sum = 0.0;
        for k in starts[row] as usize..starts[row + 1] as usize {
            sum = values[k].mul_add(x[columns[k] as usize], sum);
        }
        out[row] = sum;
    });
    queue.enqueue(range, block)
}

pub fn mandelbrot(queue: &Queue, range: Range, buffers: &[Buffer<u32>], n: usize) -> Result<Event> {
    let ([xs, ys], mut out) = (floats(buffers), buffers[2].slice(..)?);
    let block = block!(|column, row| {
        let (cx, cy, mut x, mut y, mut steps) = (xs[column], ys[row], 0.0f32, 0.0f32, 0);
        while steps < 256 && x.mul_add(x, y * y) <= 4.0 {
            (x, y) = (x.mul_add(x, -(y * y)) + cx, (2.0 * x).mul_add(y, cy));
            steps += 1;
        }
        out[row * n + column] = steps;
    });
    queue.enqueue(range, block)
}

pub fn hash(queue: &Queue, range: Range, buffers: &[Buffer<u32>], n: usize) -> Result<Event> {
    let (a, mut out) = (&buffers[0], buffers[1].slice(..)?);
    let block = block!(|i| {
        let mut state = a[i];
        for k in 0..n as u32 {
            state = (state ^ state >> 15).wrapping_mul(0x2c1b_3c6d).rotate_left(13).wrapping_add(k);
        }
        out[i] = state;
    });
    queue.enqueue(range, block)
}
