import gc
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from uavlai.cli import main

# Tests run side by side, where idle BLAS threads would spin. NumPy reads these when it is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# As in the command: searching the libraries' million objects for cycles is a large share of a short test.
gc.set_threshold(100_000)

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data, which is not part of the project."""
    folder = os.environ.get("UAVLAI_REAL_DATA")
    if not folder:
        pytest.skip("UAVLAI_REAL_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def sample_data():
    return Path(__file__).parents[1] / "sample_data"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder. Anything but our own errors fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
