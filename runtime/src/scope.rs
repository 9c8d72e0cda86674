//! Scopes, in which the program lends its slices to a device.

use std::fmt;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;

use petrary_drivers::sync::Mutex;

use crate::buffer::Buffer;
use crate::device_handle::Device;
use crate::error::Result;
use crate::plain::{Plain, repair_all};
use crate::scheduler::{BufferStorage, RawBuffer};

/// Makes buffers of slices that are borrowed for `'env`. See [`Device::scope`].
pub struct Scope<'env> {
    device: Device,
    loans: Mutex<Vec<Arc<BufferStorage>>>,
    /// The repairs that make lent `bool`s and enums valid again, once the loans have ended.
    repairs: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    /// The lifetime must be invariant, or a slice could be lent for less than the whole scope.
    borrows: PhantomData<&'env mut &'env ()>,
}

impl Device {
    /// Runs `work`, which can lend slices to this device. Kernels on `cpu` use a slice in place.
    /// For another device, the values move there when a command needs them, and back at the end.
    ///
    /// ```
    /// # use petrary::{block, Device};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let input = vec![1.0f32, 2.0, 3.0];
    /// let mut output = vec![0.0f32; 3];
    /// device.scope(|scope| {
    ///     let x = scope.lend(&input)?;
    ///     let mut y = scope.lend_mut(&mut output)?;
    ///     queue.enqueue(3, block!(|i| y[i] = 2.0 * x[i]))
    /// })?;
    /// assert_eq!(output, [2.0, 4.0, 6.0]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    ///
    /// At its end, the scope waits for all commands that use its slices, even after a panic. So it
    /// also waits for any [`Signal`](crate::Signal) that they wait for. It returns the error of
    /// `work`, or else that of a command which wrote a slice. A buffer may outlive the scope, but a
    /// command that uses it then is refused.
    ///
    /// A slice stays borrowed for the whole scope:
    ///
    /// ```compile_fail,E0597
    /// # let device = petrary::Device::open("cpu")?;
    /// device.scope(|scope| {
    ///     let short_lived = vec![1, 2, 3];
    ///     scope.lend(&short_lived).map(drop)
    /// })?;
    /// # Ok::<(), petrary::Error>(())
    /// ```
    ///
    /// ```compile_fail,E0499
    /// # let device = petrary::Device::open("cpu")?;
    /// let mut values = [1, 2, 3];
    /// device.scope(|scope| {
    ///     drop(scope.lend_mut(&mut values)?);
    ///     values.fill(0);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn scope<'env, R>(&self, work: impl FnOnce(&Scope<'env>) -> Result<R>) -> Result<R> {
        let scope = Scope {
            device: self.clone(),
            loans: Mutex::default(),
            repairs: Mutex::default(),
            borrows: PhantomData,
        };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&scope)));
        let mut first_failure = Ok(());
        for storage in scope.loans.into_inner() {
            first_failure = first_failure.and(storage.end_loan());
        }
        for repair in scope.repairs.into_inner() {
            repair();
        }
        let result = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
        first_failure.map(|()| result)
    }
}

impl<'env> Scope<'env> {
    /// Returns a buffer that stands for the slice. A command that may write to it is refused.
    ///
    /// If the values hold a `bool` or an enum, the buffer is an ordinary copy of them.
    pub fn lend<T: Plain>(&self, values: &'env [T]) -> Result<Buffer<T>> {
        if T::NEEDS_REPAIR {
            return Buffer::from_values(&self.device, values);
        }
        // SAFETY: the slice is borrowed until the scope ends, and the loan is only for reading.
        unsafe { self.add_loan(ptr::from_ref(values).cast_mut(), false) }
    }

    /// Returns a buffer that stands for the slice. When the scope ends, the slice holds what
    /// commands have written to the buffer.
    pub fn lend_mut<T: Plain>(&self, values: &'env mut [T]) -> Result<Buffer<T>> {
        let values = ptr::from_mut(values);
        if T::NEEDS_REPAIR {
            let start = values.expose_provenance();
            let len = values.len();
            // SAFETY: the slice is borrowed exclusively, and no command uses it before the loan
            // begins or after it has ended. The first repair initialises any padding.
            let repair = move || unsafe {
                repair_all(ptr::slice_from_raw_parts_mut(
                    ptr::with_exposed_provenance_mut::<T>(start),
                    len,
                ))
            };
            repair();
            self.repairs.lock().push(Box::new(repair));
        }
        // SAFETY: the slice is borrowed exclusively until the scope ends.
        unsafe { self.add_loan(values, true) }
    }

    /// # Safety
    /// Until the scope ends, the values can be read and nothing else changes them. If `is_mutable`,
    /// they can be written too, and nothing else reads them.
    unsafe fn add_loan<T: Plain>(&self, values: *mut [T], is_mutable: bool) -> Result<Buffer<T>> {
        let bytes = Buffer::<T>::checked_bytes(&self.device, values.len())?;
        if bytes == 0 {
            return Buffer::zeros(&self.device, values.len());
        }
        let slice = ptr::slice_from_raw_parts_mut(values.cast(), bytes as usize);
        let raw = RawBuffer::lent(slice, is_mutable);
        self.loans.lock().push(raw.storage.clone());
        Ok(Buffer::from_raw(&self.device, raw, values.len()))
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scope({})", self.device.id())
    }
}
