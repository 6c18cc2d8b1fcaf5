"""The figures that the paper prints, to stand beside those that we measure."""

import csv
import pathlib

# The paper's names for the rows, and the method of a run that each one is.
METHODS = {"NFT": "base_finetuned", "Ours": "flow_finetuned"}


_OF_DATASETS = ("mse", "psnr", "latent_error", "angle_error")
_OF_METHODS = ("psnr", "mse", "lpips", "ssim")
MEASURES = {1: _OF_DATASETS, 2: _OF_METHODS, 3: _OF_METHODS}
DATASETS = {
    "abo": "ABO",
    "modelnet": "ModelNet10-SO(3)",
    "smallnorb": "smallNORB",
    "day_to_night": "ABO Day-to-Night",
    "brdf": "ComplexBRDFs",
    "rotmnist": "RotatedMNIST",
}
CAPTIONS = {
    1: "Table 1: novel views, without and with the correction",
    2: "Table 2: turns in the plane. The paper's figures are for RotatedMNIST",
    3: "Table 3: turns out of the plane. The paper's figures are for smallNORB",
}


def rows(number: int, **labels: str) -> list[dict[str, str]]:
    """The rows of a table that have this `dataset` or `method`, with the digits that it prints."""
    text = pathlib.Path(__file__).with_suffix(".csv").read_text()
    wanted = {"table": str(number), **labels}
    return [row for row in csv.DictReader(text.splitlines()) if wanted.items() <= row.items()]
