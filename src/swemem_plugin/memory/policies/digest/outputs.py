"""An output's lines, and those among them that say what went wrong."""

import re
from dataclasses import dataclass

from swemem_plugin.memory.actions import Invocation
from swemem_plugin.memory.actions.results import Line, read_result

LONGEST_LINE = 240
_ERROR = re.compile(
    r"(?:E +|- E\d+ |Caused by: |\s*)[\w.$]*(?:Error|Exception)(?::| \[|$)|(?:[a-z_]\w*\.){2,}[A-Z]\w+: "
    r"|E +assert |(?:\S+: )?(?:fatal|panic|(?:fatal )?error(?:\[\w+\]| TS\d+)?): "
    r"|thread '.*' panicked|assertion .*failed|\s*\S+\.go:\d+(?::\d+)?: |\s*Received:|\[ERROR\] .* expected"
    r"|.*(?:command not found|No such file or directory|Segmentation fault|timed out)"
    r"|No replacement was performed|Please always provide EXACTLY ONE action"
)
_SIGN_OFF = re.compile(r"to rerun pass|Re-run Maven|could not compile|aborting due to")
"""A build tool's last words look like an error, and say nothing of the cause."""
_FAILED_TEST = re.compile(
    r"\s*(?:FAIL(?:ED|URE)?\b|ERROR[: ]|--- FAIL|not ok |● |\[ERROR\] )"
    r"|(?:.*\W)?[1-9]\d* (?:failed|failing|failures?)\b|test \S+ \.\.\. FAILED"
)
_LIBRARY_FRAME = re.compile(
    r'^  File "(?:<frozen|.{0,300}/lib/python).*\n(?:    .*\n){0,3}(?=  File ")'
    r"|^ +at .{0,300}(?:node_modules/|node:).*\n",
    re.M,
)
"""Less a traceback's last, which says where it ended."""


@dataclass(frozen=True)
class Output:
    lines: tuple[Line, ...]
    exit_code: int | None
    failure: int | None
    """The place of the line that best says what went wrong."""
    verdicts: tuple[int, ...]
    """The places of a test runner's lines on what failed."""


def read_output(text: str, action: Invocation) -> Output:
    shown, exit_code, has_failed, *_ = read_result(text if action.is_reading else _LIBRARY_FRAME.sub("", text), action)
    lines = [line._replace(text=shortened(line.text, LONGEST_LINE)) for line in shown]
    # Source and listings are full of the word "error".
    is_report = has_failed or not (action.is_reading or action.is_listing)
    reported = [(place, line.text) for place, line in enumerate(lines) if is_report and line.text and not line.path]
    telling = [(place, text) for place, text in reported if not _SIGN_OFF.search(text)]
    verdicts = tuple(place for place, text in telling if _FAILED_TEST.match(text))
    errors = [place for place, text in telling if _ERROR.match(text)]
    last_words = [place for place, _ in reported[-1:] if has_failed]
    failure = max(errors or verdicts or last_words, default=None)
    return Output(tuple(lines), exit_code, failure, verdicts)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
