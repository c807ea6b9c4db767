"""SWE-MeM's trajectory splitting: a new segment begins wherever the prompt stopped extending or the tools changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.runs.dataset.decisions import Decision, Sampled

_DISCARDED: Message = {"role": "assistant", "content": ""}


@dataclass(frozen=True)
class Segment:
    messages: list[Message]
    targets: dict[int, Sampled | None]
    """The places of the replies to train. All that stands before one is exactly the prompt that it answered."""
    tools: list[Tool] = field(default_factory=list)
    on_policy: bool = False
    """It was sampled from the model in training, so saved token ids are used whatever the template says."""


def split(decisions: Iterable[Decision], *, on_policy: bool = False) -> list[Segment]:
    """Segments that train each of these decisions once. Any other reply is only context."""
    segments: list[Segment] = []
    for decision in decisions:
        prompt, tools = decision.prompt, decision.tools
        last = segments[-1] if segments else None
        extends = last and tools == last.tools and prompt[: len(last.messages)] == last.messages
        targets = segments.pop().targets if extends else {}
        targets[len(prompt)] = decision.sampled
        segments.append(Segment([*prompt, decision.reply or _DISCARDED], targets, tools, on_policy))
    return segments


def single_turn(prompt: Sequence[Message], reply: str) -> Segment:
    return Segment([*prompt, {"role": "assistant", "content": reply}], {len(prompt): None})
