"""The largest inputs that are taken. docs/limits.md lists them."""

import json
from typing import Any

from rlf_jax.errors import UserError

JSON_BYTES = 256 * 2**20
EXPORT_BYTES = 8 * 2**30


def check(count: float, most: float, what: str) -> None:
    """Refuses a `count` past its limit. `what` reads well before "is 5"."""
    if count > most:
        raise UserError(f"{what} is {count:,}, and the limit is {most:,}")


def parse_json(content: bytes, name: object) -> Any:
    """The value in a JSON document, or one line that names it."""
    check(len(content), JSON_BYTES, f"the size of {name} in bytes")
    try:
        return json.loads(content)
    except RecursionError as error:
        raise UserError(f"{name} is nested too deeply") from error
    except ValueError as error:
        raise UserError(f"{name} is damaged, or is not JSON: {error}") from error
