import numpy as np
import pytest

from rlf_jax import data
from tests.data.samples import settled, write_table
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
        ("22.5", "22,5", "line 3: 22,5 is two cells"),
        ("mug,22.5,", 'mug,22.5,"', "line 3: a quote"),
        ("café", '"café', "line 4: a quote"),
        ("mug", '"mug', "line 2: a quote"),
        ("split", "splits", "'splits'.*call it 'split'"),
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
    ("columns", "cells", "refused"),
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
def test_an_unquoted_decimal_comma_names_its_row(columns, cells, refused, read, tmp_path):
    rows = "".join(f"p/{n}.png,a,{cell}\n" for n, cell in enumerate(cells))
    (tmp_path / "views.csv").write_text(f"path,object,{columns}\n{rows}")
    (views,) = settled(tmp_path, "line 3: 22,5") if refused else [data.read_views(tmp_path)]
    assert len(views) == 3


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ([300, 330, 0, 30, 60], [-60, -30, 0, 30, 60]),
        ([150, 180, -150], [150, 180, 210]),
        ([0, 45, 90, 180, 225, 270, 315], [0, 45, 90, 180, 225, 270, 315]),
        ([0, 90, 180, 270, 360], [0, 90, 180, 270, 360]),
        ([200, 250, 300], [200, 250, 300]),
    ],
)
def test_a_sweep_across_the_seam_is_one_piece(typed, expected, tmp_path):
    views = data.read_views(write_table(tmp_path, [noise()] * len(typed), {"angle": typed}))
    np.testing.assert_allclose(np.degrees(views.poses), expected, atol=1e-4)
    if typed != expected:
        assert views.sweep_degrees == (expected[0], expected[-1])


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ({"angle": [0, 1.571, 3.142]}, "angle reaches only 3.14"),
        ({"angle": [0, 5.236, 10.472]}, "angle reaches only 10.5"),
        ({"azimuth": [0, 2.1, 4.2], "elevation": [30] * 3}, "azimuth reaches only 4.2"),
        ({"azimuth": [0, 90, 180], "elevation": [0.524] * 3}, "elevation reaches only 0.524"),
        ({"azimuth": [0, 90, 180], "elevation": [60, 90, 120]}, "not the zenith"),
    ],
)
def test_radians_are_refused_until_they_are_called_degrees(columns, problem, tmp_path):
    (views,) = settled(write_table(tmp_path, [noise()] * 3, columns), problem)
    if "angle" in columns:
        np.testing.assert_allclose(np.degrees(views.poses), columns["angle"], rtol=1e-6)


@pytest.mark.parametrize(
    "columns",
    [
        {"angle": [0, 5, 10]},
        {"azimuth": [0, 0, 0], "elevation": [0, 30, 60]},
        {"azimuth": [0, 90, 180], "elevation": [0, 1.5, 1], "roll": [0.013, -0.52, 1.27]},
    ],
)
def test_small_degrees_are_no_radians(columns, tmp_path):
    assert data.read_views(write_table(tmp_path, [noise()] * 3, columns)).notes == ()


def test_a_remark_may_span_lines(read):
    views = read(CLEAN.replace("split", "split,remark").replace("22.5,", '22.5,,"a,\nb, c"'))
    assert len(views) == 3 and "'remark'" in views.notes[0]


@pytest.mark.parametrize(
    ("size", "message"), [(10**9, "limit is 268,435,456"), (10**8, "not text")]
)
def test_a_table_of_zeros_is_refused_unread(size, message, tmp_path):
    with (tmp_path / "views.csv").open("wb") as stream:
        stream.truncate(size)
    with pytest.raises(ValueError, match=message):
        data.read_views(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_size": 5000}, "image_size is 5,000, and the limit is 1,024"),
        ({"image_size": 0}, "image_size must be 1 or more"),
        ({"crop": 1e-9, "background": 255}, "background from 0 to 1"),
        ({"turntable": data.Turntable(frames=10**9)}, "limit is 250,000"),
    ],
)
def test_arguments_out_of_range_are_refused(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        data.read_views(tmp_path, **options)


@pytest.mark.parametrize("typed", ["MUG", "mug.", "ｍｕｇ"])
def test_a_name_typed_two_ways_is_refused(read, typed, tmp_path):
    (tmp_path / "views.csv").write_text(CLEAN.replace("mug", typed, 1), "utf-8")
    (views,) = settled(tmp_path, f"objects '{typed}' and 'mug'")
    assert views.object_names == (typed, "mug", "café")
