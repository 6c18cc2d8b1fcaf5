"""The paper's table 1, from finished runs.

python -m benchmarks.table1 runs/so2_brdf runs/so3_custom
"""

import argparse
import pathlib

from benchmarks import runs

_COLUMNS = {
    "mse": ("MSE", "#.3g"),
    "psnr": ("PSNR", ".2f"),
    "psnr_standardised": ("standardised", ".2f"),
    "latent_error": ("latent error", "#.3g"),
    "angle_error": ("angle error", "#.3g"),
    "angle_error_degrees": ("degrees", ".2f"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdirs", nargs="+", type=pathlib.Path)
    rows = [["run", "split", *(heading for heading, _ in _COLUMNS.values())]]
    for folder in parser.parse_args().workdirs:
        for split, methods in runs.metrics_of(folder)["splits"].items():
            base, flow = methods["base_finetuned"], methods["flow_finetuned"]
            cells = [f"{base[k]:{spec}} → {flow[k]:{spec}}" for k, (_, spec) in _COLUMNS.items()]
            if split != "val":
                rows.append([folder.name, split, *cells])
    print("Each cell is base_finetuned → flow_finetuned.\n")
    runs.print_table(rows)


if __name__ == "__main__":
    main()
