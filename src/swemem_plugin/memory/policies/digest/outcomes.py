"""What a command's output comes to: a test runner's tally, the tests that failed, the error, or its last words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

_LONGEST_LINE = 220
_READ_AT_EACH_END = 300
"""In lines."""
_SHORT_OUTPUT = 560
"""In characters. An output this short is kept whole."""
_NAMED_FAILURES = 5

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
    r"(?:E +|- E\d+ |Caused by: )?[\w.$]*(?:Error|Exception)(?::| \[|$)|(?:[a-z_]\w*\.){2,}(?:[A-Z]\w*\.)?[A-Z]\w+: "
    r"|E +(?:assert |Failed: )|(?:\S+(?::| -) )?(?:fatal|panic|(?:fatal )?error(?:\[\w+\]| TS\d+)?|ERROR): "
    r"|thread '.*' panicked|assertion .*failed|\S+\.go:\d+(?::\d+)?: \S|Received:|\[ERROR\] .* expected"
    r"|.*(?:: (?:command )?not found|No such file or directory|Segmentation fault|timed out|No module named)"
)
_SIGN_OFF = re.compile(r"to rerun pass|Re-run Maven|could not compile|aborting due to|Command failed with")
"""These look like errors, and say nothing of the cause."""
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

    def text(self, most_lines: int) -> str:
        """The gist, and some details on lines of their own: the first failures of a tally, the last of other output."""
        shown = self.details[:most_lines] if self.is_tally else self.details[max(0, len(self.details) - most_lines) :]
        cut = ["…"] * (0 < len(shown) < len(self.details) and "…" not in shown)
        return "\n    ".join([self.gist or "it printed", *([*shown, *cut] if self.is_tally else [*cut, *shown])])


def outcome_of(output: Sequence[str], exit_code: int | None) -> Outcome:
    if len(output) > 2 * _READ_AT_EACH_END:
        output = [*output[:_READ_AT_EACH_END], *output[-_READ_AT_EACH_END:]]
    lines, raised = _without_frames(output)
    tallies = _tallies(lines)
    failed = _unique(_TIME.sub("", line) for line in lines if _FAILED_TEST.match(line))
    errors = _unique(line for line in lines if _ERROR.match(line) and not _SIGN_OFF.search(line) and line not in failed)
    status = f"exit {exit_code}" if exit_code else ""

    if tallies or failed:
        has_failed = bool(exit_code or failed or any(map(_BAD_TALLY.search, tallies)))
        more = [f"and {len(failed) - _NAMED_FAILURES} more"] * (len(failed) > _NAMED_FAILURES)
        details = [*failed[:_NAMED_FAILURES], *more, *(error for error in errors[:2] if has_failed)]
        return Outcome(
            has_failed, "; ".join(filter(None, [status, *tallies])) or "failed", tuple(details), is_tally=True
        )
    if error := raised or next(iter(errors), ""):
        others = _excerpt([line for line in lines if not error.startswith(line)], _SHORT_OUTPUT // 2)
        return Outcome(True, "; ".join(filter(None, [status, error])), others)
    if sum(map(len, lines)) < _LONGEST_LINE // 2:
        return Outcome(bool(exit_code), "; ".join(filter(None, [status, " | ".join(lines) or "no output"])), ())
    return Outcome(bool(exit_code), status, _excerpt(lines, _SHORT_OUTPUT))


def _without_frames(output: Sequence[str]) -> tuple[list[str], str]:
    """The lines that say something, and what the last traceback raised where. Quoted source may be out of date."""
    lines, raised, place, quotes_source = [], "", "", False
    for line in output:
        text = shortened(line.strip("=_ \t") if line.startswith(("==", "__")) else line.strip(), _LONGEST_LINE)
        if frame := _FRAME.match(text):
            place = f"{'/'.join(frame[1].split('/')[-2:])}:{frame[2]}{f' in {frame[3]}' if frame[3] else ''}"
        if frame or "Warning: " in text:
            quotes_source = True
        elif not (quotes_source := quotes_source and line.startswith("  ")) and not _NOISE.match(text):
            lines.append(text)
            raised, place = f"{text} (at {place})" if place else raised, ""
    return lines, raised


def _tallies(lines: Sequence[str]) -> list[str]:
    """pytest's last line says it all. Other runners give two, or one for each package, where the bad ones count."""
    found = _unique(line for line in lines if _TALLY.match(line))
    if found and found[-1][0].isdigit() and " in " in found[-1]:
        found = found[-1:]
    telling = [line for line in found[:-2] if _BAD_TALLY.search(line)][-2:] + found[-2:]
    return [" ".join(_TIME.sub("", line).split()) for line in telling]


def _excerpt(lines: Sequence[str], length: int) -> tuple[str, ...]:
    """All of a short output, or the end of a long one."""
    kept = sum(total <= length for total in accumulate(map(len, reversed(lines))))
    return ("…",) * (0 < kept < len(lines)) + tuple(lines[len(lines) - kept :])


def _unique(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(lines))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
