//! Times a submission with a pair of timestamp queries.

use std::sync::Arc;
use std::time::Duration;

use super::context::WgpuContext;
use super::memory::WgpuBuffer;
use crate::{Result, Timer};

pub(super) struct WgpuTimer {
    queries: wgpu::QuerySet,
    resolved: WgpuBuffer,
    nanoseconds_per_tick: f64,
}

impl WgpuTimer {
    pub fn new(context: &Arc<WgpuContext>) -> Self {
        let device = &context.device;
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        let queries = device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        });
        let resolved = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 16,
            usage,
            mapped_at_creation: false,
        });
        let nanoseconds_per_tick = context.queue.get_timestamp_period().into();
        Self { queries, resolved: WgpuBuffer::wrap(context, resolved), nanoseconds_per_tick }
    }

    /// Records the time. Index 0 is the start, and 1 the end.
    pub fn write(&self, encoder: &mut wgpu::CommandEncoder, index: u32) {
        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: None,
            end_of_pass_write_index: Some(index),
        });
        drop(
            encoder
                .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }),
        );
        if index == 1 {
            encoder.resolve_query_set(&self.queries, 0..2, &self.resolved.handle, 0);
        }
    }
}

impl Timer for WgpuTimer {
    fn elapsed(&self) -> Result<Duration> {
        let mut ticks = [[0; 8]; 2];
        self.resolved.download(0, ticks.as_flattened_mut())?;
        let [start, end] = ticks.map(u64::from_le_bytes);
        Ok(Duration::from_nanos(
            (end.saturating_sub(start) as f64 * self.nanoseconds_per_tick) as u64,
        ))
    }
}
