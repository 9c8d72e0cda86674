// The start of each random program: what its functions use, and the comparison with the host. The
// program's arguments are the devices.

use petrary::{Device, block, device};

#[device]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Token<T> {
    #[default]
    End,
    Small(u8),
    Pair { left: T, right: Option<T> },
}

#[device]
struct Digits(u64);

#[device]
impl Iterator for Digits {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let digit = (self.0 != 0).then_some(self.0 % 1000)?;
        self.0 /= 1000;
        Some(digit)
    }
}

#[device]
fn mixed(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(7) ^ value).wrapping_mul(0x9e37_79b9).wrapping_add(1)
}

#[device]
fn twice(value: u64, mut f: impl FnMut(u64) -> u64) -> u64 {
    let once = f(value);
    f(once)
}

macro_rules! compare {
    ($($function:ident),*) => {
        let values = [0, 1, 2, 3, 5, 8, 255, 1000, 0x1234_5678_9abc, u64::MAX];
        let pairs = Vec::from_iter(values.iter().flat_map(|&a| values.map(|b| [a, b])));
        for id in std::env::args().skip(1) {
            let device = Device::open(&id).unwrap();
            let queue = device.queue().unwrap();
            let inputs = device.buffer(&pairs).unwrap();
            let mut out = device.zeros::<u64>(pairs.len()).unwrap();
            $(
                let place = format!("{} on {id}", stringify!($function));
                let block = block!(|i| out[i] = $function(inputs[i][0], inputs[i][1]));
                let results = queue.enqueue(pairs.len(), block).and_then(|_| queue.read(&out));
                let results = results.unwrap_or_else(|error| panic!("{place}: {error}"));
                for (found, &[a, b]) in results.into_iter().zip(&pairs) {
                    assert_eq!(found, $function(a, b), "{place}, for {a} and {b}");
                }
            )*
        }
    };
}
