"""The effect of a GNU sed script on a partly known file: its commands s, d, a, i, c and r."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex

from swemem_plugin.memory.workspace.inference.content import Cell, lines_of, rewritten, written

_ADDRESS = r"\+?\d{1,9}|\$|/(?:\\.|[^/\\\n])*+/"
_COMMAND = re.compile(rf"[\s;]*+(?:({_ADDRESS})(?:,({_ADDRESS}))?)?[ \t]*+([sdaicr{{}}])")
_TEXT = re.compile(r"[ \t]*+(?:\\\n|\\(?!\Z))?((?:\\.|[^\\\n])*+)\\?", re.S)
_SUBSTITUTION = re.compile(r"(.)((?:\\.|(?!\1)[^\\\n])*+)\1((?:\\.|(?!\1)[^\\\n])*+)\1([gI]*+)(?=[\s;}]|\Z)", re.S)
_REGEX_PART = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*+\]|\\.|.", re.S)
_ESCAPES = {"n": "\n", "t": "\t"}
_MOST_SECONDS = 0.05
"""For one match. A pattern that sed takes in its stride can keep a backtracking engine busy for years."""


class Unpredictable(Exception):
    """The script uses more of sed than is modelled, or depends on lines that were never shown."""


@dataclass(frozen=True)
class SedCommand:
    ranges: tuple[tuple[str, str | None], ...]
    """Its own addresses, after those of the blocks around it."""
    name: str
    text: str = ""
    pattern: str = ""
    flags: str = ""


class SedScript:
    def __init__(self, script: str, *, is_extended: bool, text_of: Callable[[str], str | None]) -> None:
        self._is_extended = is_extended
        self.commands = list(_parsed(script, text_of))
        addresses = [address or "" for command in self.commands for pair in command.ranges for address in pair]
        self.last_line = sum(
            max((int(a) for a in addresses if a[:1] in first and a), default=0) for first in ("123456789", "+")
        )
        self.counts_lines = bool(self.last_line) or "$" in addresses
        self.missed: list[SedCommand] = []
        """The commands that, in the last run, hit no known line."""

    def run(self, cells: Sequence[Cell], *, is_complete: bool) -> list[Cell]:
        chosen = [self._chosen(command, cells, is_complete) for command in self.commands]
        result: list[Cell] = []
        hit: set[int] = set()
        for at, cell in enumerate(cells):
            text, after, is_kept = cell.text, list[Cell](), True
            for place, (command, places) in enumerate(zip(self.commands, chosen, strict=True)):
                if at not in places or (
                    command.name == "s" and (text is None or not self._search(command.pattern, text, command.flags))
                ):
                    continue
                hit.add(place)
                if command.name == "s":
                    text = self._substituted(command, text or "")
                elif command.name in "ar":
                    after += written(lines_of(command.text))
                elif command.name == "i":
                    result += written(lines_of(command.text))
                else:
                    if command.name == "c" and (
                        at + 1 not in places or not command.ranges or not command.ranges[-1][1]
                    ):
                        result += written(lines_of(command.text))
                    is_kept = False
                    break
            if is_kept:
                result += [cell] if text is None or text == cell.text else rewritten([cell], lines_of(text + "\n"))
            result += after
        self.missed = [
            command
            for place, command in enumerate(self.commands)
            if place not in hit and not _is_settled(command, chosen[place], cells, is_complete)
        ]
        return result

    def _chosen(self, command: SedCommand, cells: Sequence[Cell], is_complete: bool) -> set[int]:
        def matches(address: str, at: int) -> bool:
            if address.startswith("/"):
                return (text := cells[at].text) is not None and self._search(address[1:-1], text)
            return at + 1 == (len(cells) * is_complete if address == "$" else int(address))

        places = set(range(len(cells)))
        for first, last in command.ranges:
            within, start = set(), 0 if first == "0" else None
            for at in sorted(places):
                is_first = start is None
                if is_first and not matches(first, at):
                    continue
                start = at if start is None else start
                within.add(at)
                if last is not None and last.startswith("/"):
                    if cells[at].text is None and not is_first:
                        raise Unpredictable
                    start = None if not is_first and matches(last, at) else start
                elif last is None or (last != "$" and at + 1 >= int(last) + (start + 1) * (last[0] == "+")):
                    start = None
            if start is not None and not is_complete:
                raise Unpredictable
            places = within
        return places

    def _search(self, pattern: str, text: str, flags: str = "") -> bool:
        try:
            return bool(_compiled(pattern, self._is_extended, flags).search(text, timeout=_MOST_SECONDS))
        except regex.error, TimeoutError, RecursionError:
            raise Unpredictable from None

    def _substituted(self, command: SedCommand, text: str) -> str:
        def replacement(found: regex.Match[str]) -> str:
            def part(escape: re.Match[str]) -> str:
                if escape[1] is None or escape[1].isdigit():
                    return found[int(escape[1] or 0)] or ""
                return _ESCAPES.get(escape[1], escape[1])

            return re.sub(r"(?s)&|\\(.)", part, command.text)

        try:
            pattern = _compiled(command.pattern, self._is_extended, command.flags)
            return pattern.sub(replacement, text, count=int("g" not in command.flags), timeout=_MOST_SECONDS)
        except IndexError, TimeoutError:
            raise Unpredictable from None


def _is_settled(command: SedCommand, places: set[int], cells: Sequence[Cell], is_complete: bool) -> bool:
    """Whether every line that the command could have hit is known."""
    if places and command.ranges:
        return all(cells[at].text is not None for at in places)
    return is_complete and all(cell.text is not None for cell in cells)


def typed_by(command: SedCommand) -> list[str]:
    return lines_of(_unescaped(command.text) if command.name == "s" else command.text)


def _parsed(script: str, text_of: Callable[[str], str | None]) -> Iterator[SedCommand]:
    at, blocks = 0, list[tuple[tuple[str, str | None], ...]]([()])
    while script[at:].strip(" \t\n;"):
        if not (command := _COMMAND.match(script, at)) or not blocks:
            raise Unpredictable
        at, name = command.end(), command[3]
        ranges = blocks[-1] + ((command[1], command[2]),) * bool(command[1])
        if name in "{}":
            blocks = [*blocks, ranges] if name == "{" else blocks[:-1]
        elif name == "d":
            yield SedCommand(ranges, name)
        elif not (rest := (_SUBSTITUTION if name == "s" else _TEXT).match(script, at)):
            raise Unpredictable
        elif name == "s":
            at = rest.end()
            yield SedCommand(ranges, name, rest[3], rest[2].replace("\\" + rest[1], f"[{rest[1]}]"), rest[4])
        elif (text := text_of(rest[1].strip()) if name == "r" else _unescaped(rest[1]) + "\n") is None:
            raise Unpredictable
        else:
            at = rest.end()
            yield SedCommand(ranges, name, text)


def _unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)


@lru_cache(maxsize=256)
def _compiled(pattern: str, is_extended: bool, flags: str) -> regex.Pattern[str]:
    """In a basic expression, `( ) { } + ? |` are plain and their escapes are operators."""
    if not pattern or re.search(r"\{\d{4}|\d{4}\\?\}", pattern) or len(re.findall(r"\{\d", pattern)) > 2:
        raise Unpredictable  # An empty one repeats the last, and compiling large counts takes much memory.
    parts = []
    for at, part in enumerate(found := _REGEX_PART.findall(pattern)):
        if part in ("\\<", "\\>"):
            part = r"\b"
        elif part.startswith("[") and len(part) > 1:
            part = re.sub(r"\\(?![nt])", r"\\\\", part)
        elif not is_extended and part[-1] in "(){}+?|":
            part = part[-1] if len(part) == 2 else "\\" + part
        elif not is_extended and (
            (part == "*" and not at) or (part == "$" and at < len(found) - 1 and found[at + 1] not in ("\\)", "\\|"))
        ):
            part = "\\" + part
        parts.append(part)
    return regex.compile("".join(parts), regex.I if "I" in flags else 0)
