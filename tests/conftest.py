import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

# Test processes share the cores, and BLAS threads that wait for each other stall them all.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or each takes 75% of a GPU.
# Most programs here run once, on tiny arrays, so optimising their machine code only costs time.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=10, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps the tests, and the commands that they start, away from the user's cache and data."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TSJAX_OFFLINE", "1")
        patch.delenv("TSJAX_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of third-party data files (ucr/, real/, formats/), which are not committed."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TSJAX_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs third-party data files: set TSJAX_TEST_DATA to their folder")
    return folder
