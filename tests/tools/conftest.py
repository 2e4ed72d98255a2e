import os
import subprocess
from pathlib import Path

import pytest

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
