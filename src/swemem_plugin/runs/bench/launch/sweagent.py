"""A job, given to `sweagent run-batch`."""

import asyncio
import json
import secrets
import shlex
import site
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import swerex
from pydantic import BaseModel
from sweagent import CONFIG_DIR
from sweagent.agent.agents import get_agent_from_config
from sweagent.agent.hooks.status import SetStatusAgentHook
from sweagent.agent.models import GLOBAL_STATS
from sweagent.agent.problem_statement import TextProblemStatement
from sweagent.environment.swe_env import SWEEnv
from sweagent.exceptions import FormatError
from sweagent.run import run_batch
from sweagent.run.batch_instances import SimpleBatchInstance
from sweagent.run.run_batch import RunBatchConfig
from sweagent.run.run_single import RunSingleConfig
from sweagent.utils.config import load_environment_variables
from sweagent.utils.log import remove_file_handler
from sweagent.utils.serialization import merge_nested_dicts
from swerex.deployment.dummy import DummyDeployment
from swerex.deployment.remote import RemoteDeployment
from swerex.runtime.abstract import Command

from swemem_plugin import SwememError
from swemem_plugin.harness.sweagent.profile import profile_of
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.models import load_litellm
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.layers import read_yaml
from swemem_plugin.memory.settings.secrets import config_without_secrets
from swemem_plugin.runs.bench.launch.job import BatchJob, refuse_swemem_keys
from swemem_plugin.runs.bench.launch.keys import learn_keys, raising_no_keys
from swemem_plugin.runs.bench.launch.overflows import naming_overflows
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.launch.testing import Shell, require

# SWE-ReX's server, on a socket opened outside the sandbox: the one way in, and no way out.
# It loads when first called, so that waiting instances cost nothing.
_SERVER = """
import select, socket, sys
listener, *packages = sys.argv[1:]
listener = socket.socket(fileno=int(listener))
select.select([listener], [], [])
sys.path += packages
import swerex.server, uvicorn
swerex.server.AUTH_TOKEN = input()
uvicorn.Server(uvicorn.Config(swerex.server.app, log_level="warning")).run([listener])
"""


def spent() -> float:
    return GLOBAL_STATS.total_cost


def forget_spending() -> None:
    GLOBAL_STATS.total_cost = 0


def configure(job: BatchJob, priced: bool) -> RunBatchConfig:
    load_environment_variables()
    kwargs = dict(job.kwargs)
    model = {
        "name": job.model or "unnamed",
        "api_base": job.api_base,
        "api_key": job.api_key,
        "max_input_tokens": job.window,
        "per_instance_call_limit": job.step_limit,
        # With any limit, SWE-agent refuses a model that has no price.
        "per_instance_cost_limit": job.instance_cost_limit if priced else 0,
        "total_cost_limit": job.cost_left,
    }
    model = {key: value for key, value in model.items() if value is not None}
    model |= {key: kwargs.pop(key) for key in ("temperature", "top_p", "api_version") if key in kwargs}
    config: dict[str, Any] = {"progress_bar": False}
    names = job.base_configs or [str(CONFIG_DIR / "default.yaml")]
    if job.as_written and "templates" in job.overrides.get("agent", {}):  # Only an overlay is laid over the default.
        names = []
    bases = map(_read_config, names)
    for layer in (*bases, {"agent": {"model": model | {"completion_kwargs": kwargs}}}, job.overrides):
        merge_nested_dicts(config, layer)

    agent = config["agent"]
    if agent.get("type") == "retry":
        raise SwememError("swemem bench does not run the retry agent. Use rollouts, or `sweagent run-batch`.")
    refuse_swemem_keys(config)
    if job.swemem is not None:
        agent["swemem"] = job.swemem
    if job.last_n_observations:
        others = [one for one in agent.get("history_processors", []) if one["type"] != "last_n_observations"]
        agent["history_processors"] = [{"type": "last_n_observations", **job.last_n_observations}, *others]

    deployment = {"type": "docker"} | config.get("instances", {}).get("deployment", {})
    if deployment["type"] == "docker":
        deployment.setdefault("platform", "linux/amd64")
    source = {"type": "expert_file"} if job.is_local else {"type": "file", "deployment": deployment}
    config["instances"] = source | {"path": Path(job.scratch, "instances.json")}
    config |= {"output_dir": job.folder, "num_workers": job.workers, "redo_existing": True}
    batch = RunBatchConfig(**config)
    learn_keys(config, {"api_key": batch.agent.model.get_api_keys()})
    return batch


def profile(config: RunBatchConfig, settings: Settings) -> AgentProfile:
    return profile_of(get_agent_from_config(config.agent), settings)


def first_request(config: RunBatchConfig, question: str) -> bool:
    """Have the agent of the run take one step, with no retry and no real shell. True if the reply is an action."""
    settings = config.agent.model_copy(deep=True)
    settings.model.retry.retries = 1
    agent = get_agent_from_config(settings)
    environment = SWEEnv(deployment=DummyDeployment(), repo=None, post_startup_commands=[])
    environment.start()
    with tempfile.TemporaryDirectory() as scratch:
        agent.setup(environment, TextProblemStatement(text=question), Path(scratch))
        try:
            agent.forward(agent.messages)
        except Exception as error:
            if not getattr(getattr(error, "step", None), "action", None):  # What became of the action is no matter.
                if isinstance(error, FormatError):
                    return False
                raise
    return True


@contextmanager
def shell(job: BatchJob, config: RunBatchConfig, instance: dict[str, Any]) -> Iterator[Shell]:
    """A new deployment of the agent's kind."""
    settings = SimpleBatchInstance(**instance).to_full_batch_instance(config.instances.deployment).env.deployment
    with deployed(settings.get_deployment()) as run_command:
        require(run_command, instance.get("checkout", "true"))
        yield run_command


@contextmanager
def deployed(deployment: Any) -> Iterator[Shell]:
    """A command runs detached and is polled, since SWE-ReX hangs up on any request after five minutes."""

    def bash(script: str) -> str:
        return asyncio.run(deployment.runtime.execute(Command(command=["bash", "-c", script], timeout=60))).stdout

    def run_command(command: str, seconds: int) -> str:
        out, deadline = f"/tmp/swemem-{secrets.token_hex(8)}", time.monotonic() + seconds
        bash(f"(cd /testbed && bash -c {shlex.quote(command)}; touch {out}.done) > {out} 2>&1 < /dev/null &")
        while not bash(f"ls {out}.done") and time.monotonic() < deadline:
            time.sleep(0.5)
        return bash(f"cat {out}")

    asyncio.run(deployment.start())
    try:
        yield run_command
    finally:
        asyncio.run(deployment.stop())


def run(job: BatchJob, config: RunBatchConfig) -> None:
    litellm = load_litellm()
    with ExitStack() as stack:
        stack.callback(setattr, litellm, "completion", send := litellm.completion)
        litellm.completion = raising_no_keys(naming_overflows(send) if job.swemem is None else send)
        rows = [
            stack.enter_context(_served(row, job.scratch)) if job.is_local else row | {"repo_name": "testbed"}
            for row in job.instances
        ]
        config.instances.path.write_text(json.dumps(rows))
        run_batch.SetStatusAgentHook = _Timing
        RunBatchConfig.model_dump_json = RunSingleConfig.model_dump_json = _json_without_keys
        RemoteDeployment.is_alive = _is_alive
        run_batch.run_from_config(config)
    remove_file_handler("progress")  # This folder's log, which SWE-agent never lets go of.


def _json_without_keys(config: BaseModel) -> str:
    """SWE-agent saves this for the batch, for each instance and in each trajectory, and masks only `api_key`."""
    sections = config.model_dump(mode="json")
    return json.dumps({name: config_without_secrets(section) for name, section in sections.items()})


async def _is_alive(deployment: RemoteDeployment, *, timeout: float | None = None) -> Any:
    """SWE-agent passes a timeout when a limit ends a run, and in SWE-ReX 1.4 this deployment alone takes none."""
    return await deployment.runtime.is_alive(timeout=timeout)


class _Timing(SetStatusAgentHook):
    """SWE-agent times only the commands, which would leave the stock arm with no time to compare."""

    def on_run_start(self) -> None:
        self._began = time.monotonic()

    def on_step_done(self, *, step: Any, info: dict[str, Any]) -> None:
        super().on_step_done(step=step, info=info)
        info["seconds"] = round(time.monotonic() - self._began, 3)


def _read_config(name: str) -> dict[str, Any]:
    """A path, or the name of one of SWE-agent's own configs."""
    for path in (Path(name), CONFIG_DIR / name, CONFIG_DIR.parent / name):
        if path.is_file():
            return read_yaml(path)
    raise SwememError(f"There is no config {name}, here or in {CONFIG_DIR}.")


@contextmanager
def _served(task: dict[str, Any], scratch: str) -> Iterator[dict[str, Any]]:
    """A local task, as an instance of SWE-agent's with a server waiting in its sandbox."""
    packages = [*site.getsitepackages(), str(Path(swerex.__file__).parents[1])]
    token = secrets.token_hex(16)
    with sandbox(task["files"], scratch=scratch) as box:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            # The token comes by pipe: any user of the machine can read a command line.
            argv = box.argv("python", "-IS", "-c", _SERVER, str(listener.fileno()), *packages, visible=packages)
            server = subprocess.Popen(argv, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], start_new_session=True)
        with server:
            assert server.stdin
            server.stdin.write(token.encode())
            server.stdin.close()
            try:
                yield {
                    "env": {
                        "deployment": {"type": "remote", "port": port, "auth_token": token, "timeout": 60},
                        "repo": {"type": "preexisting", "repo_name": "testbed"},
                    },
                    "problem_statement": {"type": "text", "id": task["instance_id"], "text": task["problem_statement"]},
                }
            finally:
                server.kill()
