import numpy as np
import pytest

from rlf_jax import data
from tests.support import assert_same_views, noise, save

CLEAN = "path,object,angle,split\np/0.png,mug,0,\np/1.png,mug,22.5,\np/2.png,café,-45,ood\n"


@pytest.fixture
def read(tmp_path):
    for number in range(3):
        save(tmp_path / "p" / f"{number}.png", noise(number))

    def read(text, encoding="utf-8"):
        (tmp_path / "views.csv").write_bytes(text.encode(encoding))
        return data.read_views(tmp_path, 8)

    return read


def test_a_clean_table(read):
    views = read(CLEAN)
    np.testing.assert_array_equal(views.images, [noise(number) for number in range(3)])
    np.testing.assert_allclose(np.degrees(views.poses), [0, 22.5, -45], rtol=1e-6)
    assert (views.object_names, views.objects.tolist()) == (("mug", "café"), [0, 0, 1])
    assert views.notes == ()


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace("22.5", "22,5"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "blank columns": CLEAN.replace("\n", ",,\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.replace("path,object,angle", "Path,OBJECT,Angle (°)").replace("ood", "OOD"),
    "typography": CLEAN.replace("-45", "−45°"),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "short rows": CLEAN.replace(",\n", "\n"),
    "other order": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("form", SAVED)
def test_as_people_save_it(form, read):
    assert_same_views(read(SAVED[form]), read(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("p/1.png", "p/9.png", r"line 3: there is no image .*9\.png"),
        ("p/1.png", "p/0.png", "line 3: 0.png is already listed"),
        ("22.5", "NaN", "line 3: the angle 'NaN'"),
        ("22.5", "", "line 3: the angle is empty"),
        ("22.5", "22,5", "line 3: the split '5'"),
        ("-45,ood", "-45,5,ood", "line 4: 5 cells under 4 columns"),
        ("mug,0", ",0", "line 2: the object is empty"),
        ("angle", "azimuth", "exactly one way"),
        ("split", "angle", "appears twice"),
        ("object", "thing", "no header row"),
    ],
)
def test_a_fault_is_named(old, new, message, read):
    with pytest.raises(ValueError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(encoding, read):
    with pytest.raises(ValueError, match="save it as UTF-8"):
        read(CLEAN, encoding)


def test_radians_and_unused_columns_get_a_warning(read):
    views = read("path,object,angle,conditon\np/0.png,a,0,day\np/1.png,a,3.14,day\n")
    assert "radians" in views.notes[0]
    assert "'conditon'" in views.notes[1]
    assert np.degrees(views.poses[1]) == pytest.approx(3.14)


@pytest.mark.parametrize("typed", ["MUG", "mug.", "ｍｕｇ"])
def test_a_name_typed_two_ways_is_noted(read, typed):
    views = read(CLEAN.replace("mug", typed, 1))
    assert views.object_names == (typed, "mug", "café")
    assert "object names differ only in" in views.notes[0]
