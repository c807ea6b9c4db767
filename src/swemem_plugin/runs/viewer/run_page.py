"""One run as a page. It holds each text once, and each prompt as a change from the one before."""

from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core.events import Rewrite
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.core.view import Summary
from swemem_plugin.runs.run import Run
from swemem_plugin.runs.viewer.facts import caveat, figures, identity, notes
from swemem_plugin.runs.viewer.pages import write_page
from swemem_plugin.runs.viewer.parts import Part, headline, parts_of
from swemem_plugin.runs.viewer.timeline import SentMessage, Timeline
from swemem_plugin.terminal import printable


def write_run_page(run: Run, path: Path, *, overwrite: bool = False) -> None:
    timeline = Timeline(run)
    pool = _MessagePool(timeline)
    data = {
        "calls": list(_calls(timeline, pool)),
        "steps": dict(_steps(timeline, pool)),
        "compressions": list(_compressions(timeline)),
        "tools": run.tools,
        "messages": list(pool.messages),
        "texts": list(map(printable, pool.texts)),
    }
    values = {
        "run": run,
        "identity": identity(run),
        "figures": figures(timeline),
        "notes": notes(timeline),
        "caveat": caveat(run),
        "data": data,
    }
    write_page("run", values, path, overwrite=overwrite, scripts=("dom.js", "chart.js", "views.js", "run.js"))


class _MessagePool:
    """Gives each distinct message and text a number, so that the page holds it once."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.texts: dict[str, int] = {}
        self.messages: dict[Hashable, int] = {}

    def recorded(self, index: int, step: int) -> int:
        message = self._timeline.run.history[index]
        return self.number(message, step, parts_of(message), self._timeline.sizes[index])

    def sent(self, sent: SentMessage) -> int:
        return self.number(sent.message, sent.turn.step, _with_additions_apart(sent), sent.size)

    def number(self, message: Message, step: int, parts: Iterable[Part], size: int = 0) -> int:
        pieces = tuple((part.kind, part.label, self.texts.setdefault(part.text, len(self.texts))) for part in parts)
        tokens = round(size * self._timeline.ratio)
        return self.messages.setdefault((message["role"], step, tokens, pieces), len(self.messages))


def _with_additions_apart(sent: SentMessage) -> list[Part]:
    """The message's text, cut where each of our additions begins. An output is then one text in every prompt."""
    parts, additions = list(parts_of(sent.message)), list(_additions(sent))
    end = max((place for place, part in enumerate(parts, 1) if part.kind == "text"), default=0)
    own = parts[:end]
    for addition in reversed(additions):
        if rest := own.pop().text.removesuffix(addition.text).removesuffix("\n"):
            own.append(Part("text", rest))
    return [*own, *additions, *parts[end:]]


def _additions(sent: SentMessage) -> Iterator[Part]:
    if sent.turn.tag:
        yield Part("tag" if sent.turn.step else "guidance", sent.turn.tag)
    for item in sent.hosted:
        if isinstance(item, Summary):
            yield Part("summary", item.text, f"summary of {item.source.first}-{item.source.last}")
        else:
            yield Part("note", item.text, "remaining work") if item.remaining_work else Part("status", item.text)


def _calls(timeline: Timeline, pool: _MessagePool) -> Iterator[dict[str, Any]]:
    for point in timeline.calls:
        call = point.call
        yield {
            "step": point.step,
            "outcome": point.outcome,
            "refused": call.refused,
            "tokens": point.tokens,
            "reported": bool(call.usage.prompt_tokens),
            "cached": call.usage.cached_tokens,
            "full": timeline.full_history(point),
            "budget": point.budget,
            "hash": call.hash,
            "kept": point.kept,
            "added": [pool.sent(sent) for sent in point.added],
            "requery": [pool.number(message, point.step, parts_of(message)) for message in call.requery],
            "reply": pool.recorded(call.at, point.step) if point.reply else None,
        }


def _steps(timeline: Timeline, pool: _MessagePool) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each step as the harness recorded it."""
    view = timeline.view
    clips = {e.index: call for call, e in reversed(timeline.edits) if isinstance(e, Rewrite) and e.reason == "clip"}
    for step in range(1, view.latest_step + 1):
        recorded = {
            "headline": printable(headline(view.original(step)[0])),
            "clippedFrom": min((clips[index] for index in view.steps[step] if index in clips), default=None),
            "messages": [pool.recorded(index, step) for index in view.steps[step]],
        }
        yield step, recorded


def _compressions(timeline: Timeline) -> Iterator[dict[str, Any]]:
    places = {id(compression.event): place for place, compression in enumerate(timeline.compressions)}
    for compression in timeline.compressions:
        event = compression.event
        yield {
            "first": event.first,
            "last": event.last,
            "afterStep": compression.after_step,
            "nextCall": compression.next_call,
            "trigger": event.trigger,
            "timing": compression.timing,
            "spanTokens": event.span_tokens,
            "summaryTokens": event.summary_tokens,
            "content": printable(event.content),
            "remainingWork": printable(event.remaining_work or ""),
            "analysis": printable(event.analysis),
            "replaced": [
                {"step": item} if isinstance(item, int) else {"compression": places[id(item)]}
                for item in compression.replaced
            ],
        }
