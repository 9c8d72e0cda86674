//! A query over the columns of a table:
//!
//! ```sql
//! SELECT shop, count(*), sum(quantity * price), max(price) FROM sales
//! WHERE day >= 200 GROUP BY shop ORDER BY shop
//! ```
//!
//! Only the rows' indices and one column are sorted. The others are read where they lie.

use std::collections::BTreeMap;

use petrary::algorithms::{self, Random};
use petrary::{Buffer, Device, Plain, Queue, block, device};

use crate::{Result, check};

const ROWS: usize = 20_000;
const FIRST_DAY: u16 = 200;

struct Sales {
    shop: Buffer<u16>,
    day: Buffer<u16>,
    quantity: Buffer<u32>,
    /// In cents.
    price: Buffer<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Plain)]
#[repr(C)]
struct Summary {
    revenue: u64,
    sales: u32,
    highest_price: u32,
}

#[device]
impl Summary {
    fn of_sale(quantity: u32, price: u32) -> Self {
        Self { revenue: quantity as u64 * price as u64, sales: 1, highest_price: price }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            revenue: self.revenue + other.revenue,
            sales: self.sales + other.sales,
            highest_price: self.highest_price.max(other.highest_price),
        }
    }
}

fn query(queue: &Queue, sales: &Sales) -> petrary::Result<(Buffer<u16>, Buffer<Summary>)> {
    let is_recent = block!(|row| sales.day[row] >= FIRST_DAY);
    let mut rows = algorithms::filter_indices(queue, sales.day.len(), is_recent)?;

    let mut shops = queue.device().scratch::<u16>(rows.len())?;
    queue.enqueue(rows.len(), block!(|i| shops[i] = sales.shop[rows[i]]))?;
    algorithms::sort_by_key(queue, &mut shops, &mut rows)?;

    algorithms::reduce_by_key(
        queue,
        &shops,
        Summary::default(),
        block!(|i| Summary::of_sale(sales.quantity[rows[i]], sales.price[rows[i]])),
        block!(|a, b| a.merge(b)),
    )
}

pub fn run(device: &Device) -> Result<()> {
    let mut random = Random::new(1, 0);
    let shop = Vec::from_iter((0..ROWS).map(|_| random.below(300) as u16));
    let day = Vec::from_iter((0..ROWS).map(|_| random.below(365) as u16));
    let quantity = Vec::from_iter((0..ROWS).map(|_| 1 + random.below(9)));
    let price = Vec::from_iter((0..ROWS).map(|_| random.below(50_000)));

    let queue = device.queue()?;
    let sales = Sales {
        shop: device.buffer(&shop)?,
        day: device.buffer(&day)?,
        quantity: device.buffer(&quantity)?,
        price: device.buffer(&price)?,
    };
    let (shops, summaries) = query(&queue, &sales)?;

    let mut expected = BTreeMap::<u16, Summary>::new();
    for row in (0..ROWS).filter(|&row| day[row] >= FIRST_DAY) {
        let summary = expected.entry(shop[row]).or_default();
        *summary = summary.merge(Summary::of_sale(quantity[row], price[row]));
    }
    check(&queue.read(&shops)?, expected.keys().copied())?;
    check(&queue.read(&summaries)?, expected.into_values())
}
