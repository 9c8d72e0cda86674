//! A launch for a variant's proofs.

use petrary_jit::variant;

/// A launch of 100 work-items in groups of 10.
pub struct HundredItems {
    /// The size of every buffer.
    pub buffer_bytes: u64,
}

impl variant::LaunchIntegers for HundredItems {
    fn offset(&self) -> [u64; 3] {
        [0; 3]
    }

    fn size(&self) -> [u64; 3] {
        [100, 1, 1]
    }

    fn group(&self) -> [u32; 3] {
        [10, 1, 1]
    }

    fn buffer_bytes(&self, _: u32) -> u64 {
        self.buffer_bytes
    }

    fn value(&self, _: u32) -> &[u8] {
        &[]
    }
}
