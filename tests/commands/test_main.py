import types

import pytest
from PIL import Image

from rlf_jax import main
from tests.support import metrics_of, noise, refusal, rlf, save

SMOKE = "--config=so2_brdf:smoke"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "choose a config"),
        (["trian"], "no command 'trian'"),
        (["--config=so2_bdrf"], "no config 'so2_bdrf'"),
        (["--config=so2_brdf:tiny"], "no preset 'tiny'"),
        ([SMOKE, "--config.flow.stesp=3"], "did you mean flow.steps?"),
        ([SMOKE, "--config.flow.steps=many"], "many"),
        ([SMOKE, "--config.flow.steps=-1"], "flow.steps must be 0 or more"),
        ([SMOKE, "--config.flow.learning_rate=nan"], "must be above 0"),
        ([SMOKE, "--config.flow.solver=rk"], "must be one of euler"),
        ([SMOKE, "--config.data.image_size=30"], "multiple of 4"),
        ([SMOKE, "--config.data.image_size=4096"], "from 8 to 1024"),
        ([SMOKE, "--config.network.plain_conv.widths[5]=3"], 'widths="(32, 64)"'),
        ([SMOKE, "--config.network.plain_conv.widths=(3, 4"], "widths"),
        ([SMOKE, "--config.network.plain_conv.widths=wide"], "tuple of positive integers"),
        ([SMOKE, "--config.network.plain_conv.widths={[]}"], "widths"),
        ([SMOKE, "--config.flow.steps[0]=3"], "cannot be set"),
        ([SMOKE, "--config.flow=3"], "no field flow"),
        ([SMOKE, "--config.flow.steps"], "flow.steps"),
        ([SMOKE, "--noconfig.flow.steps"], "flow.steps"),
        ([SMOKE, "--flagfile=nowhere"], "nowhere"),
        ([SMOKE, f"--config.flow.steps={10**400}"], "the limit is 2,000,000,000"),
        ([SMOKE, "--config.data.render.objects=1000000000"], "the limit is 1,000,000"),
        ([SMOKE, "--config.data.path=nowhere"], "nowhere does not exist"),
        ([SMOKE, "--config.latent.group=so3"], "try --config=so2_custom"),
        ([SMOKE, "--wrokdir=w"], "wrokdir"),
        ([SMOKE, "--process_id=1"], "go together"),
        (["--config=so2_custom"], "--config.data.path=PATH"),
        (["evaluate", "--workdir=nowhere"], "not a workdir"),
        (["synthesize", "--workdir=w", "--out=a.gif"], "--image"),
        (["inspect"], "--data=PATH"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*arguments)
    assert not list(tmp_path.iterdir())


START = "from rlf_jax import config\ndef get_config():\n    c = config.defaults()\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.json", '{"seed": 0, "lpips": false}', "is not a config"),
        ("a.py", START + "    c.seed = sede\n", "a.py, line 4: NameError: name 'sede'"),
        ("a.py", START + "    c.seed = 'x'\n", "a.py, line 4: TypeError"),
        ("a.py", START + "    c.sede = 1\n", "a.py, line 4: AttributeError"),
        ("a.py", START + "    c.seed = = 1\n", "a.py, line 4: SyntaxError"),
        ("a.py", START + "    config.named('b')\n", "a.py, line 4: there is no config 'b'"),
        ("a.py", "\nimport no_such_module\n", "a.py, line 2: ModuleNotFoundError"),
        ("a.py", "\0\1", "in the config"),
        ("a.py", "", "defines no get_config()"),
        ("a.py", START, "must return a ConfigDict, got NoneType"),
        ("a.py", START + "    del c.unlock().flow\n    return c", "has no flow"),
        ("a.py", START + "    c.seed = None\n    return c", "seed must be set"),
    ],
)
def test_a_faulty_config_file_is_one_line(name, text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(text)
    assert message in refusal(f"--config={name}")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: text}


@pytest.mark.parametrize("command", main.COMMANDS)
def test_help(command):
    assert "flags:\n  --" in rlf(command, "--help").stdout


def test_evaluate_repeats_the_scores(so2_copy):
    before = metrics_of(so2_copy)
    (so2_copy / "metrics.json").unlink()
    assert "ood (unseen objects)" in rlf("evaluate", f"--workdir={so2_copy}").stdout
    assert metrics_of(so2_copy) == before


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("eth-80", "ood         328 views of 8 objects"),
        ("coil-20", "objects     20, with 72 views each"),
        ("lego", "there is no ood split: the data has a single object"),
    ],
)
def test_inspect(name, line, real_data, tmp_path):
    assert line in rlf("inspect", f"--data={real_data / name}", f"--out={tmp_path}/a.png").stdout
    with Image.open(tmp_path / "a.png") as sheet:
        assert sheet.convert("L").getextrema() == (0, 255)


STEERER = """from ml_collections import ConfigDict
def get_config():
    return ConfigDict({"steerer": {"width": 8}, "data": {"path": ""}})
"""


def test_only_training_takes_a_steerers_config_or_workdir(tmp_path, monkeypatch):
    calls = []
    pipeline = types.SimpleNamespace(main=lambda *arguments: calls.append(arguments))
    monkeypatch.setattr("rlf_jax.commands.train.steering", pipeline)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.py").write_text(STEERER)
    rlf("--config=s.py", "--config.steerer.width=4")
    ((config, workdir),) = calls
    assert (config.steerer.width, str(workdir)) == (4, str(tmp_path / "runs" / "s"))
    assert "did you mean steerer.width?" in refusal("--config=s.py", "--config.steerer.wdth=4")
    assert "a steerer's config" in refusal("inspect", "--config=s.py")
    (tmp_path / "config.json").write_text('{"format": 1, "steerer": {}}')
    assert "holds a steerer" in refusal("evaluate", "--workdir=.")


def test_the_weights_of_an_own_part_are_never_spelt_out(tmp_path):
    (tmp_path / "mine.py").write_text(f"""
import pathlib, rlf_jax
class Heavy:
    def __reduce_ex__(self, _):
        pathlib.Path({str(tmp_path / "spelt")!r}).touch()
        return str, ()
    def __call__(self, images):
        raise ValueError("mine was called")
def get_config():
    config = rlf_jax.config.named("sd_vae")
    config.own.encode = config.own.decode = Heavy()
    return config
""")
    for seed in range(4):
        save(tmp_path / "photos" / f"{seed}.png", noise(seed))
    flags = f"--config.data.path={tmp_path / 'photos'}", f"--workdir={tmp_path / 'w'}"
    assert "mine was called" in refusal(f"--config={tmp_path / 'mine.py'}", *flags)
    assert not (tmp_path / "spelt").exists()
