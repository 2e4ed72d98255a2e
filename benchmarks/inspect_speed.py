"""Times `tensorvigil inspect` against NumPy on 1 GiB of f32 in the page cache.

Usage: inspect_speed.py COMMAND

NumPy gets every advantage: it is already imported, maps the file, sums in f32, and looks for the
finite values only if it must. The command's time includes starting it.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

VALUES = 1 << 28
ROUNDS = 7
TARGET = 8

Figures = dict[str, float]


def with_numpy(path: Path) -> Figures:
    values = np.load(path, mmap_mode="r")
    is_finite = np.isfinite(values)
    finite, bad = (
        (values, values[:0]) if is_finite.all() else (values[is_finite], values[~is_finite])
    )
    mean = finite.mean(keepdims=True)
    return {
        "count": values.size,
        "nan_count": int(np.isnan(bad).sum()),
        "inf_count": int(np.isinf(bad).sum()),
        "zero_count": int(np.count_nonzero(finite == 0)),
        "l2_norm": float(np.linalg.norm(finite)),
        "min": float(finite.min()),
        "max": float(finite.max()),
        "mean": float(mean[0]),
        "stddev": float(finite.std(mean=mean)),
    }


def with_command(command: str, path: Path, *options: str) -> Figures:
    output = subprocess.check_output([command, "inspect", "--json", *options, path])
    figures: Figures = json.loads(output)["tensors"][0]
    return figures


def check_agreement(ours: Figures, theirs: Figures) -> None:
    # BLAS adds up the norm in f32, and so loses the small squares of so many values.
    tolerances = {"mean": 1e-5, "stddev": 1e-5, "l2_norm": 5e-2}
    for key, expected in theirs.items():
        if not math.isclose(ours[key], expected, rel_tol=tolerances.get(key, 0)):
            sys.exit(f"The figures differ: {key} is {ours[key]}, and {expected} in NumPy.")


def main(command: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "values.npy"
        with path.open("wb") as file:
            np.save(file, np.random.default_rng(0).standard_normal(VALUES, np.float32) + 0.5)
            os.fsync(file)  # or the disk is still being written during the first rounds

        contenders: dict[str, Callable[[], Figures]] = {
            "NumPy": lambda: with_numpy(path),
            "inspect": lambda: with_command(command, path),
            "inspect -j 1": lambda: with_command(command, path, "-j", "1"),
        }
        check_agreement(contenders["inspect"](), contenders["NumPy"]())
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            for name, run in contenders.items():
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"1 GiB of f32, {os.cpu_count()} cores, NumPy {np.__version__}, median of {ROUNDS}")
    for name, median in medians.items():
        print(f"  {name:<14}{1000 * median:6.0f} ms{medians['NumPy'] / median:7.1f}x")
    met = medians["NumPy"] >= TARGET * medians["inspect"]
    print(f"The target for inspect, {TARGET}x, is {'met' if met else 'missed'}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
