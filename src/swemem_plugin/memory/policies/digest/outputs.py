"""An output without its harness's frame, each line with the file and line number that it shows, if any."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from swemem_plugin.memory.actions import FILE_NAME, Invocation

LONGEST_LINE = 240
_LONGEST_OUTPUT = 100_000
_MOST_LINES = 3_000

_EXIT_CODE = re.compile(r"<returncode>(-?\d{1,5})</returncode>|exit code:? (-?\d{1,5})", re.I)
_ANSI = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_ADVICE = re.compile(
    r"(?:<(warning|IMPORTANT|NOTE|elided_chars|returncode)>[^<]{0,1000}</\1>|\AOBSERVATION:|<output>)\n?"
    r"|</output>|</?exception(?:_info)?>"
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
_ERROR = re.compile(
    r"(?:E +|- E\d+ |Caused by: |\s*)[\w.$]*(?:Error|Exception)(?::| \[|$)|(?:[a-z_]\w*\.){2,}[A-Z]\w+: "
    r"|E +assert |(?:\S+: )?(?:fatal|panic|(?:fatal )?error(?:\[\w+\]| TS\d+)?): "
    r"|thread '.*' panicked|assertion .*failed|\s*\S+\.go:\d+(?::\d+)?: |\s*Received:|\[ERROR\] .* expected"
    r"|.*(?:command not found|No such file or directory|Segmentation fault|timed out)"
    r"|No replacement was performed|Please always provide EXACTLY ONE action"
)
_NO_SUCH_FILE = re.compile(
    r"[a-z]+: .*: (?:No such file or directory|Is a directory)"
    r"|(?:[A-Z].*: )?File.* not found.*|The path .* does not exist.*"
)
"""SWE-agent reports no exit code."""
_SIGN_OFF = re.compile(r"to rerun pass|Re-run Maven|could not compile|aborting due to")
"""A build tool's last words look like an error, and say nothing of the cause."""
_FAILED_TEST = re.compile(
    r"\s*(?:FAIL(?:ED|URE)?\b|ERROR[: ]|--- FAIL|not ok |● |\[ERROR\] )"
    r"|(?:.*\W)?[1-9]\d* (?:failed|failing|failures?)\b|test \S+ \.\.\. FAILED"
)
_AFTER_A_REFUSAL = re.compile(
    r"This is how your edit would have looked if applied.*?(?=This is the original|\Z)"
    r"|(?<=EXACTLY ONE action in triple backticks).*",
    re.S,
)
_LIBRARY_FRAME = re.compile(
    r'^  File "(?:<frozen|.{0,300}/lib/python).*\n(?:    .*\n){0,3}(?=  File ")'
    r"|^ +at .{0,300}(?:node_modules/|node:).*\n",
    re.M,
)
"""Less a traceback's last, which says where it ended."""
_LONG_LISTING = re.compile(r"([-dl])[-rwxsStT]{9}\S? +\d+ (?:\S+ +){6}(.*)")


class Line(NamedTuple):
    text: str
    path: str | None = None
    number: int | None = None


@dataclass(frozen=True)
class Output:
    lines: tuple[Line, ...]
    exit_code: int | None
    failure: int | None
    """The place of the line that best says what went wrong."""
    verdicts: tuple[int, ...]
    """The places of a test runner's lines on what failed."""


def read_output(text: str, action: Invocation) -> Output:
    text = _bounded(text)
    code = _EXIT_CODE.search(text[:40]) or (None if action.is_reading else _EXIT_CODE.search(text[-80:]))
    exit_code = int(code[1] or code[2]) if code else None
    text = _AFTER_A_REFUSAL.sub("", _ADVICE.sub("", _ANSI.sub("", text)))
    text = text if action.is_reading else _LIBRARY_FRAME.sub("", text)
    parts = [part for part in _CUT.split(text) if part.strip()]
    lines: list[Line] = []
    has_failed = exit_code or _NO_SUCH_FILE.fullmatch(text.strip().partition("\n")[0][:500])
    path = None if has_failed else action.reads
    for place, part in enumerate(parts):
        texts = list(_entries(_plain_lines(part))) if action.is_listing else _plain_lines(part)
        lines += _attributed(texts, action, path, None if place else action.first_line)
        path = lines[-1].path if lines else path
    # Source and listings are full of the word "error".
    is_report = has_failed or not (action.is_reading or action.is_listing)
    reported = [(place, line.text) for place, line in enumerate(lines) if is_report and line.text and not line.path]
    telling = [(place, text) for place, text in reported if not _SIGN_OFF.search(text)]
    verdicts = tuple(place for place, text in telling if _FAILED_TEST.match(text))
    errors = [place for place, text in telling if _ERROR.match(text)]
    last_words = [place for place, _ in reported[-1:] if has_failed]
    failure = max(errors or verdicts or last_words, default=None)
    return Output(tuple(lines), exit_code, failure, verdicts)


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
    kept = [shortened(line, LONGEST_LINE) for line in lines if not _FRAME.fullmatch(line)]
    return kept if any(kept) else []


def _attributed(texts: list[str], action: Invocation, path: str | None, first_line: int | None) -> Iterator[Line]:
    numbers = [_NUMBERED.match(text) for text in texts]
    is_numbered = first_line is None and sum(map(bool, numbers)) * 2 >= len(texts)
    under_header = False
    for place, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        if header := _FILE_HEADER.fullmatch(text):
            path, under_header = header[header.lastindex or 0], True
        elif number and (under_header or (is_numbered and action.is_reading)):
            yield Line(text[number.end() :], path, int(number[1]))
        elif not path and (action.is_reading or action.is_listing) and (hit := _GREP_HIT.match(text)):
            yield Line(text[hit.end() :], hit[1], int(hit[3]) if hit[3] else None)
        elif text == "--":
            yield Line("")
        elif under_header or is_numbered:
            yield Line(text)
        else:
            yield Line(text, path, first_line + place if path and first_line else None)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
