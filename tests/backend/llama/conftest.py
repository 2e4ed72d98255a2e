import os
import subprocess
from pathlib import Path

import pytest


def runner(variable):
    """Runs the program that the variable names, and checks its exit status."""

    def run(*arguments, status=0):
        done = subprocess.run(
            [os.environ[variable], *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=300,
            check=False,
        )
        assert done.returncode == status, done.stdout[-2000:] + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def tensorvigil():
    return runner("TENSORVIGIL_COMMAND")


@pytest.fixture(scope="session")
def llama_check():
    return runner("TENSORVIGIL_LLAMA_CHECK")


@pytest.fixture(scope="session")
def model():
    return Path(os.environ["TENSORVIGIL_GGUF_MODEL"])
