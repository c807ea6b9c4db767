"""What each message of a prompt was made of: one of the history's, and the texts that were added to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.view import Item, Note, Summary, Turn
from swemem_plugin.runs.run import Cut
from swemem_plugin.runs.viewer.parts import Part, parts_of

_NOTES = {
    "<workspace_changes": ("changes", "workspace's changes"),
    "<kept_output": ("note", "kept output"),
    "<remaining_work": ("note", "remaining work"),
    "<earlier_plan": ("note", "earlier plan"),
}
"""Each kind of note's part and label, by the marker that opens it."""


@dataclass(frozen=True)
class SentMessage:
    """A message as the model saw it."""

    message: Message
    turn: Turn
    additions: list[Part]
    size: int
    """In our tokens."""
    change: str
    """How it differs from the history's message, besides its additions: "clipped", for one."""

    def parts(self) -> list[Part]:
        """The message cut where each addition begins. An output is then one text in every prompt."""
        parts = list(parts_of(self.message))
        end = max((place for place, part in enumerate(parts, 1) if part.kind == "text"), default=0)
        own = parts[:end]
        for addition in reversed(self.additions):
            if rest := own.pop().text.removesuffix(addition.text).removesuffix("\n"):
                own.append(Part("text", rest))
        return [*own, *self.additions, *parts[end:]]


def sources(items: Sequence[Item]) -> Iterator[tuple[Turn, list[Part]]]:
    """Each message's turn and additions, from the last. A harness sends its summary as a message, and we do not."""
    added: list[Part] = []
    for item in reversed(items):
        if isinstance(item, Turn):
            tag = Part("tag", item.tag, "step tag") if item.step else Part("guidance", item.tag, "guidance")
            yield item, [tag, *added] if item.tag else added
            added = []
        elif not (isinstance(item, Summary) and isinstance(item.source, Cut)):
            added.insert(0, _addition(item))
        elif item.text:
            yield Turn(0, item.source.kept_from, {}), [_addition(item)]


def _addition(item: Summary | Note) -> Part:
    if isinstance(item, Summary):
        return Part("summary", item.text, f"summary of {item.source.first}-{item.source.last}")
    kind, label = next((name for opening, name in _NOTES.items() if item.text.startswith(opening)), ("tag", "status"))
    return Part(kind, item.text, label)
