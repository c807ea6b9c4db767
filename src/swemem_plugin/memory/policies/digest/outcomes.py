"""What a command's output comes to: a test runner's tally, the tests that failed, the error, or its last words."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

_LONGEST_LINE = 220
_READ_AT_EACH_END = 300
"""In lines."""
_SHORT_OUTPUT = 640
"""In characters. No more of an output is kept."""
_MOST_LINES = 14
_NAMED_FAILURES = 6

_TALLY = re.compile(
    r"(?:Tests?:? +|test result: .*?|tests finished: |Found |.{0,3} \| )?\d+ (?:passed|failed|passing|failing|errors?\b"
    r"|examples?,|skipped|deselected)|Ran \d+ tests? in|OK(?: \(.*\))?$|FAILED \(\w+=\d|no tests ran|Tests run: \d"
    r"|(?:ok|FAIL)\s+\S+\s+(?:[\d.]+s|\(cached\)|\[.*\])$|BUILD (?:SUCCESS|FAIL)"
)
_BAD_TALLY = re.compile(r"\b[1-9]\d* (?:fail|error|exception)|FAIL|no tests ran|(?:Failures|Errors): [1-9]")
_FAILED_TEST = re.compile(
    r"(?:FAILED|ERROR) \S+(?:::|\.py)|(?:FAIL|ERROR): \w+ \(|--- FAIL|not ok |● .* › |FAIL .* > |[✕×] "  # noqa: RUF001
    r"|test \S+ \.\.\. FAILED|\S+\.py:test_\w+$"
)
_ERROR = re.compile(
    r"(?:E +|- E\d+ |Caused by: )?[\w.$]*(?:Error|Exception)(?::.| \[)|[\w.]+(?:Error|Exception):?$|"
    r"(?:[a-z_]\w*\.){2,}(?:[A-Z]\w*\.)?[A-Z]\w+: "
    r"|E +(?:assert |Failed: )|(?:\S+(?::| -) )?(?:fatal|panic|(?:fatal )?error(?:\[\w+\]| TS\d+)?|ERROR): "
    r"|patch: \*{4}|Hunk #\d+ FAILED|can't find file to patch"
    r"|thread '.*' panicked|assertion .*failed|\S+\.go:\d+(?::\d+)?: \S|Received:|\[ERROR\] .* expected"
    r"|.*(?:: (?:command )?not found|No such file or directory|Segmentation fault|timed out|No module named)"
)
_SIGN_OFF = re.compile(r"to rerun pass|Re-run Maven|could not compile|aborting due to|Command failed with")
"""These look like errors, and say nothing of the cause."""
_COULD_NOT_RUN = re.compile(
    r": (?:command )?not found|No module named|can't open file|unrecognized arguments|file or directory not found"
    r"|sh: .*(?:[Ss]yntax error|unexpected EOF|No such file|Permission denied)|Missing script"
)
_VERDICT = re.compile(r"[✓✔✅✗✘❌]|\b(?:SUCCESS|PASS|FAIL|BUG|ERROR|WRONG)|(?i:\b(?:passed|failed|reproduced)\b)")
_BAD_VERDICT = re.compile(r"[✗✘❌]|\b(?:FAIL|BUG|ERROR|WRONG|[Ff]ailed)")
_NOTHING = re.compile(r"[:=] (?:\[\]|\{\}|None|null|undefined|False|false|nan|'')$")
"""Often the wrong result that a script was written to show."""
_FRAME = re.compile(r'File "(.+)", line (\d+)(?:, in (\S+))?$')
_NOISE = re.compile(
    r"[\W_]*$|Traceback \(most|During handling of|The above exception|at .*:\d+\)?$"
    r"|(?:Creating|Cloning|Destroying) test database|-- Docs: |> \S|WARNING: Running pip"
)
_TIME = re.compile(r" in [\d.]+ ?(?:s|seconds)\b(?: \([\d:]+\))?|, \d+ warnings?| \(?\d+ ?ms\)?$")


@dataclass(frozen=True)
class Outcome:
    has_failed: bool
    """By its exit code or its words. A script that prints a wrong value has not."""
    gist: str
    """In one line."""
    details: tuple[str, ...]
    """The output's own lines that say most, for where there is room. Empty if `gist` says it all."""
    is_tally: bool = False
    """It is a test runner's."""

    error: str = ""
    """The line that says what went wrong, if one does."""

    @property
    def error_kind(self) -> str:
        """The same for an error wherever it is raised."""
        return self.error.partition(" (at ")[0]

    @property
    def could_not_run(self) -> bool:
        return not self.is_tally and bool(_COULD_NOT_RUN.search(self.error))

    def line(self, is_current: Callable[[str], bool] = bool) -> str:
        """The error, a tally with its first failure and the cause, or else the most telling of the output."""
        if self.error and not self.is_tally:
            return shortened(self.error, _LONGEST_LINE * 3 // 4)
        line = self.text(1 if self.gist else 2, is_current).replace("\n   ", " |").removeprefix("it printed | ")
        if self.error and self.error.removeprefix("E").strip()[:20] not in line:
            line = f"{shortened(line.removesuffix(' | …'), _LONGEST_LINE // 2)} | {self.error}"
        return shortened(line, _LONGEST_LINE)

    def text(self, most_lines: int, is_current: Callable[[str], bool] = bool) -> str:
        """The gist, and some details on lines of their own: the first failures of a tally, or else the most telling."""
        details = list(filter(is_current, self.details))
        shown = details[:most_lines] if self.is_tally else _excerpt(details, most_lines)
        more = ["…"] * (self.is_tally and 0 < len(shown) < len(details))
        return "\n    ".join([self.gist or "it printed", *shown, *more])


@lru_cache(maxsize=256)
def outcome_of(output: tuple[str, ...], exit_code: int | None) -> Outcome:
    if len(output) > 2 * _READ_AT_EACH_END:
        output = output[:_READ_AT_EACH_END] + output[-_READ_AT_EACH_END:]
    lines, raised = _without_frames(output)
    tallies = _tallies(lines)
    failed = _unique(_TIME.sub("", line) for line in lines if _FAILED_TEST.match(line))
    errors = _unique(line for line in lines if _ERROR.match(line) and not _SIGN_OFF.search(line) and line not in failed)
    status = f"exit {exit_code}" if exit_code else ""

    if tallies or failed:
        has_failed = bool(exit_code or failed or any(map(_BAD_TALLY.search, tallies)))
        more = [f"and {len(failed) - _NAMED_FAILURES} more"] * (len(failed) > _NAMED_FAILURES)
        details = [*failed[:_NAMED_FAILURES], *more, *(error for error in errors[:2] if has_failed)]
        gist = "; ".join(filter(None, [status, *tallies])) or "failed"
        return Outcome(
            has_failed, gist, tuple(details), is_tally=True, error=errors[0] if has_failed and errors else ""
        )
    if error := raised or next(iter(errors), "") or next(filter(_COULD_NOT_RUN.search, lines[:3]), ""):
        message = error.partition(" (at ")[0].partition(": ")[2][:40] or error
        others = _excerpt([line for line in lines if message not in line], _MOST_LINES // 3)
        return Outcome(True, "; ".join(filter(None, [status, error])), tuple(others), error=error)
    if sum(map(len, lines)) < _LONGEST_LINE:
        return Outcome(bool(exit_code), "; ".join(filter(None, [status, " | ".join(lines) or "no output"])), ())
    return Outcome(bool(exit_code), status, tuple(_excerpt(lines, _MOST_LINES)))


def _without_frames(output: Sequence[str]) -> tuple[list[str], str]:
    """The lines that say something, and what the last traceback raised where. Quoted source may be out of date."""
    lines, raised, place, quotes_source = [], "", "", False
    for line in output:
        text = line.strip("=_ \t") if line.startswith(("==", "__")) else line.strip()
        if len(text) > _LONGEST_LINE and (end := text.find(". ", _LONGEST_LINE // 3, _LONGEST_LINE)) > 0:
            text = f"{text[: end + 1]} …"
        text = text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE // 2]} … {text[-_LONGEST_LINE // 2 :]}"
        if frame := _FRAME.match(text):
            place = f"{'/'.join(frame[1].split('/')[-2:])}:{frame[2]}{f' in {frame[3]}' if frame[3] else ''}"
        if frame or "Warning: " in text:
            quotes_source = True
        elif not (quotes_source := quotes_source and line.startswith("  ")) and not _NOISE.match(text):
            lines.append(text)
            raised, place = text + f" (at {place})" * ("<frozen" not in place) if place else raised, ""
    return lines, raised


def _tallies(lines: Sequence[str]) -> list[str]:
    """pytest's last line says it all. Other runners give two, or one for each package, where the bad ones count."""
    found = _unique(line for line in lines if _TALLY.match(line))
    if found and found[-1][0].isdigit() and " in " in found[-1]:
        found = found[-1:]
    telling = [line for line in found[:-2] if _BAD_TALLY.search(line)][-2:] + found[-2:]
    return [" ".join(_TIME.sub("", line).split()) for line in telling]


def _excerpt(lines: Sequence[str], most: int) -> list[str]:
    """All of a short output. Of a longer one, its verdicts and then its end, with a mark where lines are left out."""
    places = [at for at in reversed(range(len(lines))) if lines[at] != "…"]
    verdicts = [at for at in places if _VERDICT.search(lines[at]) or _NOTHING.search(lines[at])]
    verdicts = sorted(verdicts, key=lambda at: not _BAD_VERDICT.search(lines[at]))[: most - most // 3]
    kept, length = set(), 0
    for at in list(dict.fromkeys([*verdicts, *places]))[:most]:
        if (length := length + len(lines[at])) > _SHORT_OUTPUT:
            break
        kept.add(at)
    marked = (line if at in kept else "…" for at, line in enumerate(lines))
    return [line for line, _ in groupby(marked)] if kept else []


def _unique(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(lines))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
