import ast
import re
import subprocess
import sys

from tests.support import ROOT


def run(program):
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False, cwd=ROOT
    )
    assert result.returncode == 0, result.stderr


def test_every_module_imports_without_optional_libraries_and_touches_no_device_or_setting():
    run("""
import importlib, pkgutil, sys, jax
from jax._src import xla_bridge

ABSENT = ("array_record", "embreex", "igl", "lpips_nnx", "tensorflow", "tensorflow_datasets")

class Broken:
    def find_spec(self, name, path, target=None):
        if name == "flax.nnx":
            raise AttributeError("jax has changed")

sys.modules.update(dict.fromkeys(ABSENT))
sys.meta_path.insert(0, Broken())
before = dict(jax.config.values)
import rlf_jax
for module in pkgutil.walk_packages(rlf_jax.__path__, "rlf_jax."):
    importlib.import_module(module.name)
assert not xla_bridge.backends_are_initialized()
assert {name: jax.config.values[name] for name in before} == before
""")


def test_the_groups_a_steerer_and_a_model_load_no_library_that_they_do_not_need():
    run("""
import sys, rlf_jax.groups
assert not {"orbax", "tensorflow_datasets", "matplotlib"} & set(sys.modules)
from rlf_jax import load_steerer
load_steerer("sd-vae")
assert not {"rlf_jax.config", "rlf_jax.data", "rlf_jax.runs", "torch"} & set(sys.modules)
from rlf_jax import Model, load
heavy = {"rlf_jax.data.formats", "rlf_jax.render", "matplotlib", "trimesh", "lmdb", "flax.nnx"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
load("tests/fixtures/format_1")
assert "torch" not in sys.modules
""")


def test_help_and_a_mistyped_flag_do_not_wait_for_jax():
    run("""
import contextlib, sys
from rlf_jax import main
asked = [[name, flag] for name in main.COMMANDS for flag in ("--help", "--wrokdir=w")]
asked += [["--config=so2_brdf", "--wrokdir=w"], ["--config=sd_vae", "--config.sede=1"]]
for arguments in asked:
    with contextlib.suppress(SystemExit):
        main.main(["rlf", *arguments])
    assert not {"jax", "scipy", "cv2", "matplotlib"} & set(sys.modules), arguments
""")


def layers():
    """From the top down, as BUILD_NOTES.md draws them."""
    (drawn,) = re.findall(r"```\n(main.*?)```", (ROOT / "BUILD_NOTES.md").read_text(), re.S)
    return [re.findall(r"[\w.]+", layer) for layer in drawn.split("→")]


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def layer_of(module):
    return re.match(r"steering\.fitting|\w+", module)[0]


def sources():
    files = (ROOT / "rlf_jax").rglob("*.py")
    homes = ((file, layer_of(".".join(file.relative_to(ROOT / "rlf_jax").parts))) for file in files)
    return [(file, home) for file, home in homes if home[0] != "_"]


def test_imports_point_down_the_layers():
    depth = {name: index for index, layer in enumerate(layers()) for name in layer}
    for file, home in sources():
        for name in imported(file):
            package, _, rest = name.partition(".")
            if package == "rlf_jax" and (used := layer_of(rest)) != home:
                assert depth[used] > depth[home], f"{file} imports {name}"


def test_only_the_edge_knows_of_config_dicts():
    for file, home in sources():
        if any(name.startswith("ml_collections") for name in imported(file)):
            assert home in ("main", "config") or file.name == "run.py", file
