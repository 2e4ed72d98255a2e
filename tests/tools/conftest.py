import json
import os
import subprocess
from pathlib import Path

import pytest
from diff_cases import safetensors

BUILD = Path(os.environ.get("TENSORVIGIL_BUILD", Path(__file__).parents[2] / "build/command"))


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def command():
    return os.environ.get("TENSORVIGIL_COMMAND", str(BUILD / "tools/tensorvigil"))


@pytest.fixture(scope="session")
def tensorvigil(command):
    """Runs the command, and checks its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [command, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
            **options,
        )
        assert done.returncode == status, done.stdout[-2000:] + done.stderr
        return done

    return run


@pytest.fixture
def diff(tensorvigil, tmp_path):
    """The JSON of a diff, whose sides are paths or dictionaries of arrays in their order."""

    def run(reference, ours, *options, status):
        sides = [
            safetensors(tmp_path / f"{name}.safetensors", side) if isinstance(side, dict) else side
            for name, side in (("reference", reference), ("run", ours))
        ]
        done = tensorvigil("diff", *sides, "--json", *options, status=status)
        return done.stderr if status == 2 else json.loads(done.stdout)

    return run


@pytest.fixture
def profiled(build, tmp_path):
    """The trace of 200 steps under the profiles of memory, kernels, devices and energy."""
    path = tmp_path / "profiled.jsonl"
    subprocess.run([build / "tests/tools/profiles", path], check=True, timeout=120)
    return path
