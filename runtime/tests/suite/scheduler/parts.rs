//! Devices that work on different parts of one buffer, and the moves of those parts.

use petrary::{Device, Queue, Result, Signal};
use test_support::{device_test, devices_of, is_child_process, run_child_process, skip_optional};

use super::add;

#[device_test]
fn a_held_command_on_one_part_does_not_hold_back_another_device(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    // Each handle of `restricted` is a device of its own, with its own copy of the buffer.
    let others = devices_of("cpu").iter().cloned().chain([device.restricted(|_| {})]);
    for other in others {
        for by_events in [false, true] {
            let queues = [queue.clone(), other.queue()?]
                .map(|queue| if by_events { queue.ordered_by_events() } else { queue });
            let all = device.buffer(&[0u32; 8])?;
            let mut parts = [all.slice(..3)?, all.slice(3..)?];
            add(&queues[1], &mut parts[1], 1)?.wait()?;
            for (held, free) in [(0, 1), (1, 0)] {
                let gate = Signal::new();
                let waiting = add(&queues[held].after([gate.event()]), &mut parts[held], 10)?;
                let overtaking = add(&queues[free], &mut parts[free], 100)?;
                overtaking.wait_unless_signalled();
                assert!(overtaking.is_done() && !waiting.is_done());
                gate.complete();
                waiting.wait()?;
            }
            assert_eq!(queue.read(&all)?, [110, 110, 110, 111, 111, 111, 111, 111]);
        }
    }
    Ok(())
}

/// Of the stand-in's devices, 0 and 1 can be peers, and 2 has no link to them.
#[test]
fn only_the_parts_move_between_cuda_devices_and_they_go_peer_to_peer() -> Result<()> {
    if is_child_process() {
        let open = |index| Device::open(&format!("cuda:{index}"))?.queue();
        let queues = [open(0)?, open(1)?, open(2)?];
        let all = queues[0].device().buffer(&[0u32; 60])?;
        for _round in 0..2 {
            for (queue, part) in queues.iter().zip([0..10, 10..30, 30..60]) {
                add(queue, &mut all.slice(part)?, 1)?.wait()?;
            }
        }
        assert_eq!(queues[1].read(&all.slice(5..35)?)?, [2; 30]);
        return Ok(());
    }
    if !devices_of("cuda").first().is_some_and(|device| device.name().contains("stand-in")) {
        skip_optional("the tests that need the CUDA stand-in");
        return Ok(());
    }
    let output = run_child_process(&[
        ("CUDA_STAND_IN_DEVICES", "3"),
        ("CUDA_STAND_IN_LOG_PEERS", "1"),
        ("CUDA_STAND_IN_REFUSE_SLOW", "1"),
    ]);
    let copies = output.lines().filter_map(|line| line.strip_prefix("CUDA stand-in: "));
    let expected = [
        "80 bytes from 0 to 1, directly",
        "120 bytes from 0 to 2, through the host",
        "20 bytes from 0 to 1, directly",
        "20 bytes from 2 to 1, through the host",
    ];
    assert_eq!(Vec::from_iter(copies), expected);
    Ok(())
}
