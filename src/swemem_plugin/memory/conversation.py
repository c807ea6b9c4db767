"""A caller's own list of messages, followed into a history that also holds the memory's calls."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.actions import command_of
from swemem_plugin.memory.core.dialects import from_mini
from swemem_plugin.memory.core.messages import FROM_USER, Message, copied


def head_length(messages: Sequence[Any]) -> int:
    """How many of a first request's messages set the task. One that ends in a tool's result takes up an earlier run."""
    roles = [as_message(message)["role"] for message in messages]
    return roles.index("assistant") if roles[-1:] == ["tool"] and "assistant" in roles else len(roles)


def as_message(message: Any) -> Message:
    """A dict, or one of litellm's or OpenAI's message objects, as a chat message of our own."""
    fields = dict(message if isinstance(message, dict) else message.model_dump())
    content = fields.get("content")
    is_blocks = isinstance(content, list) and all(isinstance(block, dict) for block in content)
    if "role" not in fields or not (is_blocks or isinstance(content, str | None)):
        raise SwememError("Each message needs a role, and its content must be a string or a list of content blocks.")
    if calls := fields.get("tool_calls"):
        fields["tool_calls"] = [call if isinstance(call, dict) else call.model_dump() for call in calls]
    return from_mini(copied(fields))


class Conversation:
    def __init__(self, *, as_text: bool) -> None:
        self._as_text = as_text
        self._list: Sequence[Any] = []
        self._seen: list[Any] = []
        """Copies of the caller's messages, by which an edit is noticed."""
        self._reply: Message | None = None
        """The last reply that the caller was given, with any of our calls that it held."""
        self._own_results: dict[int, Message] = {}

    def follow(self, messages: Sequence[Any], history: list[Message]) -> None:
        """Extend `history` by what the caller has appended since the last time."""
        if (edited := self._first_edit(messages)) is not None:
            raise SwememError(
                f"messages[{edited}] was changed or removed since the last call. Memory needs the whole history, "
                "only ever appended to. For another conversation, make another Memory."
            )
        if not messages:
            raise SwememError("messages is empty.")
        self._list = messages
        new, copies = self._appended(), deepcopy(list(messages[len(self._seen) :]))
        history += new
        self._seen += copies
        self._reply, self._own_results = None, {}

    def hand_over(self, reply: Any, own_results: dict[int, Message]) -> None:
        """Take our calls out of litellm's message. They and their results rejoin it in the history."""
        self._reply, self._own_results = as_message(reply), own_results
        if own_results:
            reply.tool_calls = [call for place, call in enumerate(reply.tool_calls) if place not in own_results]

    def latest(self) -> list[Message]:
        """What has followed the last request: the caller's newest messages, or else the reply alone."""
        appended = self._appended() if self._first_edit(self._list) is None else []
        return appended or ([self._reply] if self._reply else [])

    def _first_edit(self, messages: Sequence[Any]) -> int | None:
        if list(messages[: len(self._seen)]) == self._seen:
            return None
        # The same message may come in another form: an object as a dict, or with a cache mark moved.
        pairs = enumerate(zip(self._seen, messages, strict=False))
        changed = (place for place, (old, new) in pairs if old != new and as_message(old) != as_message(new))
        return next(changed, len(messages) if len(messages) < len(self._seen) else None)

    def _appended(self) -> list[Message]:
        new = [as_message(message) for message in self._list[len(self._seen) :]]
        for place, message in enumerate(new if self._seen else ()):
            # A loop with no tools sends a command's output in the user's role too, just after the command.
            before = new[place - 1] if place else {}
            is_output = self._as_text and before.get("role") == "assistant" and command_of(before)
            if message["role"] in ("user", "system", "developer") and not is_output:
                message[FROM_USER] = True
        if self._reply and self._own_results and new and new[0]["role"] == "assistant":
            new[0]["tool_calls"] = self._reply["tool_calls"]
            for place, result in self._own_results.items():
                new.insert(1 + place, result)
        return new
