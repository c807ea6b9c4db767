"""SWE-MeM's workflow: a second model decides when to compress and writes the call. The agent only does the task."""

import random
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from swemem_plugin.memory.core.budget import COMPRESS_CALL_TOKENS
from swemem_plugin.memory.core.events import Compress, Event, Incident, Trigger
from swemem_plugin.memory.core.messages import calls_of, full_text
from swemem_plugin.memory.core.text_calls import parse_call
from swemem_plugin.memory.core.view import Summary, Turn, newest_note
from swemem_plugin.memory.policies.arguments import Refused
from swemem_plugin.memory.policies.backoff import Backoff
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.summaries import Assignment, ask_about, summarizer_for
from swemem_plugin.memory.policies.tool import COMPRESS_TOOL, read_compress
from swemem_plugin.memory.policies.transcript import Passage, Recap, Step, task_of
from swemem_plugin.memory.providers.summarizer import Answer, Summarizer, SummarizerError
from swemem_plugin.memory.providers.tokens import clip_text
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.second_model import MonitorSettings

PROACTIVE_CASES: tuple[Trigger, ...] = ("subtask_completion", "low_information", "focus_degradation")
_VERDICT = re.compile("|".join([*PROACTIVE_CASES, "none"]).replace("_", "[_ ]"))
_VERDICT_TOKENS = 256
_QUOTED_CALL_TOKENS = 200


def pressure(left: int, budget: int, settings: MonitorSettings) -> float:
    """The chance of a compression. By default, the paper's clamp((0.20 B - b) / 0.15 B, 0, 1)."""
    start, certain = settings.pressure_from * budget, settings.pressure_certain * budget
    return 1.0 if left <= certain else 0.0 if left >= start else (start - left) / (start - certain)


class Monitor(Policy):
    def __init__(self, settings: Settings, profile: AgentProfile, summarizer: Summarizer | None = None) -> None:
        super().__init__(settings, profile)
        self._settings = settings.monitor
        self._summarizer = summarizer or summarizer_for(settings, profile)
        self._as_text = profile.as_text if settings.monitor.as_text is None else settings.monitor.as_text
        self._backoff = Backoff()

    def guidance(self) -> str:
        return self._render_guidance("guidance_monitor")

    def propose(self, context: Context) -> Iterator[Event]:
        step = context.view.latest_step
        if not self._backoff.allows(step):
            return
        try:
            trigger = self._trigger(context)
            outcome: list[Event] = [self._write(context, trigger)] if trigger else []
        except SummarizerError as error:
            self._backoff.failed(step)
            outcome = [Incident(at=context.at, text=f"the monitor made no compression: {error}")]
        yield from self._summarizer.take_spends(context.at)
        yield from outcome

    def close(self, context: Context) -> Iterator[Event]:
        self._summarizer.close()
        yield from self._summarizer.take_spends(context.at)

    def _trigger(self, context: Context) -> Trigger | None:
        view, settings = context.view, self._settings
        # With the task in the seed, the instances of a batch do not all draw alike.
        draws = random.Random(f"{settings.seed} {view.latest_step} {task_of(view.original(0))}")
        if draws.random() < pressure(context.left, context.budget, settings) or context.excess > 0:
            return "pressure"
        compressed_at = max((summary.source.at for summary in view.summaries()), default=0)
        steps_since = len(view.steps) - bisect_left(view.steps, compressed_at, lo=1, key=itemgetter(0))
        if steps_since <= settings.judge_gap or draws.random() >= settings.judge_share:
            return None
        return self._judge(context)

    def _judge(self, context: Context) -> Trigger | None:
        verdict = _VERDICT.search(self._ask(context, "judge", _VERDICT_TOKENS).text.lower().rpartition("verdict")[2])
        if not verdict:
            raise SummarizerError(f"{self._summarizer.model} gave no verdict")
        self._backoff.succeeded()
        return next((case for case in PROACTIVE_CASES if case == verdict[0].replace(" ", "_")), None)

    def _write(self, context: Context, trigger: Trigger) -> Compress:
        """A refused call gets one chance to be mended."""
        whole = self._settings.span == "whole"
        max_tokens = min(COMPRESS_CALL_TOKENS, context.budget // 2)
        values: dict[str, Any] = {"trigger": trigger, "whole": whole, "as_text": self._as_text, "refusal": None}
        for mended in (False, True):
            answer = self._ask(context, "compress", max_tokens, **values)
            try:
                arguments = _arguments(answer)
                if arguments and whole:
                    arguments |= {"start_step_number": 1, "end_step_number": context.view.latest_step}
                event = read_compress(context, arguments, trigger, detail={"mended": mended})
            except Refused as refusal:
                values |= {
                    "refusal": str(refusal),
                    "refused": clip_text(full_text(answer.message), _QUOTED_CALL_TOKENS),
                }
            else:
                self._backoff.succeeded()
                return event
        raise SummarizerError(f"its call was refused twice: {values['refusal']}")

    def _ask(self, context: Context, template: str, max_tokens: int, **values: Any) -> Answer:
        note = newest_note(context.view.items)
        values |= {"left": context.left, "budget": context.budget, "remaining_work": note and note.remaining_work}
        assignment = Assignment(
            task_of(context.view.original(0)), visible_passages(context), max_tokens, template, values
        )
        tools = [COMPRESS_TOOL] if template == "compress" and not self._as_text else None
        return self._summarizer.wait(ask_about(self._summarizer, assignment, tools))


def visible_passages(context: Context) -> list[Passage]:
    """Only what the agent can see, so that it could have written the call itself."""
    passages: list[Passage] = []
    for step, group in groupby(context.view.span(1, context.view.latest_step), lambda item: item.step):
        items = list(group)
        if summary := next((item for item in items if isinstance(item, Summary)), None):
            passages.append(Recap(step, summary.source.last, summary.source.content, context.tokens(items)))
        elif isinstance(items[0], Turn):
            turns = [item.message for item in items if isinstance(item, Turn)]
            passages.append(Step(step, turns, context.tokens(items)))
    return passages


def _arguments(answer: Answer) -> dict[str, Any] | None:
    if answer.refused:
        raise SummarizerError("the model refused, or its answer was filtered")
    calls = [*calls_of(answer.message), parse_call(answer.text, [COMPRESS_TOOL])]
    call = next((call for call in calls if call and call.name == "compress"), None)
    if call is None:
        raise Refused("the answer holds no compress call")
    return None if answer.cut_off else call.arguments
