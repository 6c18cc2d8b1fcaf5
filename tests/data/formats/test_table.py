import numpy as np
import pytest

from rlf_jax import data
from tests.data.samples import write_table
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
def test_excels_encodings(encoding, read, tmp_path):
    clean = read(CLEAN)
    (tmp_path / "p").rename(tmp_path / "día")
    views = read(CLEAN.replace("p/", "día/"), encoding)
    assert_same_views(views, clean)
    assert views.object_names == ("mug", "café")


def test_a_tsv_is_found_in_its_folder(read, tmp_path):
    clean = read(CLEAN)
    (tmp_path / "Views.tsv").write_text(CLEAN.replace(",", "\t"), "utf-8")
    with pytest.raises(ValueError, match="name one as the data path"):
        data.read_views(tmp_path)
    (tmp_path / "views.csv").unlink()
    assert_same_views(data.read_views(tmp_path, 8), clean)


@pytest.mark.parametrize(
    ("columns", "cells", "noted"),
    [
        ("angle,condition", ["0", "22,5", "45"], True),
        ("angle,condition", ["0,day", "22,5", "45,day"], True),
        ("angle,remark", ["0,", "22,5,", "45,"], True),
        ("azimuth,elevation,roll", ["0,10", "22,5,10", "45,10"], True),
        ("azimuth,elevation,split", ["0,10,", "22,5,ood", "45,10,"], False),
        ("angle,condition", ["0,1", "22,5", "45,1"], False),
        ("azimuth,elevation,roll", ["0,10,0", "22,5,10", "45,10,0"], False),
    ],
)
def test_an_unquoted_decimal_comma_names_its_row(columns, cells, noted, read):
    rows = "".join(f"p/{n}.png,a,{cell}\n" for n, cell in enumerate(cells))
    notes = read(f"path,object,{columns}\n{rows}").notes
    assert any("line 3: 22,5 is read as two cells" in note for note in notes) == noted


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ([300, 330, 0, 30, 60], [-60, -30, 0, 30, 60]),
        ([150, 180, -150], [150, 180, 210]),
        ([0, 60, 120, 240, 300], [0, 60, 120, 240, 300]),
        ([0, 90, 180, 270, 360], [0, 90, 180, 270, 360]),
        ([200, 250, 300], [200, 250, 300]),
    ],
)
def test_a_sweep_across_the_seam_is_one_piece(typed, expected, tmp_path):
    views = data.read_views(write_table(tmp_path, [noise()] * len(typed), {"angle": typed}))
    np.testing.assert_allclose(np.degrees(views.poses), expected, atol=1e-4)
    if typed != expected:
        assert views.sweep_degrees == (expected[0], expected[-1])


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
