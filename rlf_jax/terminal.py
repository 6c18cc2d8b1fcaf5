"""Progress bars that do not flood a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(name: str, unit: str, **options: Any) -> tqdm:
    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=name, unit=unit, mininterval=seconds, maxinterval=60, **options)
