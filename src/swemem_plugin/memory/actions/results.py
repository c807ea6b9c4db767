"""A call's result without its harness's frame, each line with the file and line number that it shows, if any."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from swemem_plugin.memory.actions.action import FILE_NAME, Action
from swemem_plugin.memory.actions.invocation import Invocation

_LONGEST_OUTPUT = 100_000
_MOST_LINES = 3_000

_EXIT_CODE = re.compile(
    r"<returncode>(-?\d{1,5})</returncode>|exit code:? (-?\d{1,5})|exited with code (-?\d{1,5})", re.I
)
_RUNNING = re.compile(r"^(?:Process running with session|Script running with cell) ID (\w+)", re.M)
_DIRECTORY = re.compile(r"^[(\[]Current (?:working )?directory: (/.*)[)\]]", re.M)
_TOOL_ERROR = re.compile(r"\AScript failed\n|\A<tool_use_error>|\[error\] tool reported failure\Z")
_ANSI = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_OPENING = re.compile(
    r"\A(?:OBSERVATION:\n?|Exit code \d+\n|(?:Chunk ID:|Exit code:|Script) (?:.*\n){1,5}?Output:\n"
    r"(?:Warning: truncated .*\n)?(?:Total output lines: .*\n\n)?)"
)
_ADVICE = re.compile(
    r"<(?:(warning|IMPORTANT|NOTE|elided_chars|returncode)>[^<]{0,1000}</\1>|output>)\n?"
    r"|</output>|</?exception(?:_info)?>|\(Bash completed with no output\)"
    r"|\n\n\[(?:stdout\]\n|metadata\] \{|error\] tool reported)(?s:.*)"
)
"""Each branch starts with a plain character, which lets a search skip ahead."""
_FRAME = re.compile(
    r"\((?:Open file|Current directory): .*\)|bash-\$"
    r"|\[(?:The command completed|Command finished|Current working directory|Python interpreter).*\]"
    r"|\(\d+ more lines \w+\)|End of matches for .*"
    r"|Your command ran successfully and did not produce any output\.|Review the changes and make sure .*"
    r"|File updated\. Please review .*|Your changes have NOT been applied\. .*|You either need to 1\) .*"
    r"|DO NOT re-run the same failed edit command\. .*|-{49}"
    r"|Here's the files and directories up to .*|[ \d]{0,8}\.\.\. eliding lines .*"
)
_CUT = re.compile(
    r"</?output_(?:head|tail)>\n?|<response clipped>"
    r"|…\d+ (?:tokens|chars) truncated…|\.\.\. \[\d+ \w+ truncated\] \.\.\."
)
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
    """An empty one with no path stands where the harness cut a part out."""
    exit_code: int | None
    has_failed: bool
    is_cut: bool = False
    running: str | None = None
    """The session in which Codex left the command running. Later `write_stdin` calls show the rest."""
    directory: str = ""
    """Where the next command will start, if the harness says."""


def read_result(text: str, call: Invocation) -> CallResult:
    """`text` is the `readable_text` of the message that answers `call`."""
    text, call = _bounded(text), call.printing
    running = _RUNNING.search(text[:200])
    directory = _DIRECTORY.search(text[-500:])
    is_error = _TOOL_ERROR.search(text[:40] + "\n" + text[-40:])
    code = _EXIT_CODE.search(text[:120]) or (None if call.is_reading else _EXIT_CODE.search(text[-80:]))
    exit_code = int(code[1] or code[2] or code[3]) if code else None
    text = _ADVICE.sub("", _OPENING.sub("", _ANSI.sub("", text), count=1))
    if "your edit would have looked" in text or "EXACTLY ONE action" in text:
        text = _AFTER_A_REFUSAL.sub("", text)
    has_failed = bool(exit_code or is_error or _NO_SUCH_FILE.fullmatch(text.strip().partition("\n")[0][:500]))
    parts = [_plain_lines(part) for part in _CUT.split(text) if part.strip()]
    is_cut = bool(_CUT.search(text))
    lines = _of_several_reads(parts[0], call) if len(parts) == 1 and not has_failed else []
    path = None if has_failed else call.reads
    for place, texts in enumerate([] if lines else parts):
        if is_cut and call.is_reading:  # A cut falls in the middle of a line.
            texts = texts[bool(place) : -1 if place < len(parts) - 1 or not place else None]
        lines += [Line("")] * bool(place)
        texts = list(_entries(texts)) if call.is_listing else texts
        lines += _attributed(texts, call, path, None if place else call.first_line)
        path = lines[-1].path if texts and lines else path
    return CallResult(lines, exit_code, has_failed, is_cut, running and running[1], directory[1] if directory else "")


def _of_several_reads(texts: list[str], call: Invocation) -> list[Line]:
    """The lines of `sed -n 1,9p a; echo --; nl b | sed -n 5,20p`, if it is certain where each part ends."""
    if len(call.actions) < 2 or not call.is_reading:
        return []
    lines: list[Line] = []
    for place, action in enumerate(call.actions):
        part, rest = Invocation(actions=(action,)), texts[len(lines) :]
        size = _size_of_part(rest, action, call.actions[place + 1 :])
        if size is None:
            break
        lines += _attributed(rest[:size], part, part.reads, part.first_line)
    return lines and [*lines, *_attributed(texts[len(lines) :], call, None, None)]


def _size_of_part(texts: list[str], action: Action, later: Sequence[Action]) -> int | None:
    if not later:
        return len(texts)
    if action.kind == "echo":
        return 1 if texts[:1] == [_caption(action)] else None
    if later[0].kind == "echo" and (caption := _caption(later[0])) and texts.count(caption) == 1:
        return texts.index(caption)
    if action.options[0] == "nl" or action.options[:2] == ("cat", "-n"):
        numbers = [int(found[1]) if (found := _NUMBERED.match(text)) else -1 for text in texts]
        size = next((at for at, number in enumerate(numbers) if number != numbers[0] + at or number < 0), len(texts))
        return size if size and (not action.lines or numbers[size - 1] <= action.lines[-1]) else None
    # A file may end before its range does, so ranges tell only if the output is as long as they are together.
    ranges = [each.line_range for each in (action, *later)]
    sizes = [kept[1] - kept[0] + 1 for kept in ranges if kept and kept[1]]
    return sizes[0] if len(sizes) == len(ranges) and sum(sizes) == len(texts) else None


def _caption(echo: Action) -> str:
    return " ".join(echo.pipeline[0].words[1:])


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
    under_header, is_reading, is_listing = False, call.is_reading, call.is_listing
    for place, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        if header := _FILE_HEADER.fullmatch(text):
            path, under_header = header[header.lastindex or 0], True
        elif number and (under_header or (is_numbered and is_reading)):
            yield Line(text[number.end() :], path, int(number[1]))
        elif not path and (is_reading or is_listing) and (hit := _GREP_HIT.match(text)):
            yield Line(text[hit.end() :], hit[1], int(hit[3]) if hit[3] else None)
        elif text == "--":
            yield Line("")
        elif under_header or is_numbered:
            yield Line(text)
        else:
            yield Line(text, path, first_line + place if path and first_line else None)
