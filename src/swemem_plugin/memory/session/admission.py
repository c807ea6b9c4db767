"""What happens to a message once, before it is first sent: it is cleaned, clipped and tagged."""

import re
from collections.abc import Sequence
from itertools import count, groupby

from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Tag
from swemem_plugin.memory.core.messages import Message, with_texts_mapped
from swemem_plugin.memory.core.view import Turn
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.clipping import clip_turns, rewritten, step_limit
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.session.recorder import Recorder

TAG_TOKENS = 12


def admit(recorder: Recorder, policy: Policy, since: int) -> None:
    """Prepare the history messages from `since` on. A fault in the user's code costs only its own change."""
    context, prepare = recorder.context, recorder.context.profile.prepare
    call_ids = _CallIds([item for item in context.view.items if isinstance(item, Turn) and item.index < since])
    for turn in _new_turns(context, since):
        message = turn.message
        with recorder.surviving("a history processor"):
            message = prepare(message) if prepare else message
        if message["role"] == "assistant":
            context.meter.read_reply(message)
        is_output = turn.step > 0 and message["role"] != "assistant"
        message = with_texts_mapped(message, markers.neutralised if is_output else markers.encodable)
        recorder.commit(*rewritten(context, turn, call_ids.made_unique(message), "clean"))

    for step, group in groupby(_new_turns(context, max(since, context.view.start.at)), lambda turn: turn.step):
        turns = list(group)
        recorder.commit(*clip_turns(context, turns, step_limit(context)))
        if turns[0].message["role"] == "assistant" and len(turns) > 1 and not context.dormant:
            reminder = ""
            with recorder.surviving(policy.reminder.__qualname__):
                reminder = str(policy.reminder(context) or "")
            recorder.commit(tag(context, step, turns[-1].index, reminder))


def _new_turns(context: Context, since: int) -> Sequence[Turn]:
    return [item for item in context.view.items if isinstance(item, Turn) and item.index >= since]


def tag(context: Context, step: int, index: int, reminder: str) -> Tag:
    reminder_tokens = count_text(reminder)
    # With no room left the safety net acts at once, and a reminder would be stale when read.
    if reminder and context.excess + 2 * reminder_tokens > 0:
        reminder, reminder_tokens = "", 0
    left = max(0, context.left - TAG_TOKENS - reminder_tokens)
    text = markers.step_tag(step, left, reminder)
    return Tag(at=context.at, index=index, step=step, left=left, text=text, reminder=bool(reminder))


class _CallIds:
    """Renames a call whose id the prompt already holds. Some servers number ids by the prompt's length."""

    def __init__(self, earlier: Sequence[Turn]) -> None:
        self._taken = {call.get("id") for turn in earlier for call in turn.message.get("tool_calls") or ()}
        self._awaited: list[tuple[str, str]] = []
        """The latest reply's unanswered calls: each one's id as the model gave it, and as it is sent."""

    def made_unique(self, message: Message) -> Message:
        if calls := message.get("tool_calls"):
            self._awaited = [(call.get("id"), self._take(call.get("id"))) for call in calls]
            if any(old != new for old, new in self._awaited):
                renamed = [call | {"id": new} for call, (_, new) in zip(calls, self._awaited, strict=True)]
                return message | {"tool_calls": renamed}
        elif pair := next((pair for pair in self._awaited if pair[0] == message.get("tool_call_id")), None):
            self._awaited.remove(pair)
            return message | {"tool_call_id": pair[1]} if pair[0] is not None else message
        return message

    def _take(self, call_id: str) -> str:
        if call_id is not None and call_id in self._taken:
            # The form stays: Kimi reads a name and a number, Mistral wants nine characters, Gemini its signature.
            name, mark, signature = call_id.partition("__thought__")
            stem = re.sub(r"\d+$|.$", "", name, count=1)
            candidates = (f"{stem}{number:0{len(name) - len(stem)}}{mark}{signature}" for number in count())
            call_id = next(candidate for candidate in candidates if candidate not in self._taken)
        self._taken.add(call_id)
        return call_id
