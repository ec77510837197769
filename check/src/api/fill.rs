//! `hipMemset` and its kin.

use std::ffi::c_int;

use super::copy::Mode::{self, Async, Sync};
use super::copy::{Extent, Pitched};
use super::{NULL, Stream, call, forward};
use crate::runtime::SYSTEM;
use crate::runtime::allocation::{Allocation, Kind};
use crate::runtime::settings::version;
use crate::runtime::status::{Result, Status};

pub(super) fn solid(to: Pitched, pattern: &[u8], extent: Extent, on: Stream, mode: Mode) -> Result {
    let stream = on.get()?;
    if extent.is_empty() {
        return Ok(());
    }
    let rows = to.rows(extent).or(Err(Status::INVALID_VALUE))?;
    let work = stream.submit(|queue| {
        let fill = |&row| SYSTEM.fill(queue, row, pattern, extent.0[0]).map(drop);
        (rows.iter().try_for_each(fill)).or(Err(Status::INVALID_VALUE))?;
        Ok(SYSTEM.last(queue))
    })?;
    // Not even `hipMemset` waits for a fill that begins where device memory does.
    let is_at_start = Allocation::at(to.start, &[Kind::Device]).is_some();
    match mode == Async || (is_at_start && version() >= (6, 0)) {
        true => Ok(()),
        false => work.wait(),
    }
}

/// `to` is an address and a pitch.
pub(super) fn planar(to: [u64; 2], byte: c_int, size: [u64; 2], on: Stream, mode: Mode) -> Result {
    let (to, extent) = (Pitched::new(to[0], to[1]), Extent([size[0], size[1], 1]));
    solid(to, &[byte as u8], extent, on, mode)
}

pub(super) fn linear(to: u64, pattern: &[u8], count: u64, on: Stream, mode: Mode) -> Result {
    let len = count.saturating_mul(pattern.len() as u64);
    solid(
        Pitched::new(to, len),
        pattern,
        Extent([len, 1, 1]),
        on,
        mode,
    )
}

forward! {
    hipMemset(to: u64, byte: c_int, count: u64) => call(|| linear(to, &[byte as u8], count, NULL, Sync));
    hipMemsetD8(to: u64, value: u8, count: u64) => call(|| linear(to, &[value], count, NULL, Sync));
    hipMemsetD16(to: u64, value: u16, count: u64) => call(|| linear(to, &value.to_le_bytes(), count, NULL, Sync));
    hipMemsetD32(to: u64, value: u32, count: u64) => call(|| linear(to, &value.to_le_bytes(), count, NULL, Sync));
    hipMemsetAsync(to: u64, byte: c_int, count: u64, on: Stream) => call(|| linear(to, &[byte as u8], count, on, Async));
    hipMemsetD8Async(to: u64, value: u8, count: u64, on: Stream) => call(|| linear(to, &[value], count, on, Async));
    hipMemsetD16Async(to: u64, value: u16, count: u64, on: Stream) => call(|| linear(to, &value.to_le_bytes(), count, on, Async));
    hipMemsetD32Async(to: u64, value: u32, count: u64, on: Stream) => call(|| linear(to, &value.to_le_bytes(), count, on, Async));
    hipStreamWriteValue32(on: Stream, to: u64, value: u32) => call(|| linear(to, &value.to_le_bytes(), 1, on, Async));
    hipStreamWriteValue64(on: Stream, to: u64, value: u64) => call(|| linear(to, &value.to_le_bytes(), 1, on, Async));

    hipMemset2D(to: u64, pitch: u64, byte: c_int, width: u64, height: u64) =>
        call(|| planar([to, pitch], byte, [width, height], NULL, Sync));
    hipMemset2DAsync(to: u64, pitch: u64, byte: c_int, width: u64, height: u64, on: Stream) =>
        call(|| planar([to, pitch], byte, [width, height], on, Async));
    hipMemset3D(to: Pitched, byte: c_int, extent: Extent) => call(|| solid(to, &[byte as u8], extent, NULL, Sync));
    hipMemset3DAsync(to: Pitched, byte: c_int, extent: Extent, on: Stream) => call(|| solid(to, &[byte as u8], extent, on, Async));
}
