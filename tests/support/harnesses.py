"""Runs the real harnesses in this process, against the loopback provider.

Only the shell is scripted: `emit TOKENS SEED` prints filler, `finish` submits, and `outputs` maps other commands.
"""

import json
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import pytest

from swemem_plugin.memory.core.messages import calls_of, text_of
from swemem_plugin.runs.readers import read_file
from tests.support.loop import run_loop
from tests.support.models import Script, filler
from tests.support.provider import StrictProvider

TASK = "Make the parser accept empty input."
AGENT_KEY = "sk-agent-secret"
needs_sweagent = pytest.mark.skipif(not find_spec("sweagent"), reason="SWE-agent is not installed")

STYLES = {
    "mini": "tools",
    "mini-text": "text",
    "mini-responses": "tools",
    "sweagent": "tools",
    "sweagent-thought": "thought",
    "sweagent-xml": "xml",
    "python": "tools",
    "python-text": "text",
}


def harnesses(*names):
    """Parametrizes a test's `harness` argument: over every action format, or over those named."""
    cases = [pytest.param(name, marks=[needs_sweagent] if "sweagent" in name else []) for name in names or STYLES]
    return pytest.mark.parametrize("harness", cases)


both_harnesses = harnesses("mini", "sweagent")
all_three = harnesses("mini", "sweagent", "python")


@dataclass
class Shell:
    outputs: dict = field(default_factory=dict)
    commands: list = field(default_factory=list)

    def run(self, command):
        self.commands.append(command)
        if command.startswith("emit "):
            return filler(*map(int, command.split()[1:3]))
        return self.outputs.get(command, "")


@dataclass
class Outcome:
    path: Path
    provider: StrictProvider
    commands: list

    @property
    def saved(self):
        return json.loads(self.path.read_text())

    @property
    def run(self):
        return read_file(self.path)[-1]

    @property
    def finished(self):
        return self.commands[-1:] == ["finish"]

    @property
    def last_prompt(self):
        return "\n".join(map(text_of, self.provider.answered[-1].messages))

    def events(self, kind):
        return [event for event in self.run.journal.events if isinstance(event, kind)]

    def assert_rebuilds(self):
        """The saved file gives every request that the provider received, and nothing else."""
        rebuilt = [essence(request.messages) for request in self.run.requests()]
        assert rebuilt == [essence(request.messages) for request in self.provider.received]


def essence(messages):
    return [
        (m["role"], text_of(m), calls_of(m), m.get("tool_call_id"), bool(m.get("thinking_blocks"))) for m in messages
    ]


def play(
    harness,
    folder,
    turns,
    swemem,
    *,
    outputs=None,
    model=None,
    options=None,
    agent=None,
    server=StrictProvider,
    **provider,
):
    """One run of scripted `turns`. `swemem=False` is the stock harness; `provider` goes to the `server` class."""
    shell = Shell(outputs or {})
    with server(Script(turns, STYLES[harness]), **provider) as server:
        path = run_harness(harness, folder, server.url, swemem, shell, model=model, options=options, agent=agent)
    return Outcome(path, server, shell.commands)


def run_harness(harness, folder, url, swemem, shell, *, model=None, options=None, agent=None, task=TASK):
    """Returns the trajectory's path. `options` are litellm's, and `agent` is merged into the agent's config."""
    model = model or "openai/loopback"
    url = url.removesuffix("/v1") if model.startswith(("anthropic/", "claude-")) else url
    if harness.startswith("python"):
        options = {"model": model, "api_base": url, "api_key": AGENT_KEY, "max_retries": 0, **(options or {})}
        return run_loop(Path(folder) / "task.json", swemem, shell, task, as_text="text" in harness, **options)
    run = _run_mini if harness.startswith("mini") else _run_sweagent
    return run(harness, Path(folder), url, swemem, shell, model, options or {}, agent or {}, task)


def is_a_look(command):
    """Whether it is the plugin's look at the workspace, which a scripted shell has nothing to show to."""
    return command.startswith("sh -c ")


def _run_mini(harness, folder, url, swemem, shell, model, options, agent, task):
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models import get_model

    from swemem_plugin import SwememError

    class Environment(LocalEnvironment):
        def execute(self, action, *args, **kwargs):
            if is_a_look(action["command"]):
                return {"output": "", "returncode": 0, "exception_info": ""}
            text = shell.run(action["command"])
            if action["command"] == "finish":
                self._check_finished({"output": "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\ndone", "returncode": 0})
            return {"output": text, "returncode": 0, "exception_info": ""}

    base = {"mini": "litellm", "mini-text": "litellm_textbased", "mini-responses": "litellm_response"}[harness]
    config = {"model_name": model, "cost_tracking": "ignore_errors", "model_class": base}
    config["model_kwargs"] = {"api_base": url, "api_key": AGENT_KEY, "max_retries": 0, **options}
    agent = dict(agent)
    config |= agent.pop("model", {})
    if swemem is not False:
        config |= {"model_class": "swemem_plugin.harness.mini.Model", "swemem": {"base_model_class": base, **swemem}}
    path = folder / "task.traj.json"
    templates = {"system_template": "You are a programmer.", "instance_template": "{{task}}"}
    if swemem is False:
        templates["context"] = {"context_class": "full"}
    runner = DefaultAgent(get_model(config=config), Environment(), **templates | agent)
    try:
        runner.run(task)
    except Exception as error:  # mini saves the cause as the exit status, and raises.
        if not isinstance(error, SwememError) and "litellm" not in type(error).__module__:
            raise
    runner.save(path)
    return path


def sweagent_config(harness, url, swemem, model="openai/loopback", options=None):
    parser = {
        "sweagent": "function_calling",
        "sweagent-thought": "thought_action",
        "sweagent-xml": "xml_function_calling",
    }
    config = {
        "templates": {
            "system_template": "You are a programmer.",
            "instance_template": "{{problem_statement}}",
            "next_step_template": "{{observation}}",
            "max_observation_length": 10**9,
        },
        "tools": {"parse_function": {"type": parser[harness]}},
        "history_processors": [{"type": "cache_control"}] if model.startswith("anthropic/") else [],
        "model": {
            "name": model,
            "api_base": url,
            "api_key": AGENT_KEY,
            "top_p": None,
            "temperature": 1.0,
            "per_instance_cost_limit": 0,
            "retry": {"retries": 1},
            "completion_kwargs": {"max_retries": 0, **(options or {})},
        },
    }
    return config if swemem is False else config | {"swemem": swemem}


def scripted_deployment(shell):
    """SWE-ReX's dummy deployment, answering from `shell`."""
    from swerex.deployment.dummy import DummyDeployment
    from swerex.runtime.abstract import BashObservation, ReadFileResponse
    from swerex.runtime.dummy import DummyRuntime

    class Runtime(DummyRuntime):
        async def run_in_session(self, action):
            command = action.command.strip()
            if command in ("", "cd", "cd /", "pwd", "echo $PATH") or command.startswith(
                "export "
            ):  # SWE-agent's own set-up
                return BashObservation(exit_code=0)
            text = shell.run(command)
            return BashObservation(output="<<SWE_AGENT_SUBMISSION>>" if command == "finish" else text, exit_code=0)

        async def read_file(self, request):
            return ReadFileResponse(content='{"working_dir": "/repo"}' if "state" in request.path else "done")

    deployment = DummyDeployment()
    deployment.runtime = Runtime()
    return deployment


def _run_sweagent(harness, folder, url, swemem, shell, model, options, agent, task):
    from sweagent.agent.agents import get_agent_from_config
    from sweagent.environment.swe_env import SWEEnv
    from sweagent.run.run_single import RunSingleConfig
    from sweagent.utils.serialization import merge_nested_dicts

    from swemem_plugin.memory.providers.models import load_litellm

    load_litellm()
    agent_config = merge_nested_dicts(sweagent_config(harness, url, swemem, model, options), agent)
    config = RunSingleConfig(
        agent=agent if agent.get("type") == "retry" else agent_config,
        env={"deployment": {"type": "dummy"}},
        problem_statement={"type": "text", "text": task, "id": "task"},
    )
    runner = get_agent_from_config(config.agent)
    runner.replay_config = config
    env = SWEEnv(deployment=scripted_deployment(shell), repo=None, post_startup_commands=[])
    env.start()
    runner.run(env, config.problem_statement, folder)
    return folder / "task.traj"
