import atexit
import gc
import ipaddress
import os
import pathlib
import shutil
import signal
import socket

import filelock
import jax
import pytest

from tests import shapes

shapes.install()

from tests.support import SHARP, TINY, WITH_REPORT, rlf  # noqa: E402

# Compiling outlasts running by far at the tests' sizes, and these make it eight times as quick.
# They are in the environment, so that a test's subprocesses compute the same bits. One smoke job
# of .ci/run uses XLA as users have it.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
jax.config.update("jax_disable_most_optimizations", True)
if jax.__version_info__ < (0, 11):
    _QUICK = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {_QUICK}".strip()
# JAX's caches hold millions of objects, and every full collection walks them all.
gc.set_threshold(100_000, 20, 100)
# A suite started in the background is deaf to Ctrl-C, and would pass that on to its processes.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """Workers take a core each, so a library's idle threads would only spin in the others' way."""
    if config.getoption("numprocesses", None):
        os.environ.update(OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")


def pytest_collection_modifyitems(items):
    """Puts the files that use the costly runs side by side, so that one worker traces those."""
    costly = {item.path for item in items if {"sharp_run", "so3_run"} & {*item.fixturenames}}
    items.sort(key=lambda item: item.path not in costly)


def pytest_sessionfinish():
    gc.freeze()  # Or pytest's last collections outlast xdist's patience, and are interrupted.
    if "PYTEST_XDIST_WORKER" in os.environ:
        atexit.register(os._exit, 0)  # Its results are sent, and freeing JAX's caches is slow.


@pytest.fixture(scope="session", autouse=True)
def shared_folder(tmp_path_factory):
    """One folder for all workers. It holds the caches, so the user's own are left alone."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RLF_CACHE_DIR", str(folder / "cache"))
        patch.setenv("TFDS_DATA_DIR", str(folder / "tfds"))
        # Subprocesses get the same, so that they find what has been compiled.
        for name, value in {
            "jax_compilation_cache_dir": str(folder / "cache" / "xla"),
            "jax_persistent_cache_min_compile_time_secs": 0.05,
            # Python's stack for each operation, which only XLA's profiler shows.
            "jax_traceback_in_locations_limit": 0,
            # The tolerances are float32's, and accelerators default to fewer bits.
            "jax_default_matmul_precision": "highest",
        }.items():
            jax.config.update(name, value)
            patch.setenv(name.upper(), str(value))
        yield folder


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    connect = socket.socket.connect

    def loopback_only(self, address):
        if self.family != socket.AF_UNIX and not ipaddress.ip_address(address[0]).is_loopback:
            pytest.fail(f"a test tried to reach {address}")
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", loopback_only)


@pytest.fixture(autouse=True)
def annotated_shapes():
    yield
    if misfits := shapes.new_misfits():
        pytest.fail("\n".join(["Wrong shape annotations:", *misfits]), pytrace=False)


@pytest.fixture
def strict_ranks():
    with jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("RLF_TEST_DATA"):
        pytest.skip("RLF_TEST_DATA does not name the folder of real datasets")
    return pathlib.Path(os.environ["RLF_TEST_DATA"]).resolve()


def _trained_once(folder, *flags):
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "report.html").exists():
            rlf(*flags, f"--workdir={folder}")
    return folder


@pytest.fixture(scope="session")
def so2_run(shared_folder):
    """A finished run of `TINY`. Tests that change it take `so2_copy`."""
    return _trained_once(
        shared_folder / "so2_run", *TINY, WITH_REPORT, "--config.run.validation_steps=10"
    )


@pytest.fixture(scope="session")
def so3_run(shared_folder):
    return _trained_once(shared_folder / "so3_run", "--config=so3_modelnet:smoke")


@pytest.fixture(scope="session")
def sharp_run(shared_folder):
    """A field latent, several sources and a detail stage."""
    return _trained_once(shared_folder / "sharp_run", *SHARP, WITH_REPORT)


@pytest.fixture
def so2_copy(so2_run, tmp_path):
    return shutil.copytree(so2_run, tmp_path / "copy")
