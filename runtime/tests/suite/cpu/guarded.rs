//! Memory that starts or ends at an inaccessible page.

use std::io::Error;
use std::os::fd::AsRawFd;
use std::ptr;

use libc::{MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};

/// A multiple of every system's page size.
const GUARD_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub enum Edge {
    Start,
    End,
}

pub struct Guarded {
    mapping: (*mut libc::c_void, usize),
    start: *mut u8,
    len: usize,
}

impl Guarded {
    pub fn holding(bytes: &[u8], edge: Edge) -> Self {
        let len = bytes.len();
        let room = bytes.len().next_multiple_of(GUARD_BYTES);
        let all = room + 2 * GUARD_BYTES;
        // SAFETY: the mapping is new, and the bytes go to the part of it that has become writable.
        unsafe {
            let pages = libc::mmap(ptr::null_mut(), all, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
            assert_ne!(pages, MAP_FAILED);
            let inner = pages.add(GUARD_BYTES);
            assert_eq!(libc::mprotect(inner, room, PROT_READ | PROT_WRITE), 0);
            let start = inner.cast::<u8>().add(if let Edge::End = edge { room - len } else { 0 });
            start.copy_from(bytes.as_ptr(), len);
            Self { mapping: (pages, all), start, len }
        }
    }

    pub fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    pub fn to_vec(&self) -> Vec<u8> {
        // SAFETY: these bytes are mapped, and no kernel is running on them.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }.to_vec()
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.mapping.0, self.mapping.1) };
    }
}

#[test]
fn the_next_byte_cannot_be_read() {
    let (_reader, writer) = std::io::pipe().unwrap();
    for (edge, inside, outside) in [(Edge::Start, 0, -1), (Edge::End, 4, 5)] {
        let memory = Guarded::holding(&[7; 5], edge);
        // SAFETY: the system checks the address.
        let send = |at| unsafe {
            libc::write(writer.as_raw_fd(), memory.start.wrapping_offset(at).cast(), 1)
        };
        assert_eq!(
            (send(inside), send(outside), Error::last_os_error().raw_os_error()),
            (1, -1, Some(libc::EFAULT))
        );
    }
}
