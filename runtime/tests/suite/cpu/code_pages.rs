//! Machine code is never in memory that can be written.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, PROT_EXEC, PROT_WRITE,
    sock_filter,
};
use petrary::{Device, block};
use test_support::isolate;

const BOTH: i32 = PROT_WRITE | PROT_EXEC;

/// Installs a seccomp filter that denies this thread, and those that it starts, pages that are both
/// writable and executable.
fn forbid_writable_code() {
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = BPF_LD | BPF_W | BPF_ABS;
    let equals = BPF_JMP | BPF_JEQ;
    let third_argument = std::mem::offset_of!(libc::seccomp_data, args) as u32 + 16;
    let mut steps = [
        step(load, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0, 0),
        step(equals, libc::SYS_mmap as u32, 1, 0),
        step(equals, libc::SYS_mprotect as u32, 0, 4),
        step(load, third_argument, 0, 0),
        step(BPF_ALU | BPF_AND, BOTH as u32, 0, 0),
        step(equals, BOTH as u32, 0, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32, 0, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter lives through the call, and the mapping would be new.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64), 0);
        assert_eq!(
            libc::prctl(
                libc::PR_SET_SECCOMP,
                u64::from(libc::SECCOMP_MODE_FILTER),
                &raw const filter
            ),
            0
        );
        let page =
            libc::mmap(std::ptr::null_mut(), 1, BOTH, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
        assert_eq!(page, libc::MAP_FAILED);
    }
}

#[test]
fn kernels_run_where_writable_code_is_refused() -> petrary::Result<()> {
    isolate(&[], || {
        forbid_writable_code();
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let mut squares = device.zeros::<u32>(5)?;
        queue.enqueue(5, block!(|i| squares[i] = (i * i) as u32))?;
        assert_eq!(queue.read(&squares)?, [0, 1, 4, 9, 16]);
        Ok(())
    })
}
