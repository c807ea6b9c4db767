"""A call's result without its harness's frame, each line with the file and line number that it shows, if any."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from swemem_plugin.memory.actions.action import FILE_NAME
from swemem_plugin.memory.actions.invocation import Invocation

_LONGEST_OUTPUT = 100_000
_MOST_LINES = 3_000

_EXIT_CODE = re.compile(r"<returncode>(-?\d{1,5})</returncode>|exit(?:ed with)? code:? (-?\d{1,5})", re.I)
_ANSI = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_ADVICE = re.compile(
    r"(?:<(warning|IMPORTANT|NOTE|elided_chars|returncode)>[^<]{0,1000}</\1>|\AOBSERVATION:|<output>)\n?"
    r"|</output>|</?exception(?:_info)?>|\A(?:Chunk ID|Exit code): (?:.*\n){1,5}?Output:\n"
)
_FRAME = re.compile(
    r"\((?:Open file|Current directory): .*\)|bash-\$|\(\d+ more lines \w+\)|End of matches for .*"
    r"|Your command ran successfully and did not produce any output\.|Review the changes and make sure .*"
    r"|File updated\. Please review .*|Your changes have NOT been applied\. .*|You either need to 1\) .*"
    r"|DO NOT re-run the same failed edit command\. .*|-{49}"
    r"|Here's the files and directories up to .*|[ \d]{0,8}\.\.\. eliding lines .*"
)
_CUT = re.compile(r"</?output_(?:head|tail)>\n?|<response clipped>")
_FILE_HEADER = re.compile(
    r"\[File: (\S+) \(\d+ lines total\)\]|.*`cat -n` on (?:a snippet of )?(\S+?):|Found \d+ matches for .* in (\S+):"
    r"|==> (\S+) <=="
)
_NUMBERED = re.compile(r"(?:\d{1,7}[:-](?=\d+[:-]))?(?:Line | *)(\d{1,7})(?:[:\t→-]|$|(?<=[ \d]{6}) )")
_GREP_HIT = re.compile(rf"({FILE_NAME.pattern})(?:([:-])(\d{{1,7}})\2|:(?=\D))")
_NO_SUCH_FILE = re.compile(
    r"[a-z]+: .*: (?:No such file or directory|Is a directory)"
    r"|(?:[A-Z].*: )?File.* not found.*|The path .* does not exist.*"
)
"""SWE-agent reports no exit code."""
_AFTER_A_REFUSAL = re.compile(
    r"This is how your edit would have looked if applied.*?(?=This is the original|\Z)"
    r"|(?<=EXACTLY ONE action in triple backticks).*",
    re.S,
)
_LONG_LISTING = re.compile(r"([-dl])[-rwxsStT]{9}\S? +\d+ (?:\S+ +){6}(.*)")


class Line(NamedTuple):
    text: str
    path: str | None = None
    number: int | None = None


class CallResult(NamedTuple):
    lines: list[Line]
    exit_code: int | None
    has_failed: bool


def read_result(text: str, call: Invocation) -> CallResult:
    """`text` is the `readable_text` of the message that answers `call`."""
    text = _bounded(text)
    code = _EXIT_CODE.search(text[:120]) or (None if call.is_reading else _EXIT_CODE.search(text[-80:]))
    exit_code = int(code[1] or code[2]) if code else None
    text = _AFTER_A_REFUSAL.sub("", _ADVICE.sub("", _ANSI.sub("", text)))
    has_failed = bool(exit_code or _NO_SUCH_FILE.fullmatch(text.strip().partition("\n")[0][:500]))
    lines: list[Line] = []
    path = None if has_failed else call.reads
    for place, part in enumerate(filter(str.strip, _CUT.split(text))):
        texts = list(_entries(_plain_lines(part))) if call.is_listing else _plain_lines(part)
        lines += _attributed(texts, call, path, None if place else call.first_line)
        path = lines[-1].path if lines else path
    return CallResult(lines, exit_code, has_failed)


def _bounded(text: str) -> str:
    if len(text) > _LONGEST_OUTPUT:
        text = f"{text[: _LONGEST_OUTPUT // 2]}<response clipped>{text[-_LONGEST_OUTPUT // 2 :]}"
    if len(lines := text.split("\n")) > _MOST_LINES:
        text = "\n".join([*lines[: _MOST_LINES // 2], "<response clipped>", *lines[-_MOST_LINES // 2 :]])
    return text


def _entries(listing: list[str]) -> Iterator[str]:
    """Lines that can stand alone: without the columns of `ls -l`, and with the folder of `ls -R`."""
    folder = ""
    for text in listing:
        if text.endswith(":") and " " not in text:
            folder = (text[:-1].rstrip("/") + "/").removeprefix("./")
        elif entry := _LONG_LISTING.fullmatch(text):
            yield folder + entry[2] + "/" * (entry[1] == "d")
        elif text and not re.fullmatch(r"total \d\S*", text):
            yield folder + text


def _plain_lines(text: str) -> list[str]:
    # What a progress bar drew before its last carriage return is gone from a terminal too.
    lines = (line.rstrip().rpartition("\r")[2] for line in text.rstrip().split("\n"))
    kept = [line for line in lines if not _FRAME.fullmatch(line)]
    return kept if any(kept) else []


def _attributed(texts: list[str], call: Invocation, path: str | None, first_line: int | None) -> Iterator[Line]:
    numbers = [_NUMBERED.match(text) for text in texts]
    is_numbered = first_line is None and sum(map(bool, numbers)) * 2 >= len(texts)
    under_header = False
    for place, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        if header := _FILE_HEADER.fullmatch(text):
            path, under_header = header[header.lastindex or 0], True
        elif number and (under_header or (is_numbered and call.is_reading)):
            yield Line(text[number.end() :], path, int(number[1]))
        elif not path and (call.is_reading or call.is_listing) and (hit := _GREP_HIT.match(text)):
            yield Line(text[hit.end() :], hit[1], int(hit[3]) if hit[3] else None)
        elif text == "--":
            yield Line("")
        elif under_header or is_numbered:
            yield Line(text)
        else:
            yield Line(text, path, first_line + place if path and first_line else None)
