"""SWE-agent's own commands and features, with the plugin on."""

import subprocess
import sys

import pytest
import yaml

from swemem_plugin.bundled import config_path
from swemem_plugin.memory.core.events import Call, Compress
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.runs.readers import read_file
from tests.support.harnesses import (
    AGENT_KEY,
    Outcome,
    Shell,
    needs_sweagent,
    play,
    run_harness,
    scripted_deployment,
    sweagent_config,
)
from tests.support.models import Script, bash, compress, emit, filler, recall
from tests.support.provider import StrictProvider

pytestmark = needs_sweagent
TURNS = [*(emit(300, n) for n in range(4)), compress(2, 3), emit(20)]


def sweagent(folder, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "sweagent", *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def talkative_turns():
    """The dummy deployment's outputs are empty, so the bulk is in the commands."""
    return [*(bash(f"echo '{filler(300, n)}'") for n in range(4)), compress(2, 3), bash("exit")]


def test_one_flag_turns_it_on_under_the_default_config_and_the_result_replays_and_opens(tmp_path):
    import sweagent as package
    from sweagent.inspector.server import load_content

    (tmp_path / "tool").mkdir()
    with StrictProvider(Script(talkative_turns())) as server:
        sweagent(
            tmp_path,
            *("run", "--config", package.CONFIG_DIR / "default.yaml", "--agent.swemem.mode", "tool"),
            *("--agent.model.name", "gpt-4o", "--agent.model.api_base", server.url, "--agent.model.api_key", AGENT_KEY),
            *(
                "--env.deployment.type",
                "dummy",
                "--problem_statement.text",
                "Fix it.",
                "--problem_statement.id",
                "task",
            ),
            *("--output_dir", "out"),
        )
    outcome = Outcome(tmp_path / "out/task/task.traj", server, [])

    outcome.assert_rebuilds()
    assert outcome.saved["info"]["model_stats"]["instance_cost"] > 0
    assert '<memory_summary steps="2-3">' in outcome.last_prompt
    log = (tmp_path / "out/task/task.info.log").read_text()
    assert "swemem: compressed steps 2-3 (agent): " in log
    assert log.count("swemem: model calls: 6; largest prompt: ") == 1
    assert len(load_content(outcome.path, {}, {})["trajectory"]) >= 6

    sweagent(tmp_path, "run-replay", "--traj_path", outcome.path, "--output_dir", "again")
    [replayed] = read_file(tmp_path / "again/task/task.traj")
    assert [r.call.hash for r in replayed.requests()] == [call.hash for call in outcome.events(Call)]


def test_run_batch_gives_each_instance_its_own_memory_from_a_bundled_overlay(tmp_path):
    scripts = {name: Script(talkative_turns()) for name in ("one", "two", "three")}
    instances = [
        {"env": {"deployment": {"type": "dummy"}}, "problem_statement": {"type": "text", "text": name, "id": name}}
        for name in scripts
    ]
    (tmp_path / "instances.yaml").write_text(yaml.dump(instances))
    with StrictProvider(lambda request: scripts[text_of(request.messages[1])](request)) as server:
        (tmp_path / "own.yaml").write_text(yaml.dump({"agent": sweagent_config("sweagent", server.url, False)}))
        sweagent(
            tmp_path,
            *("run-batch", "--config", "own.yaml", "--config", config_path("sweagent/tool"), "--output_dir", "out"),
            *("--instances.type", "expert_file", "--instances.path", "instances.yaml", "--num_workers", "3"),
            *("--agent.swemem.summarizer.api_key", "sk-second-secret", "--random_delay_multiplier", "0"),
        )

    for name in scripts:
        [run] = read_file(tmp_path / "out" / name / f"{name}.traj")
        received = [request.messages for request in server.received if text_of(request.messages[1]) == name]
        assert [[text_of(m) for m in r.messages] for r in run.requests()] == [list(map(text_of, ms)) for ms in received]
        assert sum(isinstance(event, Compress) for event in run.journal.events) == 1
    assert not [path for path in (tmp_path / "out").rglob("*.*") if "sk-second" in path.read_text()]


def test_a_run_without_the_key_is_untouched(tmp_path):
    outcome = play("sweagent", tmp_path, [emit(20)], False)

    assert "swemem" not in outcome.path.read_text()
    assert [tool["function"]["name"] for tool in outcome.provider.received[-1].tools] == ["bash"]
    assert outcome.provider.received[-1].messages[-1]["content"] == filler(20)


def test_a_bare_key_means_on_and_a_misspelt_one_is_named():
    from sweagent.agent.agents import DefaultAgentConfig

    assert DefaultAgentConfig(model={"name": "x"}, swemem=None).swemem.mode == "tool"
    with pytest.raises(ValueError, match=r"swemem\.budgte"):
        DefaultAgentConfig(model={"name": "x"}, swemem={"budgte": 1})


def replay(path, folder, shell):
    from sweagent.run.run_replay import RunReplay

    RunReplay(traj_path=path, deployment=scripted_deployment(shell), output_dir=folder).main()
    return read_file(folder / "task" / "task.traj")[0]


@pytest.mark.parametrize("harness", ["sweagent", "sweagent-thought"])
def test_replay_applies_the_saved_edits_though_it_has_no_usage_to_count_by(harness, tmp_path):
    turns = [*TURNS, compress(5, 5), recall(step_number=2), emit(9000), *(emit(500, n) for n in range(15))]
    outcome = play(harness, tmp_path, turns, {"budget": 6000}, ratio=1.5)
    replayed = replay(outcome.path, tmp_path / "again", Shell())

    assert {event.trigger for event in outcome.events(Compress)} == {"agent", "forced"}
    assert [r.messages for r in replayed.requests()] == [r.messages for r in outcome.run.requests()]


def test_each_retry_attempt_has_its_own_journal(tmp_path):
    turns = [*TURNS, bash("finish"), *TURNS, bash("finish")]
    script = Script(turns)
    with StrictProvider(lambda request: script(request) if len(request.tools) > 1 else {"content": "0"}) as server:
        attempt = sweagent_config("sweagent", server.url, {"budget": 8000})
        chooser = {
            "model": attempt["model"],
            "system_template": "Pick.",
            "instance_template": "One.",
            "submission_template": ".",
        }
        loop = {
            "type": "chooser",
            "chooser": chooser,
            "max_attempts": 2,
            "cost_limit": 10,
            "min_budget_for_new_attempt": 0,
        }
        agent = {"type": "retry", "agent_configs": [attempt], "retry_loop": loop}
        path = run_harness("sweagent", tmp_path, server.url, {}, Shell(), agent=agent)

    runs = read_file(path)
    assert [len(list(run.requests())) for run in runs] == [7, 7]
    assert all(sum(isinstance(event, Compress) for event in run.journal.events) == 1 for run in runs)


@pytest.mark.parametrize("in_history", [True, False])
def test_a_demonstration_with_a_compress_call_is_part_of_the_head(in_history, tmp_path):
    from sweagent.run.run_traj_to_demo import convert_traj_to_action_demo

    demo = tmp_path / "demo.yaml"
    convert_traj_to_action_demo(play("sweagent", tmp_path / "first", TURNS, {}).path, demo, include_user=True)
    templates = {
        "demonstrations": [demo],
        "put_demos_in_history": in_history,
        "demonstration_template": "{{demonstration}}",
    }
    outcome = play("sweagent", tmp_path, [*TURNS, compress(1, 5)], {}, agent={"templates": templates})

    first, last = outcome.provider.received[0].messages, outcome.provider.received[-1].messages
    assert last[:-1] == first[:-1]
    assert '<memory_summary steps="1-5">' in last[-1]["content"]
    assert filler(300, 2).strip() in outcome.last_prompt
    outcome.assert_rebuilds()


def test_a_demo_file_replays_without_its_journal(tmp_path):
    from sweagent.run.run_replay import RunReplay
    from sweagent.run.run_traj_to_demo import convert_traj_to_action_demo

    convert_traj_to_action_demo(play("sweagent", tmp_path, TURNS, {}).path, tmp_path / "task.yaml")
    shell = Shell()
    RunReplay(traj_path=tmp_path / "task.yaml", deployment=scripted_deployment(shell), output_dir=tmp_path / "b").main()

    assert shell.commands == [*(f"emit 300 {n}" for n in range(4)), "emit 20 0", "finish"]


def test_other_history_processors_are_taken_over_or_applied_once(tmp_path):
    picture = "![plot](data:image/png;base64,AAAA)"
    processors = [{"type": "last_n_observations", "n": 1}, {"type": "remove_regex", "remove": ["<diff>.*</diff>"]}]
    processors += [{"type": "cache_control"}]
    agent = {"history_processors": processors, "model": {"convert_system_to_user": True}}
    outputs = {"diff": "kept<diff>dropped</diff>", "plot": picture}
    outcome = play("sweagent", tmp_path, [bash("diff"), bash("plot"), *TURNS], {}, agent=agent, outputs=outputs)

    assert "kept\n[step 1 | " in outcome.last_prompt
    assert "omitted" not in outcome.last_prompt
    assert "dropped" in outcome.saved["history"][3]["content"]
    assert all(isinstance(entry["content"], str) for entry in outcome.saved["history"])
    outcome.assert_rebuilds()


def test_our_tools_keep_the_environments_state(tmp_path):
    templates = {"next_step_template": "{{observation}} in {{working_dir}}"}
    outcome = play("sweagent", tmp_path, [recall(step_number=9)], {}, agent={"templates": templates})

    assert "there is no step 9: the latest is 0. in /repo" in outcome.last_prompt


def test_the_harness_counts_the_same_tokens_as_it_would_alone(tmp_path):
    from litellm import token_counter

    outcome = play("sweagent", tmp_path, TURNS, {})
    counts = [token_counter("openai/loopback", messages=request.messages) for request in outcome.run.requests()]

    assert outcome.saved["info"]["model_stats"]["tokens_sent"] == sum(counts)


def test_stored_queries_are_the_prompts_and_can_be_dropped(tmp_path):
    outcome = play("sweagent", tmp_path / "on", TURNS, {})
    stored = [[text_of(entry) for entry in step["query"]] for step in outcome.saved["trajectory"]]

    assert stored == [list(map(text_of, request.messages)) for request in outcome.provider.received]
    assert not any(
        step["query"] for step in play("sweagent", tmp_path, TURNS, {"store_queries": False}).saved["trajectory"]
    )


def test_an_interrupt_leaves_a_file_that_opens(tmp_path):
    class Interrupted(Shell):
        def run(self, command):
            if command == "emit 20 0":
                raise KeyboardInterrupt
            return super().run(command)

    with StrictProvider(Script(TURNS)) as server, pytest.raises(KeyboardInterrupt):
        run_harness("sweagent", tmp_path, server.url, {}, Interrupted())

    assert len(list(read_file(tmp_path / "task.traj")[0].requests())) == 5


def test_a_version_without_what_we_rely_on_gets_one_clear_message():
    from swemem_plugin import SwememError
    from swemem_plugin.harness.sweagent.agent import with_memory

    with pytest.raises(SwememError, match=r"This SWE-agent lacks .*forward"):
        with_memory(object)


@pytest.mark.parametrize("gone", ["tools.tools.ToolHandler.parse_actions", "agent.agents.DefaultAgent.handle_action"])
def test_a_version_without_a_part_that_we_use_is_refused_before_any_request(gone, monkeypatch, tmp_path):
    from swemem_plugin import SwememError
    from swemem_plugin.harness.sweagent.agent import with_memory

    with_memory.cache_clear()
    monkeypatch.delattr(f"sweagent.{gone}")
    with pytest.raises(SwememError, match=f"This SWE-agent lacks {gone.rpartition('.')[2]}"):
        play("sweagent", tmp_path, [], {})
