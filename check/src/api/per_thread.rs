//! What a program calls if it was built with `-fgpu-default-stream=per-thread`.

use std::ffi::{c_int, c_uint};

use super::copy::Mode::{Async, Sync};
use super::copy::{self, Extent, Kind, Parameters, Pitched};
use super::event::{self, Event};
use super::launch::{Values, by_stub};
use super::stream::{self, Callback, HostFunction};
use super::{Dim3, NULL, Out, Stream, call, fill, forward};
use crate::runtime::launch::Shape;

/// The calling thread's own stream.
const OWN: Stream = NULL.per_thread();

forward! {
    hipMemcpy_spt(to: u64, from: u64, len: u64, kind: Kind) => call(|| copy::linear(to, from, len, kind, OWN, Sync));
    hipMemcpyAsync_spt(to: u64, from: u64, len: u64, kind: Kind, on: Stream) =>
        call(|| copy::linear(to, from, len, kind, on.per_thread(), Async));
    hipMemcpy2D_spt(to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: Kind) =>
        call(|| copy::planar([to, to_pitch], [from, from_pitch], [width, height], kind, OWN, Sync));
    hipMemcpy2DAsync_spt(to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: Kind, on: Stream) =>
        call(|| copy::planar([to, to_pitch], [from, from_pitch], [width, height], kind, on.per_thread(), Async));
    hipMemcpy3D_spt(parameters: Option<&Parameters>) => call(|| copy::solid(parameters, OWN, Sync));
    hipMemcpy3DAsync_spt(parameters: Option<&Parameters>, on: Stream) => call(|| copy::solid(parameters, on.per_thread(), Async));
    hipMemcpyToSymbol_spt(symbol: u64, from: u64, len: u64, offset: u64, kind: Kind) =>
        call(|| copy::to_symbol(symbol, from, [len, offset], kind, OWN, Sync));
    hipMemcpyToSymbolAsync_spt(symbol: u64, from: u64, len: u64, offset: u64, kind: Kind, on: Stream) =>
        call(|| copy::to_symbol(symbol, from, [len, offset], kind, on.per_thread(), Async));
    hipMemcpyFromSymbol_spt(to: u64, symbol: u64, len: u64, offset: u64, kind: Kind) =>
        call(|| copy::from_symbol(to, symbol, [len, offset], kind, OWN, Sync));
    hipMemcpyFromSymbolAsync_spt(to: u64, symbol: u64, len: u64, offset: u64, kind: Kind, on: Stream) =>
        call(|| copy::from_symbol(to, symbol, [len, offset], kind, on.per_thread(), Async));

    hipMemset_spt(to: u64, byte: c_int, count: u64) => call(|| fill::linear(to, &[byte as u8], count, OWN, Sync));
    hipMemsetAsync_spt(to: u64, byte: c_int, count: u64, on: Stream) =>
        call(|| fill::linear(to, &[byte as u8], count, on.per_thread(), Async));
    hipMemset2D_spt(to: u64, pitch: u64, byte: c_int, width: u64, height: u64) =>
        call(|| fill::planar([to, pitch], byte, [width, height], OWN, Sync));
    hipMemset2DAsync_spt(to: u64, pitch: u64, byte: c_int, width: u64, height: u64, on: Stream) =>
        call(|| fill::planar([to, pitch], byte, [width, height], on.per_thread(), Async));
    hipMemset3D_spt(to: Pitched, byte: c_int, extent: Extent) => call(|| fill::solid(to, &[byte as u8], extent, OWN, Sync));
    hipMemset3DAsync_spt(to: Pitched, byte: c_int, extent: Extent, on: Stream) =>
        call(|| fill::solid(to, &[byte as u8], extent, on.per_thread(), Async));

    hipLaunchKernel_spt(stub: u64, grid: Dim3, block: Dim3, values: Values, lds: usize, on: Stream) =>
        call(|| by_stub(stub, Shape::new(grid.0, block.0, lds), values, on.per_thread()));
    hipLaunchCooperativeKernel_spt(stub: u64, grid: Dim3, block: Dim3, values: Values, lds: u32, on: Stream) =>
        call(|| by_stub(stub, Shape::new(grid.0, block.0, lds as usize).cooperative(true), values, on.per_thread()));

    hipEventRecord_spt(event: Event, on: Stream) => call(|| event.record(on.per_thread()));
    hipStreamWaitEvent_spt(on: Stream, event: Event, flags: c_uint) => event::hipStreamWaitEvent(on.per_thread(), event, flags);
    hipStreamSynchronize_spt(on: Stream) => stream::hipStreamSynchronize(on.per_thread());
    hipStreamQuery_spt(on: Stream) => stream::hipStreamQuery(on.per_thread());
    hipStreamGetFlags_spt(on: Stream, out: Out<c_uint>) => stream::hipStreamGetFlags(on.per_thread(), out);
    hipStreamGetPriority_spt(on: Stream, out: Out<c_int>) => stream::hipStreamGetPriority(on.per_thread(), out);
    hipStreamAddCallback_spt(on: Stream, function: Callback, data: usize, flags: c_uint) =>
        stream::hipStreamAddCallback(on.per_thread(), function, data, flags);
    hipLaunchHostFunc_spt(on: Stream, function: HostFunction, data: usize) => stream::hipLaunchHostFunc(on.per_thread(), function, data);
    hipStreamIsCapturing_spt(on: Stream, out: Out<u32>) => stream::hipStreamIsCapturing(on.per_thread(), out);
    hipStreamGetCaptureInfo_spt(on: Stream, out: Out<u32>) => stream::hipStreamIsCapturing(on.per_thread(), out);
    hipStreamGetCaptureInfo_v2_spt(on: Stream, out: Out<u32>) => stream::hipStreamIsCapturing(on.per_thread(), out);
}
