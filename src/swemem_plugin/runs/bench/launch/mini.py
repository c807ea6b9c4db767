"""A job, given to `mini-extra swebench`."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from minisweagent.agents.default import AgentConfig
from minisweagent.config import get_config_from_spec
from minisweagent.context import get_context_manager
from minisweagent.exceptions import FormatError
from minisweagent.models import GLOBAL_MODEL_STATS, get_model
from minisweagent.run.benchmarks import swebench
from minisweagent.run.benchmarks.swebench import process_instance
from minisweagent.utils.log import logger
from minisweagent.utils.serialize import recursive_merge

from swemem_plugin import SwememError
from swemem_plugin.harness.mini.bases import base_of
from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.errors import classify
from swemem_plugin.memory.providers.models import api_key_of, load_litellm
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.memory.settings.secrets import config_without_secrets
from swemem_plugin.runs.bench.launch.job import MINI_MODEL_CLASS, BatchJob, refuse_swemem_keys, unpacked_image
from swemem_plugin.runs.bench.launch.keys import learn_keys, raising_no_keys, without_keys
from swemem_plugin.runs.bench.launch.mini_environments import PrivateBubblewrap, SandboxEnvironment
from swemem_plugin.runs.bench.launch.overflows import naming_overflows
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.launch.testing import Shell

_PULL_SECONDS = 1_800
"""mini allows two minutes, and several workers each pull an image of a gigabyte or more."""


def spent() -> float:
    return GLOBAL_MODEL_STATS.cost


def forget_spending() -> None:
    GLOBAL_MODEL_STATS.__init__()


def configure(job: BatchJob, priced: bool) -> dict[str, Any]:
    names = job.base_configs or [str(swebench.DEFAULT_CONFIG_FILE)]
    if job.as_written:  # Only an overlay, which has no prompts, is laid over one of mini's configs.
        names = [] if "system_template" in job.overrides.get("agent", {}) else ["mini.yaml"]
    try:
        bases = [get_config_from_spec(name) for name in names]
    except FileNotFoundError as error:
        raise SwememError(str(error)) from None
    key = api_key_of(Endpoint.model_validate({"api_key": job.api_key})) or job.api_key
    reach = {name: value for name, value in (("api_base", job.api_base), ("api_key", key)) if value}
    ours = {
        "agent": {"step_limit": job.step_limit, "cost_limit": job.instance_cost_limit},
        "model": {"model_name": job.model or "unnamed", "model_kwargs": job.kwargs | reach},
    }
    config = recursive_merge(*bases, ours, job.overrides)
    refuse_swemem_keys(config)
    environment = config.setdefault("environment", {})
    learn_keys(config, job.swemem, {"env": {name: os.getenv(name) for name in environment.get("forward_env", ())}})
    if job.images or environment.get("environment_class") == "bubblewrap":
        environment["environment_class"] = _path_of(PrivateBubblewrap)
    if environment.get("environment_class", "docker") == "docker":
        environment.setdefault("pull_timeout", _PULL_SECONDS)
    model = config["model"]
    if model.get("model_class") == MINI_MODEL_CLASS:
        raise SwememError("The harness's config names the plugin's model_class, which every arm would get. Remove it.")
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
    agent = profile(config, Settings.parse(job.limits))
    if job.context in ("compact", "truncate"):
        return initial_budget(job.limits.get("budget"), agent.window, agent.reply_tokens)
    return agent.window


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


def profile(config: dict[str, Any], settings: Settings) -> AgentProfile:
    model, window = get_model(config=config["model"]), settings.window or config["model"].get("context_window")
    try:
        return base_of(type(model)).profile(model.config, window)
    except SwememError:  # A class that is built on none of mini's.
        return AgentProfile(window=window, as_text=True)


def first_request(config: dict[str, Any], question: str) -> bool:
    """Ask once, through the model class of the run. True if the reply is an action."""
    model = get_model(config=config["model"])
    model.abort_exceptions = [Exception]
    roles = {"system": "You can run shell commands.", "user": question}
    try:
        model.query([model.format_message(role=role, content=text) for role, text in roles.items()])
    except FormatError:
        return False
    return True


def _path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _for_instance(job: BatchJob, config: dict[str, Any], instance: dict[str, Any]) -> dict[str, Any]:
    if job.images:
        root = unpacked_image(job.images, instance["image_name"])
        config = recursive_merge(config, {"environment": {"root": str(root)}})
    start = [config.get("run", {}).get("env_startup_command"), instance.get("checkout")]
    if config["environment"].get("environment_class") == _path_of(PrivateBubblewrap):
        start.append("git rev-parse --git-dir")  # Without `images` or a `cwd`, the agent would get an empty folder.
    command = " && ".join(f"({step}\n)" for step in start if step)
    return recursive_merge(config, {"run": {"env_startup_command": command}})


@contextmanager
def shell(job: BatchJob, config: dict[str, Any], instance: dict[str, Any]) -> Iterator[Shell]:
    """A new environment, started as the agent's was."""
    if config["environment"].get("environment_class") == "local":
        raise SwememError("mini-swe-agent's local environment still holds the agent's edits, so it cannot grade.")
    environment = swebench.get_sb_environment(_for_instance(job, config, instance), instance)
    try:
        yield lambda command, seconds: environment.execute({"command": command}, timeout=seconds)["output"]
    finally:
        _stop(environment)


def _stop(environment: Any) -> None:
    """mini leaves this to the garbage collector, which may not come before the process ends."""
    if stop := getattr(environment, "cleanup", None) or getattr(environment, "stop", None):
        stop()


def _guarded_model(job: BatchJob, config: dict[str, Any]) -> Any:
    """The guards go inside mini's retries, around the one method through which its classes reach a provider."""
    model: Any = get_model(config=config)
    if hasattr(model, "_query"):
        model._query = raising_no_keys(naming_overflows(model._query) if job.swemem is None else model._query)
        model.abort_exceptions = [*model.abort_exceptions, load_litellm().ContextWindowExceededError]
    return model


def run(job: BatchJob, config: dict[str, Any]) -> None:
    import datasets  # It takes a second, which a check need not spend.

    instances = {instance["instance_id"]: instance for instance in job.instances}

    def process(row: dict[str, Any], folder: Path, _: object, progress: Any) -> None:
        # mini's own limit stops an instance only after it has paid for a call.
        if job.cost_left and spent() >= job.cost_left:
            return
        instance = instances[row["instance_id"]]
        if not job.is_local:
            process_instance(instance, folder, _for_instance(job, config, instance), progress)
            return
        with sandbox(instance["files"], scratch=job.scratch) as box:
            environment = {
                "environment_class": _path_of(SandboxEnvironment),
                "folder": str(box.folder),
                "timeout": config.get("environment", {}).get("timeout", 60),
            }
            process_instance(instance, folder, config | {"environment": environment}, progress)

    # The config goes in through `process`, since mini logs the configs on its command line, keys and all.
    swebench.process_instance = process
    swebench.get_model = partial(_guarded_model, job)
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


def _quoting_no_keys(execute: Callable[..., dict[str, Any]], *arguments: Any, **options: Any) -> dict[str, Any]:
    """After a timeout, mini quotes the container's whole command line, with the value of each variable."""
    output = execute(*arguments, **options)
    for holder, key in ((output, "exception_info"), (output.get("extra", {}), "exception")):
        if holder.get(key):
            holder[key] = without_keys(holder[key])
    return output


class BenchAgent(swebench.ProgressTrackingAgent):
    """The agent of every arm. It sends what mini's own sends, but for keys."""

    def run(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        self.env.execute = partial(_quoting_no_keys, self.env.execute)
        try:
            ending = super().run(*arguments, **options)
            # In a container that has died every command fails, until a limit ends the run as if the agent had.
            if ending["exit_status"] != "Submitted" and self.env.execute({"command": "true"})["returncode"]:
                return ending | {"exit_status": "EnvironmentLost"}
            return ending
        finally:
            _stop(self.env)

    def serialize(self, *extra: dict[str, Any]) -> dict[str, Any]:
        saved = super().serialize(*extra)
        info = saved["info"]
        info["config"] = config_without_secrets(info["config"])
        cause = info.get("exception_str", "")
        if classify(Exception(cause)) == "overflow":
            info["exit_status"] = "ContextWindowExceededError"  # The plugin gives up with the provider's error.
        elif cause.startswith("Global cost"):
            info["exit_status"] = None  # Cut short by the bench's limit, so it has no result.
        return saved
