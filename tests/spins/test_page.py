"""The spin's page, in a frame of a longer page as a shop has it."""

import base64
import functools
import io
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from rlf_jax.spins import writing
from tests.spins import browser
from tests.support import slow

NAME = '</title><script>document.title = "{{ 7 * 7 }}"</script> & "é"'
LEFT, UP, RIGHT, DOWN, HOME, END = "\ue012\ue013\ue014\ue015\ue011\ue010"
PRESS, LIFT, WAIT = {"type": "pointerDown"}, {"type": "pointerUp"}, {"type": "pause"}
SLIDER = "document.querySelector('[role=slider]')"
DEGREES = f"Number({SLIDER}.getAttribute('aria-valuenow'))"
ROW = f"[...{SLIDER}.getContext('2d').getImageData(0, 120, 360, 1).data]"


def film(size=(180, 120), count=12, **options):
    """Each frame's red is two thirds of its camera's degrees. A white square is in the middle."""
    degrees = np.arange(count) * 360 / count
    frames = [Image.new("RGB", size, (round(each / 1.5), 0, 0)) for each in degrees]
    for frame in frames:
        frame.paste("white", (80, 50, 100, 70))
    return writing.Film(frames, degrees, NAME, **options)


def at(x, y=120):
    return {"type": "pointerMove", "x": x, "y": y, "duration": 0}


class Shopper:
    """Each action returns the slider's degrees, and the white square's left and right edge."""

    def __init__(self, send, folder, **options):
        self.send = send
        writing.page(film(**options), folder / "spin.html")
        frame = '<iframe src="spin.html" width=360 height=240 style="border: 0"></iframe>'
        (folder / "shop.html").write_text(f'<body style="margin: 0; height: 3000px">{frame}')
        send("/url", url=(folder / "shop.html").as_uri())
        send("/frame", id=0)

    def value(self, expression):
        return self.send("/execute/sync", script=f"return {expression}", args=[])

    def wait_until(self, condition):
        """It fails at WebDriver's timeout."""
        script = f"(function ask(done) {{ {condition} ? done() : setTimeout(ask, 9, done) }})"
        self.send("/execute/async", script=f"{script}(arguments[0])", args=[])

    def act(self, *sources):
        self.send("/actions", actions=sources)
        self.wait_until(f"Math.abs({ROW}[20] - (360 - {DEGREES}) % 360 / 1.5) < 3 && {ROW}[23]")
        white = np.flatnonzero(np.array(self.value(ROW)[1::4]) > 128)
        return pytest.approx((self.value(DEGREES), white[0], white[-1] + 1), abs=2)

    def keys(self, text):
        strokes = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        return self.act({"type": "key", "id": "keys", "actions": strokes})

    def point(self, kind, *paths, button=0):
        sources = [
            {"type": "pointer", "id": f"{kind}{number}", "parameters": {"pointerType": kind}}
            | {"actions": [step | {"button": button} for step in path]}
            for number, path in enumerate(paths)
        ]
        return self.act(*sources)

    def click(self, label):
        button = self.value(f"""document.querySelector('[aria-label="{label}"]')""")
        return self.point("mouse", [at(0, 0) | {"origin": button}, PRESS, LIFT])

    def wheel(self, pixels):
        scroll = {"type": "scroll", "x": 180, "y": 120, "deltaX": 0, "deltaY": pixels}
        return self.act({"type": "wheel", "id": "wheel", "actions": [scroll]})


@pytest.fixture(scope="module", params=["chromium", slow("firefox")])
def send(request):
    with browser.started(request.param) as send:
        yield send


def test_it_fits_its_frame_and_turns_and_zooms_by_mouse_and_keys(send, tmp_path):
    shopper = Shopper(send, tmp_path)
    assert shopper.value(f"[document.title, {SLIDER}.ariaLabel]") == [NAME] * 2
    drag = [at(100), PRESS, at(190), LIFT]
    assert shopper.point("mouse", drag) == (90, 160, 200)
    assert shopper.point("mouse", drag, button=2) == (90, 160, 200)
    for keys, degrees in {END: 330, HOME: 0, UP + RIGHT: 60, DOWN + LEFT + LEFT: 330}.items():
        assert shopper.keys(keys) == (degrees, 160, 200)

    assert shopper.point("mouse", [at(160), PRESS, LIFT, PRESS, LIFT]) == (330, 160, 260)
    assert shopper.point("mouse", drag) == (330, 250, 350)
    assert shopper.click("Turn right") == (0, 250, 350)
    assert shopper.click("Reset the zoom") == (0, 160, 200)
    assert shopper.keys("+" + RIGHT) == (30, 150, 210)
    assert shopper.wheel(-100) == (30, 141, 219)
    assert shopper.value("performance.getEntriesByType('resource').length") == 0

    shopper.keys("0")
    assert shopper.wheel(40) == (30, 160, 200)
    send("/frame", id=None)
    shopper.wait_until("scrollY > 0")


def test_a_second_finger_keeps_the_view_and_a_pinch_zooms(send, tmp_path):
    shopper = Shopper(send, tmp_path)
    first = [at(40), PRESS, at(70), at(100), WAIT, WAIT, WAIT, at(130), at(160), LIFT]
    second = [WAIT, WAIT, WAIT, at(300), PRESS, WAIT, LIFT]
    assert shopper.point("touch", first, second) == (120, 160, 200)
    spread = ([at(180 + 40 * x), PRESS, at(180 + 60 * x), at(180 + 80 * x), LIFT] for x in (-1, 1))
    assert shopper.point("touch", *spread) == (120, 140, 220)


def test_autoplay_stops_at_a_touch(send, tmp_path):
    shopper = Shopper(send, tmp_path, count=72, autoplay=True)
    shopper.wait_until(f"{DEGREES} > 5")
    touched = shopper.point("touch", [at(100), PRESS, LIFT])
    assert shopper.point("mouse", [WAIT | {"duration": 400}]) == touched.expected


def test_a_button_enters_and_leaves_full_screen(send, tmp_path):
    shopper = Shopper(send, tmp_path)
    for condition in ("innerWidth > 600", "innerWidth == 360"):
        button = shopper.value("document.querySelector('[aria-label=\"Full screen\"]')")
        send(f"/element/{next(iter(button.values()))}/click")
        shopper.wait_until(f"{condition} && {SLIDER}.width == innerWidth")


def test_autoplay_respects_reduced_motion(send, tmp_path, request):
    if request.node.callspec.id != "chromium":
        pytest.skip("only Chromium can change this setting while it runs")
    emulate = functools.partial(send, "/goog/cdp/execute", cmd="Emulation.setEmulatedMedia")
    request.addfinalizer(lambda: emulate(params={"features": []}))
    emulate(params={"features": [{"name": "prefers-reduced-motion", "value": "reduce"}]})
    shopper = Shopper(send, tmp_path, count=72, autoplay=True)
    assert shopper.point("mouse", [WAIT | {"duration": 400}]) == (0, 160, 200)


def test_small_frames_from_all_round_come_first_and_then_every_full_one(tmp_path):
    writing.page(film((640, 128), 36), tmp_path / "a.html")
    found = re.findall(r'receive\(\d+, "[^,]*,(.*)"', (tmp_path / "a.html").read_text("utf-8"))
    pictures = [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]
    assert [picture.width for picture in pictures] == [320] * 18 + [640] * 36
    degrees = [1.5 * picture.getpixel((5, 5))[0] for picture in pictures]
    assert np.diff([*sorted(degrees[:9]), 360]).max() < 50
    assert_allclose(sorted(degrees[18:]), np.arange(0, 360, 10), atol=4)
