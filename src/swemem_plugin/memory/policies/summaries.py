"""Putting steps before a second model: the prompt, the parts of a long span, and the check of a summary."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.messages import Message, Tool
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.policies.transcript import Passage, Recap
from swemem_plugin.memory.providers.models import is_routable
from swemem_plugin.memory.providers.prompts import render_prompt
from swemem_plugin.memory.providers.summarizer import Answer, Summarizer, SummarizerError, SummarizerOverflow
from swemem_plugin.memory.providers.tokens import clip_text, count_message, count_text
from swemem_plugin.memory.settings import Settings

_UNLIMITED = 2**40
_TASK_TOKENS = 2_048
_RECAP_TOKENS = 2_048
_COUNTING_MARGIN = 1.25
"""Other tokenizers count up to about this much more than ours."""

_HEADING = re.compile(r"^\W{0,6}(?:Findings|Changes|Checks|Dead ends)\b", re.MULTILINE | re.IGNORECASE)
_DECLINES = re.compile(
    r"\A[^.\n。]{0,120}?(?:抱歉|对不起|我无法|\b(?:sorry|apolog(?:ies|i[sz]e)|as an? (?:AI|language model)"
    r"|I(?:\W?m| am| do| will| must| have to)? (?:\w+ly )?(?:can\W?t|cannot|won\W?t|don\W?t|not|decline|refuse|unable)"
    r"|unfortunately|(?:could|can) you|please provide)\b)",
    re.IGNORECASE,
)
"""Anywhere in the first sentence. A summary taken for a refusal costs little: the digest stands in."""
_NEXT_MOVE = re.compile(
    r"\A\W{0,3}(?:THOUGHT:|(?:(?:Now|Next),? )?(?:let me|let's|I'll|I will|I need to)\b)"
    r"|(?:</(?:function|tool_call|\w{0,20}command|action|step)>|```(?:\w{0,20}command|bash|sh)\n[^`]*```)\Z",
    re.IGNORECASE,
)


def summarizer_for(settings: Settings, profile: AgentProfile) -> Summarizer:
    summarizer = Summarizer(settings.summarizer, profile.endpoint)
    if settings.summarizer.model and not is_routable(summarizer.endpoint):
        raise SwememError(
            f"summarizer.model: litellm cannot tell the provider of {summarizer.model}. "
            f"Put it first, as in hosted_vllm/{summarizer.model}."
        )
    if not (summarizer.window or settings.summarizer.model or settings.summarizer.api_base):
        summarizer.window = settings.window or profile.window
    return summarizer


@dataclass(frozen=True)
class Assignment:
    """Steps, and what a second model is to do with them. Live runs and training both take their prompt from here."""

    task: str
    passages: Sequence[Passage]
    max_tokens: int
    template: str = "summarize"
    values: Mapping[str, Any] = field(default_factory=dict)
    window: int = _UNLIMITED

    def within(self, window: int | None) -> Assignment:
        return replace(self, window=window, max_tokens=min(self.max_tokens, window // 5)) if window else self

    @cached_property
    def _texts(self) -> list[str]:
        return [passage.text(self.window // 4) for passage in self.passages]

    def prompt(self) -> list[Message]:
        request = render_prompt(
            self.template,
            task=clip_text(self.task, min(_TASK_TOKENS, self.window // 10)),
            transcript="\n".join(self._texts),
            first=self.passages[0].first,
            last=self.passages[-1].last,
            max_tokens=self.max_tokens,
            **self.values,
        )
        return [{"role": "system", "content": render_prompt("second_model")}, {"role": "user", "content": request}]

    def fitting(self, *, newest: bool = False) -> int:
        """How many passages the window holds: the oldest ones, or the `newest`."""
        if self.window == _UNLIMITED:
            return len(self.passages)
        sizes = [count_text(text) for text in self._texts]
        frame = sum(map(count_message, self.prompt())) - sum(sizes)
        room = (self.window - self.max_tokens) / _COUNTING_MARGIN - frame
        return sum(total <= room for total in accumulate(reversed(sizes) if newest else sizes))


async def summarize(summarizer: Summarizer, assignment: Assignment) -> Recap:
    """A span past the summarizer's window goes in parts, each with the summary so far. Raises `SummarizerError`."""
    while True:
        part = assignment.within(await summarizer.find_window())
        # Two at least, or a part could hold the summary so far and nothing else.
        taken = max(2, part.fitting())
        part, rest = replace(part, passages=part.passages[:taken]), part.passages[taken:]
        with suppress(SummarizerOverflow):
            answer = await summarizer.ask(part.prompt(), "summary", max_tokens=part.max_tokens)
            if fault := fault_of(answer, part.max_tokens):
                raise SummarizerError(f"{summarizer.model} answered with {fault}")
            recap = Recap(part.passages[0].first, part.passages[-1].last, answer.text)
            if not rest:
                return recap
            assignment = replace(assignment, passages=[recap, *rest])


async def ask_about(summarizer: Summarizer, assignment: Assignment, tools: Sequence[Tool] | None = None) -> Answer:
    """One answer about all the passages. Where they pass the window, the oldest are summarized first."""
    while True:
        whole = assignment.within(await summarizer.find_window())
        passages, fitting = whole.passages, whole.fitting(newest=True)
        if len(passages) > max(2, fitting):
            cut = max(2, len(passages) - fitting // 2)
            older = await summarize(summarizer, Assignment(whole.task, passages[:cut], _RECAP_TOKENS))
            assignment = replace(assignment, passages=[older, *passages[cut:]])
            continue
        with suppress(SummarizerOverflow):
            return await summarizer.ask(whole.prompt(), whole.template, max_tokens=whole.max_tokens, tools=tools)


def fault_of(answer: Answer, max_tokens: int) -> str | None:
    """What an answer is, if it is not a summary."""
    text = answer.text
    is_notes = _HEADING.search(text)
    if answer.refused or (_DECLINES.search(text) and not is_notes):
        return "a refusal, or a filtered text"
    if (answer.message.get("tool_calls") or _NEXT_MOVE.search(text)) and not is_notes:
        return "the agent's next move"
    if answer.cut_off or count_text(text) > max_tokens * _COUNTING_MARGIN:
        return f"more than {max_tokens} tokens"
    return None if text else "nothing"
