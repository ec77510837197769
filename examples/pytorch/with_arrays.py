"""Runs the kernel on the simulator, on host arrays. It needs no GPU and no PyTorch."""

import math
import random
import statistics
from array import array

import moments

KEYS = 5
random.seed(0)
keys = array("q", (random.randrange(KEYS) for _ in range(600)))
values = array("f", (random.gauss(100 * key, 1 + key) for key in keys))
rows = array("d", [0] * 3 * KEYS)

try:
    moments.update(array("d", rows), array("q", [0, KEYS]), values[:2])
except RuntimeError as error:
    assert "panicked" in str(error), error
    print(f"A key without a row: {error}")
else:
    raise AssertionError("a key without a row was accepted")

moments.update(rows, keys[:400], values[:400])
moments.update(rows, keys[400:], values[400:])

for key in range(KEYS):
    count, mean, squares = rows[3 * key : 3 * key + 3]
    own = [value for its_key, value in zip(keys, values) if its_key == key]
    assert count == len(own)
    assert math.isclose(mean, statistics.fmean(own))
    assert math.isclose(squares / count, statistics.pvariance(own))
    print(f"Key {key}: {count:.0f} values, mean {mean:.2f}, variance {squares / count:.2f}")
