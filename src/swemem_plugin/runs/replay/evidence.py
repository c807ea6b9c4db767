"""Which evidence each step of a run used, and which messages hold it. A step is blind when its prompt lacks some."""

from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick

from swemem_plugin.memory.actions import command_of, readable_text
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.policies.evidence import evidence_in
from swemem_plugin.runs.run import Run

_STRIDE = 65_536


class Finder:
    """Looks for many pieces of text in one pass over a message."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = list(pieces)
        patterns = [piece.encode(errors="surrogatepass") for piece in self._pieces]
        self._automaton = BytesAhoCorasick(patterns)
        self._overlap = max(map(len, patterns), default=0)

    def held_by(self, message: Message) -> set[str]:
        text, stride = readable_text(message).encode(errors="surrogatepass"), _STRIDE + self._overlap
        # A part at a time, since a long run of one character can match at every place.
        parts = (text[start : start + stride + self._overlap] for start in range(0, len(text), stride))
        matches = (self._automaton.find_matches_as_indexes(part, overlapping=True) for part in parts)
        return {self._pieces[index] for found in matches for index, _, _ in found}


def evidence_used(run: Run) -> dict[int, set[str]]:
    """For each reply's place, the evidence in its command that the run first met in an earlier output."""
    commands = {at: evidence_in(command_of(run.history[at])) for at in run.replies}
    finder = Finder(set().union(*commands.values()))
    met: set[str] = set()
    from_outputs: set[str] = set()
    used = {}
    for at, message in enumerate(run.history):
        if at in commands:
            used[at] = commands[at] & from_outputs
        new = finder.held_by(message) - met
        met |= new
        if at >= run.head and message["role"] != "assistant":
            from_outputs |= new
    return used


def missing_from(messages: Iterable[Message], evidence: set[str]) -> set[str]:
    """The evidence that none of these messages holds."""
    for message in messages:
        if not evidence:
            break
        text = readable_text(message)
        evidence = {piece for piece in evidence if piece not in text}
    return evidence
