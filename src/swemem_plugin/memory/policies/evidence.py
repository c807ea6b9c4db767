"""Evidence: the names and lines in a command that the agent can only have taken from an earlier output."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from swemem_plugin.memory.core.messages import Message, arguments_of, full_text, text_of

SHORTEST_NAME = 6
SHORTEST_LINE = 25

_WORD = re.compile(rf"\b[A-Za-z_]\w{{{SHORTEST_NAME - 1},}}", re.ASCII)
_COMPOUND = re.compile("_|[a-z][A-Z]")
_ACTION_TAG = re.compile(r"<(function=[\w.-]{1,80}|\w{0,20}command|tool_call|execute_\w{1,20})>")
_FENCE = re.compile(r"```([\w-]*)[ \t]*(\r?\n|\Z)")
_SHELL_FENCES = ("mswea_bash_command", "bash", "sh")


def names_in(text: str) -> set[str]:
    """Identifiers with an underscore or camelCase, which nobody guesses."""
    return {word for word in set(_WORD.findall(text)) if _COMPOUND.search(word)}


def evidence_in(command: str) -> set[str]:
    """A command's names and longer lines, wherever they came from."""
    return names_in(command) | {line for line in map(str.strip, command.splitlines()) if len(line) >= SHORTEST_LINE}


def command_of(reply: Message) -> str:
    """What a reply tells the harness to do: its calls' arguments, or the action at the end of its text."""
    return "\n".join(arguments_of(reply)) if reply.get("tool_calls") else split_action(text_of(reply))[1]


def split_action(reply: str) -> tuple[str, str]:
    """A text reply's thought, and its action: an XML call, or else its last fenced block."""
    if tag := _ACTION_TAG.search(reply):
        body = reply[tag.end() :].partition(f"</{tag[1].partition('=')[0]}>")[0]
        return reply[: tag.start()], (tag[0] + body if "=" in tag[1] else body).strip()
    blocks = list(_fenced_blocks(reply))
    if not blocks:
        return reply, ""
    opening, end = ([block for block in blocks if block[0][1] in _SHELL_FENCES] or blocks)[-1]
    return reply[: opening.start()], reply[opening.end() : end].strip("\r\n")


def _fenced_blocks(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each outermost block's opening fence, and where its body ends. A fence with a language always opens one."""
    open_fences: list[re.Match[str]] = []
    for fence in _FENCE.finditer(text):
        if fence[1] or not open_fences:
            open_fences.append(fence)
        elif len(open_fences) == 1:
            yield open_fences.pop(), fence.start()
        else:
            open_fences.pop()
    if open_fences:
        yield open_fences[-1], len(text)


def readable_text(message: Message) -> str:
    """All that a message says. mini-swe-agent's default shows an output as a JSON object, which is decoded."""
    text = full_text(message)
    if not re.match(r'\s*\{\s*"returncode"', text):
        return text
    try:
        fields, end = json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError, RecursionError:
        return text
    tagged = (
        f"<{key}>\n{value}</{key}>" if key.startswith("output") else f"<{key}>{value}</{key}>"
        for key, value in fields.items()
    )
    return "\n".join(tagged) + text.lstrip()[end:]


class Sources:
    """Where a run first met each piece of text."""

    def __init__(self, history: Sequence[Message], head: int) -> None:
        self._history, self._head = history, head
        texts = [readable_text(message) + "\n" for message in history]
        self._text = "".join(texts)
        self._offsets: dict[str, int] = {}
        self._ends = list(accumulate(map(len, texts)))

    def first_met(self, evidence: str) -> int:
        """The place of the first message that holds it."""
        if (offset := self._offsets.get(evidence)) is None:
            offset = self._offsets[evidence] = self._text.find(evidence)
        return bisect_right(self._ends, offset) if offset >= 0 else len(self._ends)

    def used_by(self, at: int) -> set[str]:
        """The evidence in the command at this place that the run first met in an earlier output."""
        return {
            evidence
            for evidence in evidence_in(command_of(self._history[at]))
            if self._head <= (place := self.first_met(evidence)) < at and self._history[place]["role"] != "assistant"
        }


def missing_from(messages: Iterable[Message], evidence: Iterable[str]) -> set[str]:
    """The evidence that none of these messages holds."""
    missing = set(evidence)
    for message in messages:
        if not missing:
            break
        text = readable_text(message)
        missing = {piece for piece in missing if piece not in text}
    return missing
