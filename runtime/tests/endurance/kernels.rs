//! The kernels that workers launch. Each adds an amount to every value, in its own way.

use petrary::{Buffer, Constant, Event, Queue, Range, Result, Source, block};

/// The group size of every launch. There is only one, since some drivers compile for each size.
pub const GROUP: usize = 16;

/// The amount that is compiled in, unless a new kernel is wanted.
pub const KNOWN: u32 = 7;

pub fn over(values: &Buffer<u32>) -> Range {
    Range::from(values.len()).in_groups_of(GROUP)
}

pub fn add(queue: &Queue, values: &mut Buffer<u32>, amount: u32) -> Result<Event> {
    queue.enqueue(over(values), block!(|i| values[i] = values[i].wrapping_add(amount)))
}

/// Records a sequence, replays it with each amount, and drops it.
pub fn add_in_replays(
    queue: &Queue,
    values: &mut Buffer<u32>,
    [amount, second]: [u32; 2],
) -> Result<Event> {
    let mut sequence = queue.sequence();
    let step =
        sequence.enqueue(over(values), block!(|i| values[i] = values[i].wrapping_add(amount)))?;
    sequence.replay()?;
    sequence.set(step, "amount", &second)?;
    sequence.replay()
}

/// Compiles the amount in, so each amount gives a new kernel.
pub fn add_constant(queue: &Queue, values: &mut Buffer<u32>, amount: u32) -> Result<Event> {
    let amount = Constant::new(amount);
    queue.enqueue(over(values), block!(|i| values[i] = values[i].wrapping_add(amount)))
}

pub fn add_in_children(queue: &Queue, values: &mut Buffer<u32>, amount: u32) -> Result<Event> {
    let len = values.len();
    let parent = block!(|half| {
        petrary::enqueue_in_groups(len / 2, GROUP / 2, |i| {
            values[half * len / 2 + i] = values[half * len / 2 + i].wrapping_add(amount)
        });
    });
    queue.enqueue(2, parent)
}

/// Returns a kernel `k(values)` with program-scope variables. Unless the amount is [`KNOWN`], it
/// also calls `printf`, which needs a large buffer.
pub fn source(amount: u32) -> Source {
    let text = r#"
        constant uint amounts[2] = {AMOUNT, AMOUNT};
        kernel void k(global uint *values) {
            size_t i = get_global_id(0);
            values[i] += amounts[i & 1];
            if (PRINTS && amounts[i & 1] != AMOUNT)
                printf("the program's variables have changed\n");
        }"#;
    Source::new("add.cl", text)
        .define("AMOUNT", format!("{amount}u"))
        .define("PRINTS", u8::from(amount != KNOWN))
}
