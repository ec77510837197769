"""Runs the kernel on a GPU, between PyTorch's own kernels, and compares it with them."""

import torch

import moments

KEYS, BATCH, BATCHES = 1000, 1 << 20, 8


def compare() -> None:
    # Nothing here waits: the stream's order alone puts each kernel behind its inputs.
    rows = torch.zeros(KEYS, 3, dtype=torch.float64, device="cuda")
    sums = torch.zeros_like(rows)
    for _ in range(BATCHES):
        keys = torch.randint(KEYS, (BATCH,), device="cuda")
        values = torch.randn(BATCH, device="cuda") + keys / KEYS
        moments.update(rows, keys, values)
        sums.index_add_(0, keys, torch.stack([values.double() ** n for n in range(3)], dim=1))
    count, total, squares = sums.unbind(dim=1)
    expected = torch.stack([count, total / count, squares - total**2 / count], dim=1)
    torch.testing.assert_close(rows, expected)
    moments.wait()


torch.manual_seed(0)
compare()
print(f"{BATCHES * BATCH} values on the default stream of {torch.cuda.get_device_name()}: right")

try:
    one = torch.ones(1, device="cuda")
    moments.update(torch.zeros(1, 3, dtype=torch.float64, device="cuda"), one.long(), one)
    moments.wait()
except RuntimeError as error:
    print(f"A key without a row: {error}")
else:
    raise AssertionError("a key without a row was accepted")
compare()

with torch.cuda.stream(torch.cuda.Stream()):
    compare()
print("After that, and on a stream of its own: right")
