"""Output files that appear whole or not at all, and JSON in and out."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from swemem_plugin import SwememError


@contextmanager
def staged(path: Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` if the block succeeds. It is never one of `inputs`."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise SwememError(f"{path} is one of this command's inputs. Name another file.")
    _check_free(path, overwrite)
    target = path.resolve()  # A link is written through, and stays a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name[:40]}.{uuid4().hex[:8]}.partial")
    try:
        with _nameless_until_done(scratch) as written:
            yield written
            _check_free(path, overwrite)  # A long export gives another command time to write it.
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def _nameless_until_done(path: Path) -> Iterator[Path]:
    """Yield where to write `path`. On Linux that is a file with no name, so that even a kill leaves nothing behind."""
    try:
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except AttributeError, OSError:
        descriptor = None
    if descriptor is None:
        yield path
        return
    try:
        yield (nameless := Path(f"/proc/self/fd/{descriptor}"))
        os.link(nameless, path, follow_symlinks=True)
    finally:
        os.close(descriptor)


def _check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise SwememError(f"{path} is a folder or a device. Name a file.")
    if path.exists() and not overwrite:
        raise SwememError(f"{path} exists. Name another file, or pass --force to overwrite it.")


def write_json(path: Path, value: Any, *, indent: int | None = 1) -> None:
    """For our own files, which are replaced unasked."""
    with staged(path, overwrite=True) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, default=str) + "\n")


def json_lines(text: str) -> Iterator[Any]:
    """A bad line raises a ValueError that names it."""
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number:,} is not one JSON value ({error.msg})") from None
