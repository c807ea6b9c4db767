"""mini-swe-agent's own commands and model classes, with the plugin on."""

import gc
import json
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
from minisweagent.models.litellm_model import LitellmModel
from minisweagent.models.openrouter_textbased_model import OpenRouterTextbasedModel
from minisweagent.utils.serialize import recursive_merge

from swemem_plugin import SwememError
from swemem_plugin.bundled import config_path
from swemem_plugin.harness.mini import Model
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import read_file
from tests.support.harnesses import AGENT_KEY, Outcome, Shell, both_harnesses, harnesses, play, run_harness
from tests.support.models import Script, bash, compress, emit
from tests.support.provider import StrictProvider

TURNS = [
    bash("seq 300"),
    bash("seq 400"),
    bash("seq 500"),
    compress(2, 3),
    bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
]


def run_command(module, folder, url, *arguments):
    options = ["-c", config_path("mini/tool"), "-m", "gpt-4o", "-c", f"model.model_kwargs.api_base={url}"]
    options += ["-c", f"model.model_kwargs.api_key={AGENT_KEY}"]
    command = [sys.executable, "-m", module, *arguments, *options]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=True
    ).stdout


def test_mini_with_the_bundled_overlay(tmp_path):
    with StrictProvider(Script(TURNS)) as server:
        arguments = ["-c", "mini.yaml", "-t", "Count.", "-y", "--exit-immediately", "-o", "run.traj.json"]
        printed = run_command("minisweagent.run.mini", tmp_path, server.url, *arguments)
    outcome = Outcome(tmp_path / "run.traj.json", server, [])

    outcome.assert_rebuilds()
    assert outcome.run.exit_status == "Submitted"
    assert outcome.run.cost > 0
    assert "compressed steps 2-3 (agent)" in printed
    assert printed.count("model calls: 5; largest prompt") == 1
    assert AGENT_KEY not in outcome.path.read_text()


def test_mini_extra_swebench(tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/test.jsonl").write_text(json.dumps({"instance_id": "a__b-1", "problem_statement": "Count."}))
    with StrictProvider(Script(TURNS)) as server:
        arguments = ["--subset", "tasks", "--split", "test", "-o", "out", "--environment-class", "local"]
        arguments += ["-c", "swebench.yaml", "-c", f"environment.cwd={tmp_path}"]
        run_command("minisweagent.run.benchmarks.swebench", tmp_path, server.url, *arguments)
    outcome = Outcome(tmp_path / "out/a__b-1/a__b-1.traj.json", server, [])

    outcome.assert_rebuilds()
    assert len(outcome.events(Compress)) == 1
    assert "compressed steps 2-3" in (tmp_path / "out/minisweagent.log").read_text()


@pytest.mark.parametrize(
    ("config", "as_text"),
    [
        ("mini", False),
        ("swebench", False),
        ("mini_textbased", True),
        ("swebench_backticks", True),
        ("swebench_xml", True),
    ],
)
def test_the_overlay_keeps_a_stock_configs_action_format(config, as_text):
    merged = recursive_merge(get_config_from_spec(config), get_config_from_spec(config_path("mini/tool")))

    assert get_model("gpt-4o", merged["model"]).session.profile.as_text == as_text


def test_the_overlay_keeps_a_stock_configs_provider():
    merged = recursive_merge(get_config_from_spec("swebench_xml"), get_config_from_spec(config_path("mini/tool")))

    assert isinstance(get_model("some/model", merged["model"]), OpenRouterTextbasedModel)


def test_the_overlay_keeps_the_class_that_an_earlier_config_names(tmp_path):
    with StrictProvider(Script(TURNS)) as server:
        arguments = ["-c", "mini.yaml", "-c", "model.model_class=litellm_response", "-t", "Count.", "-y"]
        run_command("minisweagent.run.mini", tmp_path, server.url, *arguments, "--exit-immediately", "-o", "run.json")

    assert len(server.answered) == 5
    assert all("input" in request.body for request in server.received)


@harnesses("mini", "mini-text", "mini-responses")
@pytest.mark.parametrize("manager", ["compact", "truncate"])
def test_minis_own_managers_never_act_and_its_window_is_ours(harness, manager, tmp_path):
    agent = {"context": {"context_class": manager, "threshold": 0.1}, "model": {"context_window": 6_000}}
    turns = [emit(600, seed) for seed in range(16)]
    outcome = play(harness, tmp_path, turns, {}, agent=agent, window=6_000, tell_window=False)

    assert outcome.run.journal.start.window == 6_000
    assert len(outcome.provider.answered) == len(outcome.provider.received) == 17
    assert outcome.saved["info"]["context"]["start"] == 2
    outcome.assert_rebuilds()


class WithCost(StrictProvider):
    def respond(self, path, body, headers):
        answer = super().respond(path, body, headers)
        return answer | {"usage": answer.get("usage", {}) | {"cost": 0.01}}


def run_agent(model, path):
    agent = DefaultAgent(
        model, LocalEnvironment(), system_template="Hello.", instance_template="{{task}}", output_path=path
    )
    return agent.run("Count.")["exit_status"]


@pytest.mark.parametrize("base", ["openrouter", "openrouter_textbased", "openrouter_response", "requesty"])
def test_the_routers_own_classes(base, tmp_path):
    with WithCost(Script(TURNS, "text" if "text" in base else "tools")) as server:
        model = Model(model_name="some/model", swemem={"base_model_class": base})
        model._api_url = server.url + ("/responses" if "response" in base else "/chat/completions")
        assert run_agent(model, tmp_path / "run.traj.json") == "Submitted"
    outcome = Outcome(tmp_path / "run.traj.json", server, [])

    outcome.assert_rebuilds()
    assert len(outcome.events(Compress)) == 1


def test_a_finished_agent_is_freed_at_once_so_that_mini_stops_its_container(tmp_path):
    with StrictProvider(Script(TURNS)) as server:
        model = Model(model_name="gpt-4o", model_kwargs={"api_base": server.url, "api_key": "x"})
        agent = DefaultAgent(model, LocalEnvironment(), system_template="Hello.", instance_template="{{task}}")
        environment = weakref.ref(agent.env)
        gc.disable()
        try:
            agent.run("Count.")
            del agent
            assert environment() is None
        finally:
            gc.enable()


def test_a_model_used_for_a_second_run_starts_afresh(tmp_path):
    with StrictProvider(Script(TURNS * 2)) as server:
        model = Model(model_name="gpt-4o", model_kwargs={"api_base": server.url, "api_key": "x"})
        for name in ("a", "b"):
            run_agent(model, tmp_path / f"{name}.traj.json")

    assert [len(list(read_file(tmp_path / f"{name}.traj.json")[0].requests())) for name in "ab"] == [5, 5]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"budgte": 1}, "swemem.budgte: unknown key"),
        ({"budget": 0}, "swemem.budget: "),
        ({"mode": "tools"}, "swemem.mode: "),
        ({"summarizer": {"apikey": "sk-secret"}}, "swemem.summarizer.apikey: unknown key"),
        ({"base_model_class": "nothing"}, "swemem.base_model_class: "),
        ({"base_model_class": "deterministic"}, "swemem.base_model_class: it is not built on"),
    ],
)
def test_a_bad_setting_is_refused_at_start_by_name(settings, named):
    with pytest.raises(SwememError) as refusal:
        Model(model_name="gpt-4o", swemem=settings)

    assert named in str(refusal.value)
    assert "sk-secret" not in str(refusal.value)


@both_harnesses
def test_no_key_is_saved(harness, tmp_path):
    summarizer = {
        "model": "m",
        "api_key": "sk-1",
        "api_base": "http://u:sk-2@localhost",
        "kwargs": {"headers": {"x": "sk-3"}},
    }
    saved = play(harness, tmp_path, [emit(20)], {"summarizer": summarizer}).path.read_text()

    assert not [secret for secret in ("sk-1", "sk-2", "sk-3", AGENT_KEY) if secret in saved]


@both_harnesses
def test_runs_in_one_process_share_nothing(harness, tmp_path):
    scripts = {f"task {n}": Script([emit(300, n), emit(300, n), compress(2, 2, f"of task {n}")]) for n in range(8)}
    with (
        StrictProvider(lambda request: scripts[text_of(request.messages[1])](request)) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        paths = list(
            pool.map(lambda task: run_harness(harness, tmp_path / task, server.url, {}, Shell(), task=task), scripts)
        )

    for task, path in zip(scripts, paths, strict=True):
        *_, last = read_file(path)[0].requests()
        assert f'steps="2-2">of {task}<' in text_of(last.messages[-1])


@both_harnesses
def test_no_key_among_the_agents_options_is_saved(harness, tmp_path):
    options = {"extra_headers": {"Helicone-Auth": "Bearer sk-1", "x-gateway": "http://127.0.0.1/v1?api-key=sk-2&v=1"}}
    saved = play(harness, tmp_path, [emit(20)], {}, options=options | {"logit_bias": {7: 1}}).path.read_text()

    assert not [secret for secret in ("sk-1", "sk-2") if secret in saved]


def test_sections_left_empty_and_a_key_of_digits_are_taken_as_meant():
    settings = Settings.parse(yaml.safe_load("background:\n  # every: 4\nsummarizer: {api_key: 123, kwargs: }"))

    assert settings.background == Settings().background
    assert settings.summarizer.api_key.get_secret_value() == "123"


def test_a_version_without_a_method_that_we_replace_gets_one_clear_message(monkeypatch):
    monkeypatch.delattr(LitellmModel, "_parse_actions")
    with pytest.raises(SwememError, match="This mini-swe-agent lacks _parse_actions"):
        get_model("gpt-4o", {"model_class": "swemem_plugin.harness.mini.Model"})


def test_a_version_without_a_name_that_we_import_gets_one_clear_message(monkeypatch):
    monkeypatch.delattr("minisweagent.models.utils.actions_toolcall.BASH_TOOL")
    monkeypatch.delattr("swemem_plugin.harness.mini")
    for module in (
        "swemem_plugin.harness.mini",
        "swemem_plugin.harness.mini.model",
        "swemem_plugin.harness.mini.bases",
    ):
        monkeypatch.delitem(sys.modules, module)
    with pytest.raises(SwememError, match=r"This mini-swe-agent lacks .*BASH_TOOL"):
        get_model("gpt-4o", {"model_class": "swemem_plugin.harness.mini.Model"})


def test_a_subclass_keeps_its_own_way_to_send(monkeypatch, tmp_path):
    class Signed(LitellmModel):
        def _query(self, messages, **options):
            return super()._query(messages, extra_headers={"x-signed": "yes"}, **options)

    monkeypatch.setattr("minisweagent.models.litellm_model.Signed", Signed, raising=False)
    with StrictProvider(Script(TURNS)) as server:
        swemem = {"base_model_class": "minisweagent.models.litellm_model.Signed"}
        model = Model(model_name="gpt-4o", model_kwargs={"api_base": server.url, "api_key": "x"}, swemem=swemem)
        run_agent(model, tmp_path / "run.traj.json")
    outcome = Outcome(tmp_path / "run.traj.json", server, [])

    outcome.assert_rebuilds()
    assert len(outcome.events(Compress)) == 1
    assert {request.headers.get("x-signed") for request in server.received} == {"yes"}


@pytest.mark.parametrize("base", ["portkey", "portkey_response"])
def test_portkeys_classes(base, monkeypatch, tmp_path):
    portkey = pytest.importorskip("portkey_ai")
    monkeypatch.setenv("PORTKEY_API_KEY", AGENT_KEY)
    turns = [*TURNS[:-1], *(bash(f"seq {n} 900") for n in range(4)), TURNS[-1]]
    with StrictProvider(Script(turns), window=6000) as server:
        model = Model(model_name="gpt-4o", swemem={"base_model_class": base})
        model.client = portkey.Portkey(api_key=AGENT_KEY, base_url=server.url)
        assert run_agent(model, tmp_path / "run.traj.json") == "Submitted"
    outcome = Outcome(tmp_path / "run.traj.json", server, [])

    outcome.assert_rebuilds()
    assert {event.trigger for event in outcome.events(Compress)} == {"agent", "forced"}
    assert outcome.run.journal.start.window == 128_000
    assert AGENT_KEY not in outcome.path.read_text()


def test_a_routers_model_with_a_manual_thinking_budget_keeps_its_blocks():
    options = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    model = Model(
        model_name="anthropic/claude-sonnet-4-5", model_kwargs=options, swemem={"base_model_class": "requesty"}
    )

    assert not model.session.profile.binds_thinking
    assert model.session.profile.endpoint is None
