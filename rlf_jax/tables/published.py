"""The figures that the paper prints, to stand beside those that we measure."""

# The paper's names for the rows, and the method of a run that each one is.
METHODS = {"NFT": "base_finetuned", "Ours": "flow_finetuned"}

Figures = dict[str, str]  # With the digits that it prints.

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

# By dataset and split: NFT, and then the paper's own method.
_TABLE_1 = {
    ("abo", "test"): ("0.0667 11.85 7.3e-4 0.0079", "0.0565 12.57 1.9e-4 0.0010"),
    ("abo", "ood"): ("0.0641 12.14 8.1e-4 0.0088", "0.0564 12.73 2.1e-4 0.0012"),
    ("modelnet", "ood"): ("0.1079 10.09 7.2e-4 0.1746", "0.1018 10.43 4.1e-4 0.0430"),
    ("smallnorb", "ood"): ("0.0052 23.13 7.9e-5 0.2429", "0.0050 23.28 4.8e-5 0.0728"),
    ("day_to_night", "test"): ("0.0056 22.73 1.9e-4 0.0456", "0.0039 24.32 1.5e-4 0.0163"),
    ("day_to_night", "ood"): ("0.0079 21.80 3.4e-4 0.0776", "0.0065 22.84 2.6e-4 0.0269"),
    ("brdf", "test"): ("0.0382 16.04 8.9e-4 0.0556", "0.0296 17.38 6.7e-4 0.0172"),
    ("brdf", "ood"): ("0.0480 17.71 1.4e-3 0.0859", "0.0404 19.19 1.1e-3 0.0271"),
    ("rotmnist", "test"): ("0.0016 28.21 3.9e-5 0.0032", "0.0013 29.02 3.7e-5 0.0030"),
    ("rotmnist", "ood"): ("0.0016 28.17 3.9e-5 0.0032", "0.0013 28.99 3.7e-5 0.0030"),
}
_TABLES_2_AND_3 = {
    2: {
        "SpatialVAE": "15.59 0.0373 0.1561 0.6664",
        "GIAE": "19.88 0.0146 0.1000 0.8289",
        "LGA": "24.13 0.0049 0.0385 0.9427",
        "NFT": "28.21 0.0016 0.0035 0.9953",
        "Ours": "29.02 0.0013 0.0030 0.9961",
    },
    3: {
        "LGA": "17.59 0.0174 0.270 0.785",
        "ENR": "18.07 0.0156 0.262 0.800",
        "NFT": "23.13 0.0052 0.272 0.811",
        "Ours": "23.28 0.0050 0.247 0.802",
    },
}


def of_dataset(name: str) -> dict[tuple[str, str], Figures]:
    """Its rows of table 1, by split and method."""
    return {
        (split, method): dict(zip(_OF_DATASETS, row.split(), strict=True))
        for (dataset, split), rows in _TABLE_1.items()
        for method, row in zip(METHODS, rows, strict=True)
        if dataset == name
    }


def of_method(number: int, name: str) -> Figures:
    """Its row of table 2 or 3, which is empty for a method that the paper does not have."""
    return dict(zip(_OF_METHODS, _TABLES_2_AND_3[number].get(name, "").split(), strict=False))
