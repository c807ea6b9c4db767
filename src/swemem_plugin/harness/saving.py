"""Saving a trajectory after each step. The harnesses encode all of it every time, and a kill leaves half a file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swemem_plugin.files import staged

type _Place = tuple[str, ...]


class TrajectoryWriter:
    """Writes one run's file whole or not at all, and encodes each entry of its growing lists once."""

    def __init__(self, *growing: str) -> None:
        """`growing` are the top-level lists whose old entries never change. The journal's events are one more."""
        places = [*((key,) for key in growing), ("info", "swemem", "events")]
        self._encoded: dict[_Place, list[bytes]] = {place: [] for place in places}
        self._holders = {place[:length] for place in places for length in range(len(place))}

    def write(self, path: Path, data: dict[str, Any]) -> None:
        with staged(path, overwrite=True) as scratch, scratch.open("wb", buffering=2**20) as file:
            file.writelines(self._pieces(data, ()))

    def _pieces(self, value: Any, place: _Place) -> Iterator[bytes]:
        if (encoded := self._encoded.get(place)) is not None:
            for entry in value[len(encoded) :]:
                encoded.append(f"{',' if encoded else ''}\n{json.dumps(entry)}".encode())
            yield from (b"[", *encoded, b"\n]")
        elif place in self._holders and value:
            for number, (key, item) in enumerate(value.items()):
                yield f"{',' if number else '{'}\n{json.dumps(key)}: ".encode()
                yield from self._pieces(item, (*place, key))
            yield b"}"
        else:
            yield json.dumps(value).encode()
