"""SWE-MeM's quality rules. Each masks one reply and keeps the rest of its run. None applies at run time."""

import re
import zlib
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from swemem_plugin.memory.actions import command_of, readable_text
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import Message, calls_of, full_text, is_from_the_user, text_of
from swemem_plugin.memory.core.text_calls import PARAMETERS, parse_call
from swemem_plugin.memory.policies.evidence import names_in
from swemem_plugin.memory.policies.tool import COMPRESS_TOOL
from swemem_plugin.memory.settings.base import Strict
from swemem_plugin.runs.dataset.decisions import Decision
from swemem_plugin.runs.dataset.origin import mode_of
from swemem_plugin.runs.replay.evidence import evidence_used, missing_from
from swemem_plugin.runs.run import Run

_LONGEST_LOOP = 3
_LONG_REPLY = 1_000
_BABBLE_RATIO = 0.06
"""Prose and code deflate to about a third; a phrase said over and over, to almost nothing."""
_TELLING_NAMES = 3
_ALWAYS_ACTING = ("mini", "sweagent")
"""These harnesses end a run with a command, where other agents end it with an answer."""
_FORMAT_ERROR = re.compile(r"\s*(?:Please always provide EXACTLY ONE action|Your output was not formatted correctly)")
"""The text-mode harnesses that keep a malformed reply in their history answer it so."""


class Rules(Strict):
    min_reduction: float = Field(default=0.20, ge=0, le=1)
    """The least share of its span's tokens that a compression removes."""
    max_reduction: float = Field(default=0.98, ge=0, le=1)
    """The largest such share. The paper's is 0.80, which is less than its own mean of 0.845."""
    min_span_steps: int = Field(default=3, ge=1)
    """A range is short if it has fewer steps than this, and also holds less than `min_span_share` of the prompt."""
    min_span_share: float = Field(default=0.15, ge=0, le=1)
    max_foreign: float = Field(default=0.5, ge=0, le=1)
    """The most, of the names that a summary takes from steps, that come only from steps outside its range."""
    min_coverage: float = Field(default=0.1, ge=0, le=1)
    """The least share of a range's steps of which the summary repeats a name."""
    tau: float = Field(default=0.05, ge=0, le=1)
    """The share of the budget left below which it is late to compress."""

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.min_reduction > self.max_reduction:
            raise ValueError("min_reduction must not be more than max_reduction")
        return self


class Inspector:
    """Applies the rules to one run. A fault is the name of the first rule that a decision breaks."""

    def __init__(self, run: Run, decisions: Sequence[Decision], rules: Rules) -> None:
        self.run, self.decisions, self.rules = run, decisions, rules

    def faults(self) -> list[str | None]:
        """The paper's rules: for replies of low quality, and for poor compressions."""
        faults: list[str | None] = []
        acts: list[tuple[str, str]] = []
        for decision in self.decisions:
            if decision.reply is None:
                faults.append("invalid")
            elif decision.compression:
                faults.append(_reply_fault(decision) or self._compression_fault(decision, decision.compression))
            else:
                acts.append((command_of(decision.reply), self._result(decision)))
                invalid = "invalid" if self._is_invalid(decision, decision.reply, *acts[-1]) else None
                faults.append(_reply_fault(decision) or invalid or ("repetitive" if _closes_loop(acts) else None))
        return faults

    def sft_faults(self) -> list[str | None]:
        """The faults, and also the sound replies that an agent should still not imitate."""
        return [fault or self._bad_example(one) for one, fault in zip(self.decisions, self.faults(), strict=True)]

    def is_late(self, decision: Decision) -> bool:
        return mode_of(self.run) == "tool" and decision.left < self.rules.tau * decision.budget

    def _bad_example(self, decision: Decision) -> str | None:
        if decision.compression:
            return "over_budget" if decision.left < 0 else None
        if decision.call.at in self.run.untrained:  # Synthesis gives such a reply a prompt, but it stays untrained.
            return "only_context"
        if self.is_late(decision):
            return "ignored_reminder"
        # The action was chosen with the full history. Trained without its evidence, it would teach guessing.
        if self.run.retrofitted and missing_from(decision.prompt, self._evidence[decision.call.at]):
            return "blind"
        return None

    @cached_property
    def _evidence(self) -> dict[int, set[str]]:
        return evidence_used(self.run)

    def _result(self, decision: Decision) -> str:
        return "".join(map(text_of, self.run.history[decision.call.at + 1 : decision.call.at + 2]))

    def _is_invalid(self, decision: Decision, reply: Message, command: str, result: str) -> bool:
        """Whether a reply is no usable action. With a journal, only a refused `compress` call comes here."""
        if self.run.as_text:
            if parse_call(text_of(reply), [COMPRESS_TOOL]):
                return bool(self.run.journal)
            return bool(_FORMAT_ERROR.match(result)) or not (command or self._is_an_answer(decision))
        calls = calls_of(reply)
        schemas = {tool["function"]["name"]: tool["function"] for tool in decision.tools if "function" in tool}
        # Where the file lacks the harness's schemas, it may still have ours.
        names_are_known = not schemas.keys() <= PARAMETERS.keys()
        for call in calls:
            is_refused = call.name == "compress" and self.run.journal
            if call.arguments is None or is_refused or (names_are_known and call.name not in schemas):
                return True
            required = schemas.get(call.name, {}).get("parameters", {}).get("required", ())
            if not call.arguments.keys() >= set(required):
                return True
        return not (calls or self._is_an_answer(decision))

    def _is_an_answer(self, decision: Decision) -> bool:
        """Whether a reply with no action speaks to the user. A harness that wanted one complains in the user's role."""
        following = self.run.history[decision.call.at + 1 : decision.call.at + 2]
        complained = any(message["role"] == "user" and not is_from_the_user(message) for message in following)
        return not complained and self.run.harness not in _ALWAYS_ACTING

    def _compression_fault(self, decision: Decision, event: Compress) -> str | None:
        rules = self.rules
        reduction = 1 - event.summary_tokens / max(1, event.span_tokens)
        if reduction < rules.min_reduction:
            return "low_reduction"
        if reduction > rules.max_reduction:
            return "high_reduction"
        few_steps = event.last - event.first + 1 < rules.min_span_steps
        if few_steps and event.span_tokens < rules.min_span_share * decision.call.size:
            return "short_range"
        names = self._names_by_step
        inside = names[event.first : event.last + 1]
        outside = names[1 : event.first] + names[event.last + 1 : decision.step]
        return "misaligned" if is_misaligned(names_in(event.content), names[0], inside, outside, rules) else None

    @cached_property
    def _names_by_step(self) -> list[set[str]]:
        history = self.run.history
        starts = [0, *(one.call.at for one in self.decisions if one.reply and not one.compression), len(history)]
        withdrawn = {one.compression.turn for one in self.decisions if one.compression}
        return [
            names_in("\n".join(readable_text(history[at]) for at in range(start, end) if at not in withdrawn))
            for start, end in pairwise(starts)
        ]


def is_misaligned(
    summary: set[str], task: set[str], inside: Sequence[set[str]], outside: Sequence[set[str]], rules: Rules
) -> bool:
    """Whether a summary brings in other steps or leaves its own out, going by the code names that each one holds."""
    own = (summary - task) & set().union(*inside)
    foreign = (summary - task - own) & set().union(*outside)
    if len(foreign) >= _TELLING_NAMES and len(foreign) > rules.max_foreign * len(own | foreign):
        return True
    telling = [names for names in inside if len(names) >= _TELLING_NAMES]
    return sum(not names.isdisjoint(summary) for names in telling) < round(rules.min_coverage * len(telling))


def _reply_fault(decision: Decision) -> str | None:
    reply = decision.reply or {}
    if decision.call.finish_reason == "length":
        return "truncated"
    text = full_text(reply).strip().encode(errors="replace")
    if not text and not reply.get("tool_calls"):
        return "empty"
    return (
        "repetitive" if len(text) >= _LONG_REPLY and len(zlib.compress(text, 1)) < _BABBLE_RATIO * len(text) else None
    )


def _closes_loop(acts: Sequence[tuple[str, str]]) -> bool:
    """The newest commands and their results repeat those just before. A test rerun after an edit does not."""
    return any(acts[-length:] == acts[-2 * length : -length] for length in range(1, _LONGEST_LOOP + 1))
