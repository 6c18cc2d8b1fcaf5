import subprocess
import sys


def run(program):
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr


def test_the_groups_load_no_heavy_library():
    run("""
import sys, rlf_jax.groups
assert not {"orbax", "tensorflow_datasets", "matplotlib"} & set(sys.modules)
""")


def test_no_import_touches_a_device_or_a_setting():
    run("""
import importlib, pkgutil, jax
from jax._src import xla_bridge
before = dict(jax.config.values)
import rlf_jax
for module in pkgutil.walk_packages(rlf_jax.__path__, "rlf_jax."):
    importlib.import_module(module.name)
assert not xla_bridge.backends_are_initialized()
assert {name: jax.config.values[name] for name in before} == before
""")
