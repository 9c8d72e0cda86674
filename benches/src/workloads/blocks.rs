//! The workloads as Rust blocks. Rust never contracts a product and a sum, so they call `mul_add`
//! where OpenCL C may contract.

use petrary::{Block, Buffer, Result, atomic, block, group};

/// Enqueues a block, or adds it to a sequence.
pub type Submit<'a> = &'a mut dyn FnMut(Block<'_>) -> Result<()>;

/// Builds a workload's block and submits it. The other arguments are the buffers, as words, and
/// `n`.
pub type SubmitBlock = fn(Submit<'_>, &[Buffer<u32>], usize) -> Result<()>;

fn floats<const N: usize>(buffers: &[Buffer<u32>]) -> [Buffer<f32>; N] {
    std::array::from_fn(|index| buffers[index].cast().expect("a float is a word"))
}

pub fn smallest(submit: Submit<'_>, buffers: &[Buffer<u32>], n: usize) -> Result<()> {
    let mut out = buffers[0].slice(..)?;
    submit(block!(|i| out[i] = n as u32))
}

pub fn triad(submit: Submit<'_>, buffers: &[Buffer<u32>], _: usize) -> Result<()> {
    let [a, b, mut out] = floats(buffers);
    submit(block!(|i| out[i] = b[i].mul_add(3.0, a[i])))
}

pub fn reduction(submit: Submit<'_>, buffers: &[Buffer<u32>], _: usize) -> Result<()> {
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
    submit(block)
}

pub fn histogram(submit: Submit<'_>, buffers: &[Buffer<u32>], n: usize) -> Result<()> {
    let a = &buffers[0];
    let mut out = buffers[1].slice(..)?;
    let stride = n / 16;
    let block = block!(|first| {
        let mut counts = group::shared::<[u32; 256]>();
        let [t, ..] = group::local_id();
        for i in (first..n).step_by(stride) {
            atomic::fetch_add(&mut counts[(a[i] >> 24) as usize], 1);
        }
        group::barrier();
        atomic::fetch_add(&mut out[t], counts[t]);
    });
    submit(block)
}

pub fn stencil(submit: Submit<'_>, buffers: &[Buffer<u32>], n: usize) -> Result<()> {
    let [a, b, mut out] = floats(buffers);
    let block = block!(|x, y| {
        let i = y * n + x;
        let mut value = a[i];
        if x > 0 && y > 0 && x < n - 1 && y < n - 1 {
            value = (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]).mul_add(0.25, b[i]);
        }
        out[i] = value;
    });
    submit(block)
}

pub fn convolution(submit: Submit<'_>, buffers: &[Buffer<u32>], n: usize) -> Result<()> {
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
    submit(block)
}

pub fn matrix(submit: Submit<'_>, buffers: &[Buffer<u32>], n: usize) -> Result<()> {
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
    submit(block)
}

pub fn sparse(submit: Submit<'_>, buffers: &[Buffer<u32>], _: usize) -> Result<()> {
    let starts = &buffers[0];
    let columns = &buffers[1];
    let [values, x, mut out] = floats(&buffers[2..]);
    let block = block!(|row| {
        let mut sum = 0.0;
        for k in starts[row] as usize..starts[row + 1] as usize {
            sum = values[k].mul_add(x[columns[k] as usize], sum);
        }
        out[row] = sum;
    });
    submit(block)
}

pub fn mandelbrot(submit: Submit<'_>, buffers: &[Buffer<u32>], n: usize) -> Result<()> {
    let [xs, ys] = floats(buffers);
    let mut out = buffers[2].slice(..)?;
    let block = block!(|column, row| {
        let (cx, cy, mut x, mut y, mut steps) = (xs[column], ys[row], 0.0f32, 0.0f32, 0);
        while steps < 256 && x.mul_add(x, y * y) <= 4.0 {
            (x, y) = (x.mul_add(x, -(y * y)) + cx, (2.0 * x).mul_add(y, cy));
            steps += 1;
        }
        out[row * n + column] = steps;
    });
    submit(block)
}

pub fn hash(submit: Submit<'_>, buffers: &[Buffer<u32>], n: usize) -> Result<()> {
    let a = &buffers[0];
    let mut out = buffers[1].slice(..)?;
    let block = block!(|i| {
        let mut state = a[i];
        for k in 0..n as u32 {
            state = (state ^ state >> 15).wrapping_mul(0x2c1b_3c6d).rotate_left(13).wrapping_add(k);
        }
        out[i] = state;
    });
    submit(block)
}
