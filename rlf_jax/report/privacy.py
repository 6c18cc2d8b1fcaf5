"""Scores and reports are made to be shared, so they name files and not this machine's folders."""

import os
import re
from typing import Any

from rlf_jax.config.settings import PATH_FIELDS, Settings

_ROOT = re.compile(r"(?<![\w./\\])(?:[A-Za-z]:)?(?=[/\\]\S)")


def without_folders(text: str) -> str:
    """Each absolute path loses the folders that lead to its last name, spaces and all."""
    for start in reversed([root.start() for root in _ROOT.finditer(text)]):
        ends = [start + slash.end() for slash in re.finditer(r"[/\\](?=\S)", text[start:])]
        end = max((end for end in ends if os.path.isdir(text[start:end])), default=start)
        text = text[:start] + text[end:]
    return text


def summary(scores: dict[str, Any]) -> dict[str, Any]:
    """What `metrics.json` holds, with its sentences made fit to share."""
    lists = {key: list(map(without_folders, scores[key])) for key in ("notes", "warnings")}
    return scores | lists | {"data": without_folders(scores["data"])}


def config(settings: Settings) -> dict[str, Any]:
    paths = {name: settings.fields()[name].rstrip("/\\") for name in PATH_FIELDS}
    return settings.with_fields({k: os.path.basename(x) for k, x in paths.items()}).stored()
