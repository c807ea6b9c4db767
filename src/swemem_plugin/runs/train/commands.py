"""From saved runs to each trainer's records: what `swemem train` runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from swemem_plugin.runs.dataset.chat_template import UnfitRun
from swemem_plugin.runs.dataset.comem import comem_examples
from swemem_plugin.runs.dataset.curriculum import stage_two
from swemem_plugin.runs.dataset.grpo import rollouts
from swemem_plugin.runs.dataset.segments import single_turn
from swemem_plugin.runs.dataset.sft import TrainingRun, sft_runs
from swemem_plugin.runs.dataset.source import Source, Tally
from swemem_plugin.runs.dataset.tokens import IGNORED, TokenRow, size_line, token_rows
from swemem_plugin.runs.train import objective
from swemem_plugin.runs.train.grpo import grpo_stages, rollout_entry
from swemem_plugin.runs.train.job import Say, TrainingJob, run
from swemem_plugin.runs.train.report import TrainingReport
from swemem_plugin.runs.train.reward import check_agent
from swemem_plugin.runs.train.settings import ComemSettings, GrpoSettings, SftSettings
from swemem_plugin.runs.train.sft import row_entry, sft_stages
from swemem_plugin.runs.train.summarizer import example_entry, summarizer_stages
from swemem_plugin.runs.train.tables import TableEntry

_NO_LOGPROBS = (
    "Some rollouts hold no log-probs (see save_token_ids), so their old policy is the model as training starts. "
    "That is right only if this model sampled them."
)


def train(job: TrainingJob, source: Source) -> TrainingReport | None:
    settings = job.settings
    if isinstance(settings, SftSettings):
        return run(job, sft_stages(settings), partial(_curriculum, source, settings))
    if isinstance(settings, GrpoSettings):
        return run(job, grpo_stages(settings), partial(_rollouts, source, settings))
    assert isinstance(settings, ComemSettings)
    if settings.agent.model and not job.dry_run:
        check_agent(settings.agent)
    return run(job, summarizer_stages(settings), partial(_examples, source, settings))


def _curriculum(source: Source, settings: SftSettings, tokenizer: Any, say: Say) -> Iterator[TableEntry]:
    stages: dict[str, Callable[..., Any]] = {"stage1": partial(sft_runs, source, settings.rules)}
    if settings.stage2 and settings.judge.model:
        stages["stage2"] = partial(stage_two, source, settings.rules, settings.judge, seed=settings.seed)
    for stage, runs in stages.items():
        with _tallied(say) as tally:
            for one in runs(tally):
                for row in _rows(one, tokenizer, tally) or ():
                    yield row_entry(stage, one.instance_id, one.name, row)
            if stage == "stage1" and tally.replies and not tally.compressions:
                tally.warn("No run holds a compress call, so the model will not learn one: see swemem synthesize.")


def _rollouts(source: Source, settings: GrpoSettings, tokenizer: Any, say: Say) -> Iterator[TableEntry]:
    with _tallied(say) as tally:
        for one in rollouts(source, settings.rules, tally, credit_masks=settings.grpo.credit_masks):
            if (rows := _rows(one, tokenizer, tally)) is not None:
                say(size_line(one.name, one.segments, rows))
                if any(row.logprobs is None for row in rows):
                    tally.warn(_NO_LOGPROBS)
                rollout = objective.TokenRollout(advantage=one.advantage or 0.0, segments=[*map(_segment, rows)])
                yield rollout_entry(one.instance_id, one.name, rollout)


def _segment(row: TokenRow) -> objective.ScoredRow:
    old = [logprob for logprob, label in zip(row.logprobs or (), row.labels, strict=False) if label != IGNORED]
    return objective.ScoredRow(input_ids=row.input_ids, labels=row.labels, old_logprobs=old)


def _examples(source: Source, settings: ComemSettings, tokenizer: Any, say: Say) -> Iterator[TableEntry]:
    with _tallied(say) as tally:
        for one in comem_examples(source, settings.examples, tally, teachers_only=not settings.agent.model):
            if one.teacher:
                for row in token_rows([single_turn(one.prompt, one.teacher)], tokenizer):
                    yield row_entry("warm_start", one.instance_id, one.name, row)
            if one.reference and settings.agent.model:
                yield example_entry(one, tokenizer, settings.examples.max_tokens)


def _rows(one: TrainingRun, tokenizer: Any, tally: Tally) -> list[TokenRow] | None:
    try:
        return token_rows(one.segments, tokenizer, tally.warn)
    except UnfitRun as error:
        tally.left_out[f"because {error}"] += 1
        return None


@contextmanager
def _tallied(say: Say) -> Iterator[Tally]:
    tally = Tally()
    yield tally
    for line in (*tally.lines(), *(f"Warning: {warning}" for warning in tally.warnings)):
        say(line)
