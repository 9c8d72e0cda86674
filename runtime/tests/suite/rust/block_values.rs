//! Blocks with parameters and a value, which other blocks capture and call.

use petrary::{
    Block, Buffer, Constant, Data, Device, Event, Plain, Queue, Result, block, cache, device,
    enqueue,
};
use test_support::{assert_mentions, device_test, error_message};

use super::programs::output_of;

fn generate<T: Plain + Data>(
    queue: &Queue,
    out: &mut Buffer<T>,
    value_at: Block<'_, fn(usize) -> T>,
) -> Result<Event> {
    queue.enqueue(out.len(), block!(|i| out[i] = value_at(i)))
}

#[device]
fn fold<T: Copy>(values: &[T], mut combine: impl FnMut(T, T) -> T) -> T {
    let mut total = values[0];
    for &value in &values[1..] {
        total = combine(total, value);
    }
    total
}

fn reduce<T: Plain + Data>(
    queue: &Queue,
    values: &Buffer<T>,
    combine: Block<'_, fn(T, T) -> T>,
) -> Result<[T; 2]> {
    let mut out = values.device().zeros::<T>(2)?;
    queue.enqueue(1, block!(|| out[0] = fold(&values, combine)))?;
    queue.enqueue(1, block!(|| out[1] = combine(combine(values[0], values[1]), values[0])))?;
    let out = queue.read(&out)?;
    Ok([out[0], out[1]])
}

fn scatter<T: Plain + Data>(
    queue: &Queue,
    values: &Buffer<T>,
    store: &Block<'_, fn(usize, T)>,
) -> Result<Event> {
    queue.enqueue(values.len(), block!(|i| store(values.len() - 1 - i, values[i])))
}

fn compose<'a, A: Data, B: Data, C: Data>(
    first: Block<'a, fn(A) -> B>,
    second: Block<'a, fn(B) -> C>,
) -> Block<'a, fn(A) -> C> {
    block!(|value| second(first(value)))
}

#[device_test]
fn a_generic_function_calls_its_callers_block(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[1.0f32, 5.0, 3.0])?;
    let y = device.buffer(&[2.0f32, 2.0, -1.0])?;
    let mut out = device.zeros::<f32>(3)?;
    generate(queue, &mut out, block!(|i| x[i] * y[i]))?;
    assert_eq!(queue.read(&out)?, [2.0, 10.0, -3.0]);
    assert_eq!(reduce(queue, &out, block!(|a, b| a.max(b)))?, [10.0, 10.0]);
    assert_eq!(reduce(queue, &out, block!(|a, b| a - b))?, [-5.0, -10.0]);

    let pairs = device.buffer(&[[1u8, 2], [3, 4]])?;
    assert_eq!(reduce(queue, &pairs, block!(|[a, b], [c, _]| [a + c, b]))?, [[4, 2], [5, 2]]);

    let store = block!(|i: usize, value: f32| out[i] = value);
    scatter(queue, &x, &store)?;
    drop(store);
    assert_eq!(queue.read(&out)?, [3.0, 5.0, 1.0]);
    Ok(())
}

#[device_test]
fn blocks_nest_and_a_variable_holds_any_of_one_type(device: &Device, queue: &Queue) -> Result<()> {
    let table = device.buffer(&[10u32, 20, 30, 40])?;
    let mut out = device.zeros::<u32>(4)?;
    let plus = |term: u32| -> Block<'_, fn(u32) -> u32> { block!(|value| value + term) };
    let lookup = block!(|i| table[i]);
    let sums = compose(compose(plus(1), plus(2)), compose(plus(300), plus(4000)));
    generate(queue, &mut out, compose(lookup.clone(), sums.clone()))?;
    assert_eq!(queue.read(&out)?, [4313, 4323, 4333, 4343]);

    let steps = (plus(5), block!(|value: u32| value * table[0]));
    let block = block!(|i| {
        let chosen = if i % 2 == 0 { steps.0 } else { steps.1 };
        out[i] = chosen(lookup(i)) + (steps.0)(0);
    });
    queue.enqueue(4, block)?;
    assert_eq!(queue.read(&out)?, [20, 205, 40, 405]);

    let clear = block!(|i| out[i] = 0);
    queue.enqueue(1, block!(|i| clear(i + 2)))?;
    queue.enqueue(1, clear)?;
    assert_eq!(queue.read(&out)?, [0, 205, 0, 405]);
    Ok(())
}

#[device_test]
fn inner_captures_order_the_launch(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(2)?;
    let mut out = device.zeros::<u32>(2)?;
    let signal = petrary::Signal::new();
    queue.after([signal.event()]).enqueue(2, block!(|i| x[i] = 7))?;
    let event = generate(&device.queue()?, &mut out, block!(|i| x[i] + 1))?;
    assert!(!event.is_done());
    signal.complete();
    assert_eq!(queue.read(&out)?, [8, 8]);

    let mut sequence = queue.sequence();
    let add = block!(|i: usize, term: u32| x[i] += term);
    sequence.enqueue(2, block!(|i| add(i, 1)))?;
    sequence.enqueue(2, block!(|i| add(i, out[i])))?;
    drop(add);
    sequence.replay()?;
    sequence.replay()?;
    assert_eq!(queue.read(&x)?, [25, 25]);
    Ok(())
}

#[device_test]
fn only_other_code_or_another_constant_recompiles(device: &Device, queue: &Queue) {
    output_of(device, || {
        let mut out = device.zeros::<u32>(1)?;
        let mut run = |block| {
            let before = cache::statistics().compiled;
            generate(queue, &mut out, block)?;
            Ok((queue.read(&out)?[0], cache::statistics().compiled - before))
        };
        let product = |plain: u32, constant: u32| {
            let constant = Constant::new(constant);
            block!(|_| plain * constant)
        };
        let runs = [
            run(product(1, 10))?,
            run(product(2, 10))?,
            run(product(2, 11))?,
            run(block!(|_| 5))?,
            run(product(3, 10))?,
        ];
        assert_eq!(runs, [(10, 1), (20, 0), (22, 1), (5, 1), (30, 0)]);
        Ok(())
    });
}

#[device_test]
fn a_call_that_cannot_work_is_refused(_: &Device, queue: &Queue) {
    let flat = block!(|x, y| _ = x + y);
    let message = error_message(queue.enqueue(1, block!(|i| flat(i))));
    assert_mentions(&message, &["must take one index"]);
    let next = block!(|i| i + 1);
    let message = error_message(queue.enqueue(1, block!(|_| enqueue(1, |j| _ = next(j)))));
    assert_mentions(&message, &["cannot call a captured block"]);
}
