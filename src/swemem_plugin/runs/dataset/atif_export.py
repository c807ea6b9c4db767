"""Runs in ATIF, the trajectory format of Harbor's tools: the whole history, with a step to mark each compression."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Call, Compress, Usage
from swemem_plugin.memory.core.messages import Message, is_from_the_user, parse_arguments, reasoning_of, text_of
from swemem_plugin.runs.dataset.source import HOLDS_A_KEY, Source, Tally, holds_a_key
from swemem_plugin.runs.dataset.writers import compact_json, encoded, row_writer
from swemem_plugin.runs.run import Run

_AGENT_NAMES = {"sweagent": "swe-agent", "mini": "mini-swe-agent"}
_IMAGE_TYPE = re.compile(r"data:(image/(?:jpeg|png|gif|webp))")

type _Step = dict[str, Any]


def export_atif(source: Source, out: Path, tally: Tally, *, overwrite: bool = False) -> int:
    """To a .jsonl file, or to a new folder laid out as a Harbor job. Returns how many runs were written."""
    if out.suffix in (".json", ".parquet"):
        raise SwememError("--format atif writes a folder of trials, or a file that ends in .jsonl.")
    count = 0
    with _lines(out, overwrite, source.inputs) if out.suffix == ".jsonl" else _trials(out) as write:
        for trajectory in source.map(_trajectories, tally):
            write(trajectory)
            count += 1
        if not count:
            raise SwememError("\n".join(["There is nothing to export.", *tally.lines(), *tally.warnings]))
    return count


@contextmanager
def _lines(out: Path, overwrite: bool, inputs: list[Path]) -> Iterator[Callable[[dict[str, Any]], object]]:
    with row_writer(out, overwrite=overwrite, inputs=inputs) as write:
        yield lambda trajectory: write(encoded([trajectory], out))


@contextmanager
def _trials(out: Path) -> Iterator[Callable[[dict[str, Any]], object]]:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SwememError(f"{out} exists. Name a new folder: even --force replaces none.")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    rollouts = Counter[str]()

    def write(trajectory: dict[str, Any]) -> None:
        name = re.sub(r"[^\w-]", "-", trajectory["extra"]["instance_id"], flags=re.ASCII)[:100]
        rollouts[name.lower()] += 1
        trial = job / f"{name}__{rollouts[name.lower()]}"
        (trial / "agent").mkdir(parents=True)
        (trial / "agent" / "trajectory.json").write_text(compact_json(trajectory), encoding="utf-8")
        (trial / "result.json").write_text(compact_json(_trial_result(trajectory, trial.name)), encoding="utf-8")

    with TemporaryDirectory(prefix=".", suffix=".partial", dir=out.parent) as scratch:
        job = Path(scratch, "job")
        yield write
        job.replace(out)


def _trial_result(trajectory: dict[str, Any], trial_name: str) -> dict[str, Any]:
    """Harbor's viewer and its export of traces pass over a trial that has none."""
    about, agent, totals = trajectory["extra"], trajectory["agent"], trajectory["final_metrics"]
    task, model = {"path": about["instance_id"]}, agent.get("model_name")
    return _known(
        task_name=about["instance_id"],
        trial_name=trial_name,
        trial_uri=trial_name,
        task_id=task,
        task_checksum="",
        config={"task": task, "agent": _known(name=agent["name"], model_name=model)},
        agent_info=_known(name=agent["name"], version=agent["version"], model_info=model and {"name": model}),
        agent_result=_known(
            n_input_tokens=totals.get("total_prompt_tokens"),
            n_cache_tokens=totals.get("total_cached_tokens"),
            n_output_tokens=totals.get("total_completion_tokens"),
            cost_usd=totals.get("total_cost_usd"),
        ),
        verifier_result={"rewards": {"reward": about["reward"]}} if "reward" in about else None,
    )


def _trajectories(source: Source, tally: Tally) -> Iterator[dict[str, Any]]:
    for run, reward in source.every_run(tally):
        if holds_a_key(run):
            tally.left_out[HOLDS_A_KEY] += 1
        else:
            yield as_atif(run, reward)


def as_atif(run: Run, reward: float | None) -> dict[str, Any]:
    changed_by, tools = run.lost_prompts, run.tools
    for request in run.requests():
        if request.tools != tools or request.messages != run.history[: request.call.at]:
            changed_by = "swemem-plugin" if run.journal else changed_by or run.context_manager or "requeries"
        tools = request.tools
    steps = [{"step_id": number, **step} for number, step in enumerate(_steps(run), 1)]
    agent = _known(
        name=_AGENT_NAMES.get(run.harness, run.harness), model_name=run.model, tool_definitions=tools or None
    )
    totals = {f"total_{name}": count for name, count in _known(**vars(run.usage), cost_usd=run.cost).items()}
    return _known(
        schema_version="ATIF-v1.7",
        agent=agent | {"version": "unknown"},
        notes=changed_by and f"The steps are the whole history. The prompts differed from it, because of {changed_by}.",
        extra=_known(
            instance_id=run.instance_id,
            reward=reward,
            exit_status=run.exit_status or "unfinished",
            prompts_changed_by=changed_by,
        ),
        final_metrics=totals | {"total_steps": len(steps)},
        steps=steps,
    )


def _steps(run: Run) -> list[_Step]:
    usages = run.reply_usage | {event.at: event.usage for event in run.events if isinstance(event, Call)}
    waiting = [event for event in reversed(run.events) if isinstance(event, Compress)]
    steps: list[_Step] = []
    for at, message in enumerate(run.history):
        if message["role"] == "assistant":
            while waiting and waiting[-1].at <= at:
                steps.append(_compression(waiting.pop()))
            copied = at in run.demos or at in run.untrained
            steps.append(_reply(message, at, usages.get(at, Usage())) | _known(is_copied_context=copied or None))
        elif steps and steps[-1]["source"] == "agent" and _is_an_output(message, run):
            called = [call["tool_call_id"] for call in steps[-1].get("tool_calls", ())]
            call_id = message.get("tool_call_id") if message.get("tool_call_id") in called else None
            results = steps[-1].setdefault("observation", {"results": []})["results"]
            results.append(_known(source_call_id=call_id, content=_content(message)))
        else:
            is_system = message["role"] in ("system", "developer")
            steps.append({"source": "system" if is_system else "user", "message": _content(message)})
    return steps


def _is_an_output(message: Message, run: Run) -> bool:
    return message["role"] == "tool" or (message["role"] == "user" and run.as_text and not is_from_the_user(message))


def _reply(message: Message, at: int, usage: Usage) -> _Step:
    calls = []
    for number, call in enumerate(message.get("tool_calls") or ()):
        written = call["function"].get("arguments") or {}
        arguments = parse_arguments(written)
        calls.append(
            {
                "tool_call_id": call.get("id") or f"call_{at}_{number}",
                "function_name": call["function"]["name"],
                "arguments": {"unparsed": str(written)} if arguments is None else arguments,
            }
        )
    return _known(
        source="agent",
        message=_content(message),
        reasoning_content=reasoning_of(message) or None,
        tool_calls=calls or None,
        metrics=_known(**vars(usage)) or None,
    )


def _compression(event: Compress) -> _Step:
    """It names no boundary, since ATIF's would mean that every earlier step is gone."""
    span = {"type": "compaction", "trigger": event.trigger, "first_reply": event.first, "last_reply": event.last}
    return {
        "source": "system",
        "message": f"The agent's steps {event.first} to {event.last} left the prompt.",
        "observation": {"results": [{"content": event.content}]},
        "extra": {"context_management": span},
    }


def _content(message: Message) -> str | list[dict[str, Any]]:
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    if not any("image_url" in block for block in blocks):
        return text_of(message)
    return [_part(block) for block in blocks if "text" in block or "image_url" in block]


def _part(block: dict[str, Any]) -> dict[str, Any]:
    if "text" in block:
        return {"type": "text", "text": block["text"]}
    url = str(image.get("url") if isinstance(image := block["image_url"], dict) else image)
    kind = _IMAGE_TYPE.match(url)
    return {"type": "image", "source": {"media_type": kind[1] if kind else "image/png", "path": url}}


def _known(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
