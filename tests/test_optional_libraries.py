import subprocess
import sys

PROGRAM = """
import importlib, pkgutil, sys

ABSENT = ("array_record", "embreex", "igl", "lpips_nnx", "tensorflow", "tensorflow_datasets")

class Broken:
    def find_spec(self, name, path, target=None):
        if name == "flax.nnx":
            raise AttributeError("jax has changed")

sys.modules.update(dict.fromkeys(ABSENT))
sys.meta_path.insert(0, Broken())
import rlf_jax
for module in pkgutil.walk_packages(rlf_jax.__path__, "rlf_jax."):
    importlib.import_module(module.name)
"""


def test_every_module_imports_where_optional_libraries_are_absent_or_broken():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
