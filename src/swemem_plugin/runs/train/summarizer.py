"""CoMem's summarizer: a warm start on a teacher's summaries, then TRL's GRPO with the frozen agent's reward."""

import logging
import math
from collections.abc import Callable
from functools import partial
from itertools import batched
from typing import Any

from datasets import List, Value
from trl import GRPOConfig, GRPOTrainer

from swemem_plugin.memory.core.markers import encodable
from swemem_plugin.runs.dataset.comem import Example
from swemem_plugin.runs.train.report import MemoryPlan
from swemem_plugin.runs.train.reward import AgentReward, agent_task
from swemem_plugin.runs.train.settings import ComemSettings
from swemem_plugin.runs.train.sft import supervised_stage
from swemem_plugin.runs.train.stage import Stage, processes, rows_at_once
from swemem_plugin.runs.train.tables import TableEntry

_EXAMPLE = {"prompt": List({"role": Value("string"), "content": Value("string")}), "agent_task": Value("string")}
_NO_TEACHER = "There is no warm start, as no run holds a summary: see swemem synthesize --mode background."


def summarizer_stages(settings: ComemSettings) -> list[Stage]:
    grpo = settings.grpo
    sampled = math.lcm(grpo.group_size, rows_at_once(settings))  # The fewest that TRL allows.
    arguments = {
        "num_generations": grpo.group_size,
        "num_generations_eval": 1,
        "generation_batch_size": sampled,
        # TRL loads its reference with "auto" under FSDP, where each process would spread a copy over every GPU.
        "model_init_kwargs": {"device_map": None},
        "max_completion_length": settings.examples.max_tokens,
        "beta": grpo.kl,
        "loss_type": "grpo",
        "disable_dropout": True,
        "pad_to_multiple_of": None,
    }
    cause = "no run shows an action chosen with the full history" if settings.agent.model else "no --agent is named"
    rewarded = Stage(
        "grpo",
        grpo,
        _EXAMPLE,
        "eval_reward",
        partial(SummarizerGRPO, settings),
        GRPOConfig,
        arguments,
        rows_per_step=grpo.batch_size * grpo.group_size,
        if_empty=f"There is no GRPO stage, as {cause}.",
        summaries=sampled // processes().num_processes,
        has_reference=grpo.kl > 0,
    )
    return [supervised_stage("warm_start", settings.warm_start, _NO_TEACHER), rewarded]


def example_entry(example: Example, tokenizer: Any, summary_tokens: int) -> TableEntry:
    """An example for the GRPO stage's table. Its row is counted with the longest summary that may be sampled."""
    prompt = [{"role": message["role"], "content": encodable(message["content"])} for message in example.prompt]
    length = len(tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_dict=False)) + summary_tokens
    columns = {"prompt": prompt, "agent_task": agent_task(example)}
    return TableEntry("grpo", example.instance_id, example.name, columns, [length], 0)


class SummarizerGRPO(GRPOTrainer):
    """TRL's trainer, which samples a group a few summaries at a time: each holds the cache of a long history."""

    def __init__(self, settings: ComemSettings, warn: Callable[[str], None], memory: MemoryPlan, **inputs: Any) -> None:
        logging.getLogger(GRPOTrainer.__module__).addFilter(_is_news)
        super().__init__(reward_funcs=AgentReward(settings.agent, inputs["args"].max_completion_length, warn), **inputs)
        self._memory = memory
        # After sampling, TRL would hand `offload` to torch's checkpoint, which does not know it.
        self.args.gradient_checkpointing_kwargs = {"use_reentrant": False}

    def _generate_single_turn(self, prompt_ids: list[list[int]], *others: Any) -> Any:
        sample = super()._generate_single_turn
        if self.use_vllm:
            return sample(prompt_ids, *others)
        shares = batched(prompt_ids, self._memory.summaries, strict=False)
        return [ids for share in shares for ids in sample(list(share), *others)[0]], None, None

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        """TRL turns checkpointing off to sample and to score, and then back on without its offload."""
        scored = super()._generate_and_score_completions(inputs)
        if self._memory.low_memory and self.model.is_activation_checkpointing:
            self.model.activation_checkpointing_enable(offload=True)
        return scored

    def _get_per_token_logps_and_entropies(self, model: Any, ids: Any, mask: Any, *others: Any, **options: Any) -> Any:
        """Unmasks the padding on the right, which no token sees. A mask would take the row's length squared."""
        return super()._get_per_token_logps_and_entropies(model, ids, mask.cummax(dim=1).values, *others, **options)


def _is_news(record: logging.LogRecord) -> bool:
    """A log filter: TRL would print the whole history for each failed call, and remark on our own arguments."""
    return not any(words in str(record.msg) for words in ("All reward functions returned", "`model_init_kwargs`"))
