import json

import matplotlib.pyplot as plt

from tests.support import ROOT


def test_the_tutorial_runs_and_draws_the_pictures_that_it_shows(monkeypatch):
    """Its last cell asserts that the flow removes the error."""
    cells = json.loads((ROOT / "docs/tutorials/method.ipynb").read_text("utf-8"))["cells"]
    drawn, names = [], {"__name__": __name__}
    monkeypatch.setattr(plt, "show", lambda: (drawn.append(plt.gcf().canvas.draw()), plt.close()))
    plt.switch_backend("agg")
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        drawn.clear()
        exec("".join(cell["source"]), names)
        assert len(drawn) == sum("image/png" in x.get("data", {}) for x in cell["outputs"])
    assert names["after"] < names["before"] / 5
