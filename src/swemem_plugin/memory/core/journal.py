"""The saved form of a run's events, and the prompts they rebuild."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from swemem_plugin import SwememError
from swemem_plugin.memory.core import events
from swemem_plugin.memory.core.events import Call, Event, Start
from swemem_plugin.memory.core.messages import MAX_NESTING, Message, Tool, is_nested_beyond
from swemem_plugin.memory.core.prefix import PromptHasher
from swemem_plugin.memory.core.view import View

FORMAT = 2
"""Each format adds events and fields to the one before, whose journals read as they are."""

EVENT_TYPES: dict[str, type[Event]] = {
    "start": events.Start,
    "offer": events.Offer,
    "budget": events.Budget,
    "rewrite": events.Rewrite,
    "tag": events.Tag,
    "compress": events.Compress,
    "strip_thinking": events.StripThinking,
    "call": events.Call,
    "spend": events.Spend,
    "incident": events.Incident,
}
_EVENT_NAMES = {kind: name for name, kind in EVENT_TYPES.items()}


class JournalError(SwememError):
    """The journal is from a newer release, is damaged, or belongs to another history."""


class Journal:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.events: list[Event] = []
        self._saved: list[dict[str, Any]] = []

    @property
    def start(self) -> Start:
        if not self.events or not isinstance(self.events[0], Start):
            raise JournalError("the journal does not begin with a start event")
        return self.events[0]

    def append(self, event: Event) -> None:
        self.events.append(event)

    def dump(self) -> dict[str, Any]:
        """Harnesses save after every step, so each event is converted once."""
        self._saved += [_saved(event) for event in self.events[len(self._saved) :]]
        return {"format": FORMAT, "settings": self.settings, "events": list(self._saved)}

    @classmethod
    def load(cls, saved: Any) -> Journal:
        try:
            if saved["format"] not in range(1, FORMAT + 1):
                raise JournalError(
                    f"the journal has format {saved['format']!r}, and this release reads up to format {FORMAT}: "
                    "upgrade swemem-plugin"
                )
            journal = cls(dict(saved["settings"]))
            journal.events = [_validator(event["type"]).validate_python(event) for event in saved["events"]]
        except ValidationError as error:
            problem = error.errors()[0]
            raise JournalError(f"the journal is damaged: {error.title}.{problem['loc']}: {problem['msg']}") from None
        except (KeyError, TypeError, ValueError) as error:
            raise JournalError(f"the journal is damaged: {error!r}") from None
        return journal


def as_reloaded(event: Event) -> Event:
    """The event as a saved journal would give it back. Raises an error if it could not be saved or loaded."""
    saved = json.loads(json.dumps(_saved(event), allow_nan=False))
    if is_nested_beyond(saved, MAX_NESTING):
        raise ValueError("the event is nested too deeply")
    return _validator(saved["type"]).validate_python(saved)


def _saved(event: Event) -> dict[str, Any]:
    return {"type": _EVENT_NAMES[type(event)], **_plain(event)}


@cache
def _validator(name: str) -> TypeAdapter[Event]:
    return TypeAdapter(EVENT_TYPES[name])


def _plain(record: Any) -> dict[str, Any]:
    """A dataclass as a dict, less the fields that hold their default."""
    plain = {}
    for one in fields(record):
        value = getattr(record, one.name)
        if value != (one.default if one.default_factory is MISSING else one.default_factory()):
            plain[one.name] = _plain(value) if is_dataclass(value) else value
    return plain


@dataclass(frozen=True)
class Request:
    """One call to the agent's model, rebuilt."""

    call: Call
    messages: list[Message]
    step: int
    """The number of the step that the reply would become."""
    budget: int
    edits: list[Event]
    """The events since the previous call."""
    reply: Message | None
    """What the history kept, at `call.at`. None if the call was refused, requeried or never answered."""
    tools: list[Tool] = field(default_factory=list)
    """The schemas sent with it."""


def rebuild(history: Sequence[Message], journal: Journal) -> Iterator[Request]:
    """Every request of a run, in order, each checked against its saved hash."""
    if not journal.events:
        return
    last_calls = {event.at: event for event in journal.events if isinstance(event, Call)}
    hasher = PromptHasher()
    edits: list[Event] = []
    try:
        view = View(history, journal.start)
        for event in journal.events:
            view.apply(event)
            if not isinstance(event, Call):
                edits.append(event)
                continue
            messages = view.messages + event.requery
            if hasher(view.tools, messages) != event.hash:
                raise LookupError(f"the prompt of step {view.latest_step + 1} does not have its saved hash")
            answered = last_calls[event.at] is event and not event.refused and event.at < len(history)
            reply = history[event.at] if answered and history[event.at]["role"] == "assistant" else None
            yield Request(event, messages, view.latest_step + 1, view.budget, edits, reply, view.tools)
            edits = []
    except LookupError as error:
        raise JournalError(f"the journal does not match its history: {error}") from None
