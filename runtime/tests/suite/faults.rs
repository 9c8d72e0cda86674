//! A step that would panic on the host is skipped on a device, and its error reaches every
//! dependent command.

use petrary::{Device, Error, Queue, Result, block};
use test_support::{assert_mentions, device_test, error_message};

#[device_test]
fn an_index_out_of_range_is_an_error_with_its_line(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[1, 2, 3])?;
    let mut y = device.zeros::<i32>(4)?;
    let block = block!(|i| y[i] = x[i] + 10);
    let expected_line = line!() - 1;
    let Err(Error::Fault { message, file, line, .. }) = queue.enqueue(4, block)?.wait() else {
        panic!("no fault")
    };
    assert_eq!((&*file, line), (file!(), expected_line));
    assert_mentions(&message, &["length is 3", "index is 3"]);
    assert_mentions(&error_message(queue.read(&y)), &[&format!("faults.rs:{line}")]);
    assert_eq!(queue.read(&y)?, [11, 12, 13, 10]);
    Ok(())
}

#[device_test]
fn equal_blocks_on_different_lines_name_their_own(device: &Device, queue: &Queue) -> Result<()> {
    let mut y = device.zeros::<u8>(0)?;
    let first = (error_message(queue.enqueue(1, block!(|i| y[i] = 1))?.wait()), line!());
    queue.write(&mut y, &[])?;
    let second = (error_message(queue.enqueue(1, block!(|i| y[i] = 1))?.wait()), line!());
    for (message, line) in [first, second].iter() {
        assert_mentions(message, &[&format!(":{line}:")]);
    }
    Ok(())
}

#[device_test]
fn wild_indices_reach_no_other_memory(device: &Device, queue: &Queue) -> Result<()> {
    let wild = device.buffer(&[5, 6, 64, 1 << 32, (1 << 62) + 1, 1 << 63, usize::MAX])?;
    let before = device.zeros::<u32>(64)?;
    let mut y = device.zeros::<u32>(5)?;
    let after = device.zeros::<u32>(64)?;
    queue.enqueue(wild.len(), block!(|i| y[wild[i]] += y[wild[i]] + 1))?;
    assert_mentions(&error_message(queue.read(&y)), &["out of range"]);
    assert_eq!([queue.read(&before)?, queue.read(&y)?, queue.read(&after)?].concat(), [0; 133]);
    Ok(())
}

#[device_test]
fn other_panics_are_faults_too(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[0, -1, i32::MIN])?;
    let out = || device.zeros::<i32>(1);
    let mut a = out()?;
    let mut b = out()?;
    let mut c = out()?;
    let mut d = out()?;
    let blocks = [
        (block!(|i| a[i] = 1 % x[0]), "by zero"),
        (block!(|i| b[i] = x[2] / x[1]), "by -1"),
        (block!(|i| c[i] = x[2].clamp(x[0], x[1])), "clamp"),
        (
            block!(|i| for k in (0..9).step_by(x[0] as usize) {
                d[i] = k
            }),
            "step_by",
        ),
    ];
    for (block, word) in blocks {
        assert_mentions(&error_message(queue.enqueue(1, block)?.wait()), &[word]);
    }
    Ok(())
}

#[device_test]
fn a_failure_reaches_what_depends_on_it_and_nothing_else(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let other_queue = device.queue()?;
    let mut x = device.zeros::<i32>(1)?;
    let mut y = device.zeros::<i32>(1)?;
    let mut apart = device.zeros::<i32>(1)?;
    queue.enqueue(2, block!(|i| x[i] = 1))?;
    let dependent = other_queue.enqueue(1, block!(|i| y[i] = x[i]))?;
    queue.enqueue(1, block!(|i| apart[i] = 3))?.wait()?;
    assert_eq!(queue.read(&apart)?, [3]);
    assert_mentions(&error_message(queue.finish()), &["out of range"]);
    assert_mentions(&error_message(dependent.wait()), &["out of range"]);
    assert_mentions(&error_message(queue.read(&y)), &["out of range"]);
    // Overwriting the whole buffer clears its error.
    queue.write(&mut x, &[7])?;
    queue.enqueue(1, block!(|i| y[i] = x[i]))?;
    assert_eq!(queue.read(&y)?, [7]);
    queue.finish().and(other_queue.finish())
}

#[device_test]
fn a_failure_that_was_returned_hides_no_other(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<i32>(1)?;
    let mut apart = device.zeros::<i32>(1)?;
    queue.enqueue(2, block!(|i| x[i] = 0))?;
    assert_mentions(&error_message(queue.finish()), &["out of range"]);
    queue.enqueue(1, block!(|i| x[i] = 1 / x[i]))?;
    queue.enqueue(1, block!(|i| apart[i + 7] = 1))?;
    assert_mentions(&error_message(queue.finish()), &["by zero"]);
    assert_mentions(&error_message(queue.finish()), &["index is 7"]);
    queue.finish()
}

#[petrary::device]
#[inline(never)]
fn is_at(values: &[u32], index: usize, wanted: u32) -> bool {
    values[index] == wanted
}

#[device_test]
fn a_search_that_runs_off_the_end_is_an_error_and_ends(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let x = device.buffer(&[3, 2, 1])?;
    let mut found = device.zeros::<usize>(4)?;
    let block = block!(|i| {
        let mut k = 0;
        while x[k] != i as u32 + 1 {
            k += 1;
        }
        let mut again = is_at(&x, 0, 0) as usize;
        found[i] = 10 * k
            + loop {
                if is_at(&x, again, i as u32 + 1) {
                    break again;
                }
                again += 1;
            };
    });
    queue.enqueue(4, block)?;
    assert_mentions(&error_message(queue.read(&found)), &["out of range"]);
    assert_eq!(queue.read(&found)?[..3], [22, 11, 0]);
    Ok(())
}
