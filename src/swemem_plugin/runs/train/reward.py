"""CoMem's reward: the frozen agent reads each summary, and its action is compared with the recorded one."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from statistics import fmean
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.actions import reply_actions
from swemem_plugin.memory.core.messages import Message
from swemem_plugin.memory.policies.summaries import fault_of
from swemem_plugin.memory.providers.summarizer import Answer, Summarizer, SummarizerError
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from swemem_plugin.runs.dataset.comem import Example, with_summary
from swemem_plugin.runs.train.similarity import similarity

UNUSABLE = 1.0
"""Taken off for a summary that `background` mode would discard, so that it ranks below all that it would use."""
_REPLY_TOKENS = 4_096
_FAILED_BATCHES = 5


def agent_task(example: Example) -> str:
    """What the reward needs of an example, as JSON: messages and tool schemas fit no Arrow type."""
    needed = ("agent_messages", "tools", "reference", "max_tokens")
    return json.dumps({name: getattr(example, name) for name in needed})


def check_agent(settings: SummarizerSettings) -> None:
    """Fail now, and not after the warm start, if the agent cannot be reached."""
    agent = Summarizer(settings)
    try:
        agent.wait(agent.ask([{"role": "user", "content": "Say ok."}], "check", max_tokens=16))
    except SummarizerError as error:
        raise SwememError(f"The agent cannot be reached: {error}.") from None


class AgentReward:
    """A reward function for TRL. A failed call gives None, which TRL leaves out of the group's mean and gradient."""

    def __init__(self, agent: SummarizerSettings, completion_limit: int, warn: Callable[[str], None]) -> None:
        self._agent = Summarizer(agent)
        self._completion_limit = completion_limit
        self._warn = warn
        self._causes: set[str] = set()
        self._failed_batches = 0

    def __call__(
        self,
        completions: Sequence[list[Message]],
        completion_ids: Sequence[Sequence[int]],
        agent_task: Sequence[str],
        log_metric: Callable[[str, float], None],
        **_: Any,
    ) -> list[float | None]:
        tasks = {text: json.loads(text) for text in set(agent_task)}
        summaries = [
            Answer(completion[0], cut_off=len(ids) >= self._completion_limit)
            for completion, ids in zip(completions, completion_ids, strict=True)
        ]
        questions = [(task, summary.text) for task, summary in zip(agent_task, summaries, strict=True)]
        # At temperature 0, equal summaries need one call.
        calls = {(task, summary): self._ask(tasks[task], summary) for task, summary in dict.fromkeys(questions)}
        try:
            errors = [calls[question].exception() for question in questions]
        finally:
            self._agent.close()
        self._watch(errors)

        rewards: list[float | None] = []
        faults = []
        for question, summary, error in zip(questions, summaries, errors, strict=True):
            task = tasks[question[0]]
            faults.append(bool(fault_of(summary, task["max_tokens"])))
            if error:
                rewards.append(None)
                continue
            actions = reply_actions(calls[question].result().message)
            rewards.append(similarity(actions, reply_actions(task["reference"])) - UNUSABLE * faults[-1])
        log_metric("summaries/unusable", fmean(faults))
        log_metric("agent/failed", fmean(map(bool, errors)))
        log_metric("agent/cost", sum(spend.cost for spend in self._agent.take_spends()))
        return rewards

    def _ask(self, task: dict[str, Any], summary: str) -> Future[Answer]:
        messages = with_summary(task["agent_messages"], summary)
        call = self._agent.ask(messages, "reward", max_tokens=_REPLY_TOKENS, tools=task["tools"] or None)
        return self._agent.start(call)

    def _watch(self, errors: Sequence[BaseException | None]) -> None:
        """Warns of failed calls, and stops when all keep failing: the model would go untrained in silence."""
        if (error := next(filter(None, errors), None)) and str(error) not in self._causes:
            self._causes.add(str(error))
            self._warn(f"Some summaries get no reward, because {error}. Their share is logged as agent/failed.")
        self._failed_batches = self._failed_batches + 1 if all(errors) else 0
        if self._failed_batches == _FAILED_BATCHES:
            raise SwememError(f"The agent has stopped answering: {error}. When it is back, pass --resume.")
