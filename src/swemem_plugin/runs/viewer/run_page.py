"""One run as a page. It holds each text once, and each prompt as a change from the one before."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import Any

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import Tool
from swemem_plugin.memory.providers.tokens import count_tools
from swemem_plugin.runs.comparison.trials import exit_status_of
from swemem_plugin.runs.run import Run
from swemem_plugin.runs.viewer.facts import SCRIPTED, caveat, figures, identity, is_scripted, notes
from swemem_plugin.runs.viewer.pages import write_page
from swemem_plugin.runs.viewer.parts import Part, headline, parts_of
from swemem_plugin.runs.viewer.sent import SentMessage
from swemem_plugin.runs.viewer.timeline import Compression, Timeline
from swemem_plugin.terminal import printable

_SCRIPTS = ("dom.js", "data.js", "address.js", "chart.js", "messages.js", "views.js", "search.js", "run.js", "input.js")


def write_run_page(run: Run, path: Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    """It never replaces the run's own file, or one of `inputs`."""
    timeline = Timeline(run)
    values = {
        "run": run,
        "identity": identity(run),
        "figures": figures(timeline),
        "notes": notes(timeline),
        "scripted": is_scripted(run.model) and SCRIPTED,
        "caveat": caveat(run),
        "data": _page_data(timeline),
    }
    write_page("run", values, path, overwrite=overwrite, inputs=[run.path, *inputs], scripts=_SCRIPTS)


def _page_data(timeline: Timeline) -> dict[str, Any]:
    """What templates/data.js reads."""
    run, view, pool = timeline.run, timeline.view, _MessagePool(timeline)
    steps = {index: step for step, indices in enumerate(view.steps) for index in indices}
    numbers = {id(one.event): number for number, one in enumerate(timeline.compressions, 1)}
    return {
        "managed": bool(run.events),
        "calls": list(_calls(timeline, pool)),
        "compressions": [_compression(one, numbers, pool) for one in timeline.compressions],
        "recorded": [pool.recorded(index, steps.get(index, 0)) for index in range(len(run.history))],
        "demos": sorted(run.demos),
        "headlines": {step: printable(headline(view.original(step)[0])) for step in range(1, view.latest_step + 1)},
        "ending": {"status": printable(exit_status_of(run)), "submission": printable(run.submission or "")},
        "messages": list(pool.messages),
        "texts": list(map(printable, pool.texts)),
    }


class _MessagePool:
    """Gives each distinct message and text a number, so that the page holds it once."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.texts: dict[str, int] = {}
        self.messages: dict[Hashable, int] = {}

    def text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def recorded(self, index: int, step: int) -> int:
        message = self._timeline.run.history[index]
        return self.message(message["role"], parts_of(message), step, self._timeline.sizes[index], index)

    def sent(self, sent: SentMessage) -> int:
        role, turn = sent.message["role"], sent.turn
        return self.message(role, sent.parts(), turn.step, sent.size, turn.index, sent.change)

    def tools(self, tools: Sequence[Tool]) -> int:
        schemas = ((json.dumps(tool, indent=2, ensure_ascii=False), tool.get("function", tool)) for tool in tools)
        parts = (Part("schema", text, str(schema.get("name"))) for text, schema in schemas)
        return self.message("tools", parts, size=count_tools(tools))

    def message(
        self, role: str, parts: Iterable[Part], step: int = 0, size: int = 0, place: int | None = None, change: str = ""
    ) -> int:
        pieces = tuple((part.kind, printable(part.label), self.text(part.text)) for part in parts)
        tokens = round(size * self._timeline.ratio)
        return self.messages.setdefault((role, step, tokens, place, change, pieces), len(self.messages))


def _calls(timeline: Timeline, pool: _MessagePool) -> Iterator[dict[str, Any]]:
    tools, tools_number = None, None
    for one, following in zip_longest(timeline.calls, timeline.calls[1:]):
        call, until = one.call, following.call.at if following else len(timeline.run.history)
        if one.tools != tools:
            tools, tools_number = one.tools, pool.tools(one.tools) if one.tools else None
        yield {
            "step": one.step,
            "outcome": one.outcome,
            "refused": call.refused,
            "tokens": one.tokens,
            "reported": bool(call.usage.prompt_tokens),
            "cached": call.usage.cached_tokens,
            "full": timeline.full_history(one),
            "budget": one.budget,
            "hash": call.hash,
            "tools": tools_number,
            "kept": one.kept,
            "added": [pool.sent(sent) for sent in one.added],
            "requery": [pool.message(message["role"], parts_of(message), one.step) for message in call.requery],
            "reply": call.at if one.reply else None,
            "results": _results(timeline, range(call.at + bool(one.reply), until)),
        }


def _results(timeline: Timeline, places: range) -> list[int]:
    """The places, up to the next reply, of what came back to the agent."""
    following = takewhile(lambda at: timeline.run.history[at]["role"] != "assistant", places)
    return [at for at in following if at not in timeline.summary_places]


def _compression(compression: Compression, numbers: dict[int, int], pool: _MessagePool) -> dict[str, Any]:
    event, after = compression.event, f"placed after step {compression.after_step}"
    sections = [
        ("Earlier plan", "placed before the summary", "note", event.earlier_plan),
        ("Summary", f"{event.summary_tokens:,} tokens", "summary", event.summary),
        ("The workspace's changes", after, "changes", event.changes),
        ("Kept output", after, "note", event.kept),
        ("Remaining work", after, "note", event.note),
        ("Analysis", "not kept in the prompt", "text", event.analysis),
    ]
    return {
        "first": compression.first,
        "last": event.last,
        "afterStep": compression.after_step,
        "nextCall": compression.next_call,
        "trigger": event.trigger,
        "timing": compression.timing,
        "spanTokens": event.span_tokens,
        "summaryTokens": event.summary_tokens,
        "summary": pool.text(event.summary),
        "sections": [(title, remark, kind, pool.text(text)) for title, remark, kind, text in sections if text],
        "replaced": [
            {"compression": numbers[id(item)]}
            if isinstance(item, Compress)
            else {"messages": list(map(pool.sent, item))}
            for item in compression.replaced
        ],
    }
