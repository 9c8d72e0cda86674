//! A matrix product. Each group makes one tile of it, from tiles of the factors that it loads
//! together.

use petrary::{Device, Range, block, device, group};

use crate::{Result, check};

const TILE: usize = 16;

/// Returns an entry of the matrix, or zero beyond its edges.
#[device]
fn entry(matrix: &[f32], width: usize, row: usize, column: usize) -> f32 {
    if column < width { matrix.get(row * width + column).copied().unwrap_or(0.0) } else { 0.0 }
}

pub fn run(device: &Device) -> Result<()> {
    let rows = 70usize;
    let inner = 90usize;
    let columns = 100usize;
    let matrix = |len: usize| Vec::from_iter((0..len).map(|k| (k * 31 % 17) as f32 / 3.0));
    let left = matrix(rows * inner);
    let right = matrix(inner * columns);

    let queue = device.queue()?;
    let a = device.buffer(&left)?;
    let b = device.buffer(&right)?;
    let mut product = device.zeros::<f32>(rows * columns)?;
    let block = block!(|column, row| {
        let mut tile_a = group::shared::<[[f32; TILE]; TILE]>();
        let mut tile_b = group::shared::<[[f32; TILE]; TILE]>();
        let [x, y, _] = group::local_id();
        let mut sum = 0.0;
        for start in (0..inner).step_by(TILE) {
            tile_a[y][x] = entry(&a, inner, row, start + x);
            tile_b[y][x] = entry(&b, columns, start + y, column);
            group::barrier();
            for k in 0..TILE {
                sum += tile_a[y][k] * tile_b[k][x];
            }
            group::barrier();
        }
        if row < rows && column < columns {
            product[row * columns + column] = sum;
        }
    });
    // The range has only whole groups, so that each group loads whole tiles.
    let range = Range::from([columns, rows].map(|size| size.next_multiple_of(TILE)))
        .in_groups_of([TILE, TILE]);
    queue.enqueue(range, block)?;

    let dot = |row: usize, column: usize| {
        (0..inner).map(|k| left[row * inner + k] * right[k * columns + column]).sum()
    };
    check(&queue.read(&product)?, (0..rows * columns).map(|at| dot(at / columns, at % columns)))
}
