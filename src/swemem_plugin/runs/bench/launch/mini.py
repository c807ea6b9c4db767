"""A job, given to `mini-extra swebench`."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

import datasets
from minisweagent.agents.default import AgentConfig
from minisweagent.config import get_config_from_spec
from minisweagent.context import get_context_manager
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import GLOBAL_MODEL_STATS, get_model
from minisweagent.run.benchmarks import swebench
from minisweagent.run.benchmarks.swebench import process_instance
from minisweagent.utils.log import logger
from minisweagent.utils.serialize import recursive_merge

from swemem_plugin import SwememError
from swemem_plugin.harness.mini.bases import base_of
from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.providers.errors import classify
from swemem_plugin.memory.providers.models import api_key_of, find_window
from swemem_plugin.memory.settings.base import Endpoint, without_secrets
from swemem_plugin.runs.bench.launch.job import MINI_MODEL_CLASS, BatchJob
from swemem_plugin.runs.bench.launch.sandbox import Sandbox, sandbox

_PULL_SECONDS = 1_800
"""mini allows two minutes, and several workers each pull an image of a gigabyte or more."""


def spent() -> float:
    return GLOBAL_MODEL_STATS.cost


def forget_spending() -> None:
    GLOBAL_MODEL_STATS.__init__()


def configure(job: BatchJob, priced: bool) -> dict[str, Any]:
    try:
        bases = [get_config_from_spec(name) for name in job.base_configs or [str(swebench.DEFAULT_CONFIG_FILE)]]
    except FileNotFoundError as error:
        raise SwememError(str(error)) from None
    key = api_key_of(Endpoint.model_validate({"api_key": job.api_key})) or job.api_key
    reach = {name: value for name, value in (("api_base", job.api_base), ("api_key", key)) if value}
    ours = {
        "agent": {"step_limit": job.step_limit, "cost_limit": job.instance_cost_limit},
        "model": {"model_name": job.model or "unnamed", "model_kwargs": job.kwargs | reach},
    }
    config = recursive_merge(*bases, ours, job.overrides)
    if (environment := config.setdefault("environment", {})).get("environment_class", "docker") == "docker":
        environment.setdefault("pull_timeout", _PULL_SECONDS)
    model = config["model"]
    if "swemem" in model:
        raise SwememError("The harness's config has a swemem key, which every arm would get. Move it to an arm.")
    if not priced:
        model["cost_tracking"] = "ignore_errors"
    if job.context:
        config["agent"]["context"] = config["agent"].get("context", {}) | {"context_class": job.context}
    if not job.as_written:
        model["context_window"] = job.window or _fair_window(job, config)
    if job.swemem is not None:
        model |= {
            "model_class": MINI_MODEL_CLASS,
            "swemem": {"base_model_class": model.get("model_class")} | job.swemem,
        }
    get_context_manager(AgentConfig(**config["agent"]).context)
    get_model(config=model)
    return config


def _fair_window(job: BatchJob, config: dict[str, Any]) -> int | None:
    """Every arm is told the same window, but `compact` and `truncate` get the room that the plugin's arms have."""
    agent, _ = agent_model(config)
    window = job.limits.get("window") or config["model"].get("context_window") or (agent and find_window(agent))
    return initial_budget(job.limits.get("budget"), window, None) if job.context in ("compact", "truncate") else window


def describe_context(config: dict[str, Any]) -> str:
    """What mini itself does with a long history. Its managers raise at the first step if they find no window."""
    name = config["agent"].get("context", {}).get("context_class", "compact")
    if name not in ("compact", "truncate"):
        return f"mini-swe-agent's `{name}`."
    try:
        return f"mini-swe-agent's `{name}`, in a window of {get_model(config=config['model']).context_window:,} tokens."
    except ValueError:
        raise SwememError(
            f"mini-swe-agent's `{name}` finds no window for this model, and would stop with \"Please set "
            '`model.context_window`". Set that key, or swemem.window in a bench.'
        ) from None


def agent_model(config: dict[str, Any]) -> tuple[Endpoint | None, bool]:
    """The model, if it takes chat requests through litellm, and whether it acts by tool calls."""
    model = get_model(config=config["model"])
    try:
        base = base_of(type(model))
    except SwememError:
        return None, False
    return None if base.api == "responses" else base.endpoint(model.config), base.api != "text"


def run(job: BatchJob, config: dict[str, Any]) -> None:
    instances = {instance["instance_id"]: instance for instance in job.instances}

    def process(row: dict[str, Any], folder: Path, _: object, progress: Any) -> None:
        # mini's own limit stops an instance only after it has paid for a call.
        if job.cost_left and spent() >= job.cost_left:
            return
        instance = instances[row["instance_id"]]
        if not job.is_local:
            process_instance(instance, folder, config, progress)
            return
        with sandbox(instance["files"], scratch=job.scratch) as box:
            environment = {
                "environment_class": f"{__name__}.{SandboxEnvironment.__name__}",
                "folder": str(box.folder),
                "timeout": config.get("environment", {}).get("timeout", 60),
            }
            process_instance(instance, folder, config | {"environment": environment}, progress)

    # The config goes in through `process`, since mini logs the configs on its command line, keys and all.
    swebench.process_instance = process
    swebench.ProgressTrackingAgent = BenchAgent
    GLOBAL_MODEL_STATS.cost_limit = job.cost_left or 0

    listing = Path(job.scratch, "instances")
    listing.mkdir()
    (listing / "test.jsonl").write_text("".join(json.dumps({"instance_id": name}) + "\n" for name in instances))
    datasets.config.HF_HUB_OFFLINE = True
    datasets.config.HF_DATASETS_CACHE = Path(job.scratch, "cache")
    options = ["--subset", listing, "--split", "test", "--output", job.folder, "--workers", job.workers]
    swebench.app([*map(str, options), "--redo-existing"], standalone_mode=False)
    logger.handlers.pop().close()  # This folder's log, which mini never lets go of.


class BenchAgent(swebench.ProgressTrackingAgent):
    """Changes only what is saved, for the stock arm too."""

    def serialize(self, *extra: dict[str, Any]) -> dict[str, Any]:
        saved = super().serialize(*extra)
        info = saved["info"]
        model = info["config"]["model"]
        model["model_kwargs"] = without_secrets(model.get("model_kwargs"))
        cause = info.get("exception_str", "")
        if classify(Exception(cause)) == "overflow":
            info["exit_status"] = "ContextWindowExceededError"  # Not every model class goes through litellm.
        elif cause.startswith("Global cost"):
            info["exit_status"] = None  # Cut short by the bench's limit, so it has no result.
        return saved


class SandboxEnvironment(LocalEnvironment):
    """mini's own bubblewrap environment shares the network and the host's variables, and has no /testbed."""

    def __init__(self, *, folder: str, timeout: int) -> None:
        super().__init__(cwd="/testbed", timeout=timeout)
        self.box = Sandbox(Path(folder))

    def execute(self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        command = action.get("command", "")
        wrapped = f"exec {shlex.join(self.box.argv('bash', '-c', command))} <{os.devnull}"
        output = super().execute({"command": wrapped}, str(self.box.folder), timeout=timeout)
        # A timeout's message quotes the command, and the model should see the one that it wrote.
        return output | {"exception_info": output["exception_info"].replace(wrapped, command)}
