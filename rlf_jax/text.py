"""From the bytes of a user's file to text."""

import ftfy

from rlf_jax.errors import UserError


def decoded(content: bytes, name: object) -> str:
    """UTF-8, UTF-16 or Windows' cp1252, with every line ending as a newline."""
    try:
        text, _ = ftfy.guess_bytes(content)
    except UnicodeError as error:
        raise UserError(f"{name} is damaged, or is not text") from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
