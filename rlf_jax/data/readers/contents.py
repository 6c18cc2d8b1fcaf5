"""Reading a dataset's own files, with errors that name them."""

import gzip
import json
import pathlib
import zlib
from typing import Any

from rlf_jax.errors import UserError


def read_text(file: pathlib.Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f'{file} is not UTF-8; save it as UTF-8 ("CSV UTF-8" in Excel)') from error


def read_json_list(file: pathlib.Path, key: str) -> list[dict[str, Any]]:
    """The list of records that a JSON file keeps under `key`."""
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is not valid JSON in UTF-8 or UTF-16: {error}") from error
    records = content.get(key) if isinstance(content, dict) else None
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise UserError(f'{file} has no list of objects named "{key}"')
    return records


def read_bytes(file: pathlib.Path) -> bytes:
    """The content, unpacked if the name ends in `.gz`."""
    try:
        return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{file} is damaged or not gzipped: {error}") from error
