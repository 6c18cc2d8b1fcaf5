"""Writing files: whole or not at all, and never over one that the command has read."""

import contextlib
import dataclasses
import functools
import json
import os
import pathlib
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from typing import IO, Any

from etils import epath

from rlf_jax.errors import UserError

PARTIAL_SUFFIX = ".partial"

Path = str | os.PathLike[str]
_Identity = tuple[int, int, int]


@dataclasses.dataclass
class _Ledger:
    """What one command has read, and what it means to write."""

    read: set[_Identity] = dataclasses.field(default_factory=set)
    outputs: set[Path] = dataclasses.field(default_factory=set)


_ledgers: list[_Ledger] = []


@contextlib.contextmanager
def guarding_inputs() -> Iterator[None]:
    """Notes each file that Python opens for reading, so that `replacing` can refuse it.

    Only the command line turns this on, since it takes an audit hook of the whole process.
    """
    _watch_opened_files()
    _ledgers.append(_Ledger())
    try:
        yield
    finally:
        _ledgers.pop()


def note_read(paths: Iterable[Path]) -> None:
    """Adds inputs that Python does not open: those of a C library, or those that a cache spares.

    It refuses at once if one of them has been announced as an output.
    """
    for ledger in _ledgers:
        ledger.read.update(filter(None, map(_identity, paths)))
        for output in ledger.outputs:
            _refuse_input(output)


def announce_output(path: Path) -> None:
    """Has `path` refused as soon as it proves to be an input, and not only when it is written."""
    _refuse_input(path)
    for ledger in _ledgers:
        ledger.outputs.add(path)


def peek(path: Path, size: int) -> bytes:
    """A file's first bytes. Looking at them does not make it an input."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path, *, is_ours: bool = False) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is complete.

    A file that the command has read is refused, unless it `is_ours`: a record that we keep current.
    """
    target = epath.Path(path)
    partial = target.with_name(_partial_name(target.name))
    try:
        with partial.open("wb") as output:
            if os.path.isfile(target):  # A private file stays private.
                shutil.copymode(target, partial)
            yield output
        if not is_ours:
            _refuse_input(path)
        partial.replace(target)
    except OSError as error:
        # A full disk names no file, and the partial one means nothing to the user.
        if error.errno and str(error.filename or partial) == str(partial):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink(missing_ok=True)


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[pathlib.Path]:
    """A folder whose files move into `folder`, which is new or empty, once all are written."""
    target = pathlib.Path(os.path.realpath(folder))
    partial = target.with_name(f".{_partial_name(target.name)}")
    try:
        partial.mkdir(parents=True)
        yield partial
        if not target.exists():
            partial.rename(target)
        elif any(target.iterdir()):
            raise UserError(f"{folder} is not empty; name a new folder")
        else:  # It may be the working directory or a mount, so it stays.
            for file in partial.iterdir():
                shutil.move(file, target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as output:
        output.write(text.encode(errors="replace"))


def write_json(path: Path, content: Any) -> None:
    """Writes one of our own records, which may have been read in order to update it."""
    with replacing(path, is_ours=True) as output:
        output.write(json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def _partial_name(name: str) -> str:
    return f"{name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}"


def _refuse_input(path: Path) -> None:
    if any(_identity(path) in ledger.read for ledger in _ledgers):
        raise UserError(f"writing {path} would overwrite the input of that name; choose another")


def _identity(path: Path) -> _Identity | None:
    """The same for every name of a file. The time tells it from a later file with its inode."""
    try:
        state = os.stat(os.path.realpath(path) if ".." in str(path) else path)
    except (OSError, ValueError):
        return None
    return state.st_dev, state.st_ino, state.st_mtime_ns


@functools.cache
def _watch_opened_files() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _ledgers and event == "open":
            path, mode, _ = arguments
            if mode and "r" in mode and (identity := _identity(path)):
                _ledgers[-1].read.add(identity)

    sys.addaudithook(hook)
