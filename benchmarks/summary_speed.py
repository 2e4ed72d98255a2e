"""Times `tensorvigil summary` against json.loads on the same lines, at 100 MB and at 1 GB.

Usage: summary_speed.py COMMAND TRACE_MAKER
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def summarise(command: str, trace: Path, *flags: str) -> tuple[float, float]:
    """Seconds, and the peak resident size in MiB."""
    start = time.perf_counter()
    job = subprocess.Popen([command, "summary", str(trace), *flags], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(job.pid, 0)
    job.returncode = os.waitstatus_to_exitcode(status)
    if job.returncode not in (0, 1):
        sys.exit(f"summary failed on {trace}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def parse(trace: Path) -> float:
    start = time.perf_counter()
    with trace.open(encoding="utf-8") as lines:
        for line in lines:
            json.loads(line)
    return time.perf_counter() - start


def main(command: str, maker: str) -> None:
    print("Speed is json.loads' time over ours, so the target is 1.")
    print(f"{'trace of':<11}{'MB':>6}{'MB/s':>7}{'speed':>7}{'--json':>8}{'MiB':>6}{'--json':>8}")
    for pipeline in ("guard", "training", "everything"):
        for megabytes in (100, 1000):
            with tempfile.TemporaryDirectory() as folder:
                trace = Path(folder, "run.jsonl")
                subprocess.run([maker, pipeline, str(trace), str(megabytes)], check=True)
                rounds = [
                    (parse(trace), summarise(command, trace), summarise(command, trace, "--json"))
                    for _ in range(3 if megabytes == 100 else 1)
                ]
            python = min(each[0] for each in rounds)
            text, text_memory = min(each[1] for each in rounds)
            full, full_memory = min(each[2] for each in rounds)
            print(
                f"{pipeline:<11}{megabytes:>6}{megabytes / text:>7.0f}{python / text:>7.2f}"
                f"{python / full:>8.2f}{text_memory:>6.0f}{full_memory:>8.0f}",
                flush=True,
            )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
