"""The second stage of SWE-MeM's curriculum. Its verdicts are model-labelled, by one judge with two rubrics."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.monitor import visible_passages
from swemem_plugin.memory.policies.summaries import Assignment, ask_about
from swemem_plugin.memory.policies.transcript import Passage, Recap, Step, task_of
from swemem_plugin.memory.providers.summarizer import SummarizerError
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from swemem_plugin.runs.dataset.answers import Account, CachedSummarizer, concurrently
from swemem_plugin.runs.dataset.decisions import before_compressions
from swemem_plugin.runs.dataset.quality import Rules
from swemem_plugin.runs.dataset.sft import TrainingRun, sft_runs
from swemem_plugin.runs.dataset.source import Source, Tally, draw
from swemem_plugin.runs.run import Run

VERDICTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "swemem" / "verdicts"
_VERDICT = re.compile(r"verdict\W*(pass|fail)", re.IGNORECASE)
_VERDICT_TOKENS = 512
_LATER_STEPS = 15


def stage_two(
    source: Source, rules: Rules, judge: SummarizerSettings, tally: Tally, *, seed: int = 0
) -> Iterator[TrainingRun]:
    """Runs whose proactive calls pass the first rubric; then as many problems whose other calls pass the second."""
    account = Account()
    judged = partial(_judged, CachedSummarizer(judge, VERDICTS, account))

    def approved(runs: Iterable[TrainingRun], problems: set[str]) -> Iterator[TrainingRun]:
        for one, compression_problem in concurrently(judged, runs, judge.concurrency, account):
            if compression_problem:
                tally.left_out[compression_problem] += 1
            else:
                problems.add(one.instance_id)
                yield one

    proactive: set[str] = set()
    set_aside: dict[str, dict[str, Path]] = defaultdict(dict)
    yield from approved(_proactive_runs(source, rules, tally, set_aside), proactive)

    waiting = sorted(set_aside.keys() - proactive, key=lambda problem: draw(problem, seed))
    budget_driven: set[str] = set()
    while waiting and (wanted := len(proactive) - len(budget_driven)):
        batch = {name: path for problem in waiting[:wanted] for name, path in set_aside.pop(problem).items()}
        waiting = waiting[wanted:]
        runs = sft_runs(source, rules, Tally(), list(dict.fromkeys(batch.values())))
        yield from approved((one for one in runs if one.name in batch), budget_driven)
    if spare := sum(map(len, set_aside.values())):
        tally.left_out["with only budget-driven calls, beyond the number of proactive problems"] += spare


def _proactive_runs(
    source: Source, rules: Rules, tally: Tally, set_aside: dict[str, dict[str, Path]]
) -> Iterator[TrainingRun]:
    """The runs with a proactive call. Those with only budget-driven calls are named in `set_aside`, by problem."""
    scan = Tally(left_out=tally.left_out, warnings=tally.warnings)  # Its counts of replies are stage 1's.
    for one in sft_runs(source, rules, scan):
        if any(decision.proactive for decision in one.decisions):
            yield one
        elif any(decision.compression for decision in one.decisions):
            set_aside[one.instance_id][one.name] = one.run.path
        else:
            tally.left_out["with no compress call to train"] += 1
    tally.read, tally.unreadable = scan.read, scan.unreadable


def _judged(judge: CachedSummarizer, one: TrainingRun) -> tuple[TrainingRun, str | None]:
    """The run, and the reason to leave it out if one of its calls fails the rubric."""
    proactive = [decision.compression for decision in one.decisions if decision.proactive]
    calls = proactive or [decision.compression for decision in one.decisions if decision.compression]
    for context, event in before_compressions(one.run):
        if event not in calls:
            continue
        passages = visible_passages(context) if proactive else _aftermath(one.run, event, context.view.latest_step)
        rubric = "proactive" if proactive else "reuse"
        task = task_of(context.view.original(0))
        try:
            assignment = Assignment(task, passages, _VERDICT_TOKENS, f"rubric_{rubric}", {"call": event})
            verdicts = _VERDICT.findall(judge.wait(ask_about(judge, assignment)).text)
        except SummarizerError as error:
            if judge.failure:
                raise SwememError(f"The judge gave no answer: {error}. Its verdicts so far are kept.") from None
            verdicts = []
        if not verdicts:
            return one, f"on which {judge.model} gave no verdict"
        if verdicts[-1].lower() == "fail":
            return one, f"that failed the {rubric} rubric (model-labelled by {judge.model})"
    return one, None


def _aftermath(run: Run, event: Compress, latest_step: int) -> list[Passage]:
    """The summary, and the steps that were taken with it."""
    assert run.journal
    view = View(run.history, run.journal.start)
    for edit in run.journal.events:
        view.apply(edit)
    view.admit(len(run.history))
    later = range(latest_step + 1, min(latest_step + _LATER_STEPS, view.latest_step) + 1)
    return [Recap(event.first, event.last, event.content), *(Step(step, view.original(step)) for step in later)]
