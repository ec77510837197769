"""The running mean and variance of each key's values, by a Rust kernel that takes a lock.

GPU tensors are updated in place, on PyTorch's current stream. CPU tensors and `array.array`s go to
the simulator, which also checks the kernel for hangs and races. MOMENTS_LIBRARY names the library,
if it is not where `cargo build --release` puts it.
"""

from __future__ import annotations

import array
import ctypes
import os
from collections.abc import Callable
from ctypes import c_char_p, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    Data = Tensor | array.array
    # The back end, the GPU and the stream.
    Place = tuple[bytes, int, int | None]

_built = Path(__file__).resolve().parent / "target/release/libmoments.so"
_library = ctypes.CDLL(os.environ.get("MOMENTS_LIBRARY", str(_built)))
_library.moments_update.restype = _library.moments_wait.restype = None
_OnError = ctypes.CFUNCTYPE(None, c_void_p, c_size_t)
_SIMULATOR = (b"sim", 0, None)


class _Update(ctypes.Structure):
    _fields_ = [
        ("backend", c_char_p),
        ("gpu", c_uint32),
        ("stream", c_void_p),
        ("rows", c_void_p),
        ("row_count", c_size_t),
        ("keys", c_void_p),
        ("values", c_void_p),
        ("len", c_size_t),
    ]


def update(rows: Data, keys: Data, values: Data) -> None:
    """Adds each of `values` (float32) to the row that its key (int64) names.

    A row is three float64s: a count, a mean, and a sum of squared deviations. On a GPU this does
    not wait, so a key that names no row raises RuntimeError in `wait`, or in a later call.
    """
    place, rows_at, cells = _describe("rows", rows, "float64", "d")
    keys_place, keys_at, length = _describe("keys", keys, "int64", "q")
    values_place, values_at, values_length = _describe("values", values, "float32", "f")
    if not place == keys_place == values_place:
        raise ValueError("rows, keys and values must be on one device")
    if cells % 3 != 0 or length != values_length:
        raise ValueError("each row needs three numbers, and each key one value")
    call = _Update(*place, rows_at, cells // 3, keys_at, values_at, length)
    _call(_library.moments_update, ctypes.byref(call))
    if place == _SIMULATOR:
        # No stream orders what the caller does next with host memory.
        wait()


def wait() -> None:
    """Waits for every update, and raises RuntimeError if one has failed."""
    _call(_library.moments_wait)


def _describe(name: str, data: Data, dtype: str, typecode: str) -> tuple[Place, int, int]:
    """Where `data` is, its address, and its number of elements."""
    if isinstance(data, array.array):
        if data.typecode != typecode:
            raise TypeError(f"{name} must have the type code {typecode!r}")
        return _SIMULATOR, *data.buffer_info()

    import torch

    if data.dtype != getattr(torch, dtype) or not data.is_contiguous():
        raise TypeError(f"{name} must be a contiguous tensor of {dtype}")
    if data.is_cuda:
        stream = torch.cuda.current_stream(data.device).cuda_stream
        place = (b"hip" if torch.version.hip else b"cuda", data.device.index, stream)
    elif data.is_cpu:
        place = _SIMULATOR
    else:
        raise TypeError(f"{name} must be on the CPU, or on an AMD or NVIDIA GPU")
    return place, data.data_ptr(), data.numel()


def _call(function: Callable[..., None], *arguments: object) -> None:
    errors: list[str] = []
    function(*arguments, _OnError(lambda *text: errors.append(ctypes.string_at(*text).decode())))
    if errors:
        raise RuntimeError("\n".join(errors))
