import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the test data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def cli():
    """Run ``ardask ARGS`` as a user does; unless ``ok=False`` it must succeed. It must never show a traceback."""

    def run(*args, ok=True, **options):
        command = [sys.executable, "-m", "ardask", *map(str, args)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == ok, result.stdout + result.stderr
        return result

    return run
