//! Access to another device's memory.

use super::device::with_device;
use super::{Out, device_of, give, with_driver};
use crate::context::Handle;
use crate::error::{Code, require};
use crate::options::{DEVICES, REFUSES_SLOW};

/// Returns whether two devices have a link. As on many machines, not every pair has one.
fn are_linked(a: usize, b: usize) -> bool {
    a != b && a / 2 == b / 2
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceCanAccessPeer(can: Out<'_, i32>, device: i32, peer: i32) -> Code {
    with_device(device, |_| {
        require!((0..*DEVICES as i32).contains(&peer), InvalidDevice, "there is no device {peer}");
        give(can, are_linked(device as usize, peer as usize).into())
    })
}

/// The access is one-way, from the current context to the peer.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) -> Code {
    with_driver(|driver| {
        require!(flags == 0, InvalidValue, "unknown peer flags {flags:#x}");
        let peer = driver.context(device_of(peer)?)?.device;
        let context = driver.current()?;
        require!(context.device != peer, InvalidContext, "a context is not its own peer");
        require!(
            are_linked(context.device, peer),
            PeerAccessUnsupported,
            "the devices have no link"
        );
        require!(!context.peers.contains(&peer), PeerAccessAlreadyEnabled, "the peer is enabled");
        context.peers.push(peer);
        Ok(())
    })
}

/// The copy works between any two devices, since the driver can stage it on the host.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyPeerAsync(
    to: u64,
    to_context: Handle,
    from: u64,
    from_context: Handle,
    bytes: usize,
    stream: Handle,
) -> Code {
    with_driver(|driver| {
        let to_device = device_of(to_context)?;
        let from_device = device_of(from_context)?;
        let target = driver.context(to_device)?.heap.lend(to, bytes)?;
        let source = driver.context(from_device)?.heap.lend(from, bytes)?;
        require!(to.abs_diff(from) >= bytes as u64, InvalidValue, "the ranges of a copy overlap");
        let is_direct = driver.context(to_device)?.peers.contains(&from_device);
        require!(
            is_direct || !are_linked(to_device, from_device) || !*REFUSES_SLOW,
            NotPermitted,
            "without peer access, the copy goes through the host"
        );
        if std::env::var_os("CUDA_STAND_IN_LOG_PEERS").is_some() {
            let way = if is_direct { "directly" } else { "through the host" };
            eprintln!("CUDA stand-in: {bytes} bytes from {from_device} to {to_device}, {way}");
        }
        // SAFETY: streams run under the driver's lock, and the two ranges do not overlap.
        driver.current()?.streams.enqueue(stream, move |_| unsafe { target.copy_from(&source) })
    })
}
