import copy
import json
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from swemem_plugin import SwememError
from swemem_plugin.memory.core.events import Usage
from swemem_plugin.memory.core.messages import calls_of, full_text
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.readers import MAX_FILE_BYTES, UnreadableRun, find_trajectories, read_file, read_runs
from swemem_plugin.runs.replay.study import Study
from tests.support.harnesses import STYLES, harnesses, play
from tests.support.models import Act, bash, compress, emit
from tests.support.recordings import HEAD, messages_of, noise, reread, save, step, write


def entry(role, content, **more):
    return {"role": role, "content": content, "agent": "main", **more}


def sweagent_file(*more, **info):
    history = [entry("system", "Hello."), entry("user", "The task."), entry("assistant", "```\nls\n```", action="ls")]
    return {"trajectory": [], "history": [*history, entry("user", "a.py"), *more], "info": info}


@pytest.fixture(scope="module")
def journalled(tmp_path_factory):
    turns = [emit(300, 1), emit(300, 2), compress(1, 2), bash("ls")]
    return play("mini", tmp_path_factory.mktemp("run"), turns, {"mode": "tool"}).saved


@harnesses(*(name for name in STYLES if not name.startswith("python")))
def test_a_stock_run_gives_the_prompts_and_tools_that_were_sent(harness, tmp_path):
    outcome = play(harness, tmp_path, [emit(50), bash("ls")], False)
    run, received = outcome.run, outcome.provider.received
    assert [list(map(full_text, r.messages)) for r in run.requests()] == [
        list(map(full_text, r.messages)) for r in received
    ]
    assert run.model
    assert run.as_text == (not run.tools)


def test_demonstrations_belong_to_the_head_unless_they_were_never_sent(tmp_path):
    saved = sweagent_file()
    saved["history"][1:1] = [
        entry("assistant", "```\npwd\n```", is_demo=True),
        entry("user", "/repo", is_demo=True),
        entry("user", "Another agent's.", is_demo=True, agent="other"),
    ]
    [run] = reread(tmp_path, saved)
    assert (run.head, run.demos, run.replies) == (4, {1, 2}, [4])


@pytest.mark.parametrize(
    "closing",
    [
        [entry("assistant", "Exit due to cost limit", action="exit_cost")],
        [entry("assistant", "Exit due to context window", action=""), entry("user", "Exited (autosubmitted)")],
    ],
)
def test_a_forced_exit_is_not_a_step(tmp_path, closing):
    [run] = reread(tmp_path, sweagent_file(*closing))
    assert run.history[-1]["content"] == "a.py"


def test_a_model_may_itself_say_exit_due_to(tmp_path):
    [run] = reread(tmp_path, sweagent_file(entry("assistant", "Exit due to a bug.\n```\nls\n```", action="ls")))
    assert len(run.replies) == 2


def test_each_retry_attempt_is_one_run(tmp_path):
    attempts = [sweagent_file(model_stats={"instance_cost": cost, "tokens_sent": 9}) for cost in (1, 2.5)]
    write(tmp_path / "attempt_0" / "task.traj", attempts[0])
    write(tmp_path / "task.traj", {"attempts": attempts, **sweagent_file(best_attempt_idx=1)})
    runs = list(read_runs(find_trajectories([tmp_path]), pytest.fail))
    assert [(run.attempt, run.chosen, run.cost, run.usage) for run in runs] == [
        (0, False, 1, Usage(9)),
        (1, True, 2.5, Usage(9)),
    ]


def test_sweagent_schemas_come_from_its_command_docs_and_no_secret_does(tmp_path):
    docs = "go:\n  docstring: Goes.\n  signature: go <to>\n  arguments:\n    - to (string) [required]: Where.\n\n"
    agent = {
        "model": {"name": "some/model", "api_key": "sk-secret"},
        "tools": {"command_docs": docs},
        "history_processors": [{"type": "last_n_observations"}],
    }
    saved = sweagent_file(entry("assistant", "", tool_calls=step("ls")[0]["tool_calls"]))
    [run] = reread(tmp_path, saved | {"replay_config": json.dumps({"agent": agent})})
    assert run.tools[0]["function"]["parameters"]["properties"] == {"to": {"type": "string", "description": "Where."}}
    assert (run.model, run.lost_prompts) == ("some/model", "SWE-agent's last_n_observations")
    assert "sk-secret" not in repr(run)


def test_mini_v1_with_and_without_its_wrapper(tmp_path):
    messages = [*HEAD, {"role": "assistant", "content": "```bash\nsubmit\n```", "timestamp": 1.0}]
    closing = {"role": "user", "content": "the patch", "timestamp": 4.5}
    saved = {"info": {"submission": "the patch"}, "messages": [*messages, closing]}
    [bare] = reread(tmp_path, messages)
    [wrapped] = reread(tmp_path, saved | {"trajectory_format": "mini-swe-agent-1"})
    assert bare.history == wrapped.history
    assert bare.history[-1].keys() == {"role", "content"}
    assert (wrapped.as_text, wrapped.seconds) == (True, 3.5)


def test_a_responses_turn_is_one_reply_with_its_usage(tmp_path):
    call = {"type": "function_call", "call_id": "c", "name": "bash", "arguments": '{"command": "ls"}'}
    response = {"object": "response", "output": [call], "usage": {"input_tokens": 7, "output_tokens": 2}}
    result = {"type": "function_call_output", "call_id": "c", "output": "a.py"}
    [run] = reread(tmp_path, {"messages": [*HEAD, response, result, response, result]})
    first = next(run.requests())
    assert calls_of(first.reply)[0].arguments == {"command": "ls"}
    assert (first.call.usage, run.usage) == (Usage(7, 2), Usage(14, 4))


def test_a_folder_gives_its_trajectories_and_nothing_else(tmp_path):
    wanted = [save(tmp_path / "a" / "a.traj.json", noise(1)), save(tmp_path / "b.json", noise(1))]
    wanted.append(write(tmp_path / "c.json", messages_of(noise(1))))
    write(tmp_path / "preds.json", {"a": {"model_patch": 'diff "messages": [{'}})
    write(tmp_path / "report.json", {"resolved_ids": []})
    (tmp_path / "run.log").write_text("log")
    (tmp_path / "folder.traj").mkdir()
    assert find_trajectories([tmp_path, tmp_path / "a" / ".." / "b.json"]) == wanted
    with pytest.raises(SwememError, match="does not exist"):
        find_trajectories([tmp_path / "absent"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_gives_the_same_run(tmp_path, encoding):
    clean = save(tmp_path / "task.json", [step("ls", "café.py \ud800")])
    other = tmp_path / "mes résultats" / "task.json"
    other.parent.mkdir()
    other.write_bytes(clean.read_text().replace("\n", "\r\n").encode(encoding))
    [run] = read_runs(find_trajectories([other.parent]), pytest.fail)
    assert [replace(run, path=clean)] == read_file(clean)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (b'{"messages": [{"role": "sys', "is cut off"),
        (b'{"messages": [{"role": "user"},\n   ', "is cut off"),
        (b'{"messages": [{"role": "user", "content": nu', "is cut off"),
        (b'{"messages": [{"role": "user"}],\n}', "is not JSON"),
        (b"history:\n  - role: user", "is not JSON"),
        (b'{"a": "\xe9"}', "is not utf-8 text"),
        (b'{"resolved_ids": []}', "not a trajectory"),
        (b'{"messages": []}', "has no messages"),
        (b'{"messages": [{"role": "user"}, "Hi"]}', "messages.1: Input should be a valid dictionary"),
        (b'{"history": [{"role": "user"}]}', "'content' is missing"),
        (b'{"messages": [{"role": "user", "content": 3}]}', "history.0.content"),
        (b'{"messages": [{"role": "assistant", "content": "Hi"}]}', "no task"),
        (b'[{"role": "user", "x": ' + b"[" * 9_000 + b"]" * 9_000 + b"}]", "nested more than 64"),
        (b"[" * 100_000, "nested more than 64"),
        (b'[{"role": "user", "x": ' + b"[" * 80 + b"1" + b"]" * 80 + b"}]", "nested more than 64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause_and_the_rest_are_read(tmp_path, content, cause):
    (tmp_path / "bad.traj").write_bytes(content)
    save(tmp_path / "good.traj.json", noise(1))
    errors = []
    assert [run.instance_id for run in read_runs(find_trajectories([tmp_path]), errors.append)] == ["good"]
    [error] = map(str, errors)
    assert "bad.traj" in error
    assert cause in error


def test_read_runs_takes_any_paths_and_raises_unless_told_what_to_do(tmp_path):
    good = save(tmp_path / "a" / "good.traj.json", noise(1))
    for paths in (good, str(good), str(tmp_path), [tmp_path / "a", str(good)]):
        assert list(read_runs(paths)) == read_file(good)
    (tmp_path / "bad.traj").write_text("{")
    with pytest.raises(UnreadableRun, match=r"bad\.traj"):
        list(read_runs(tmp_path))


def test_a_plain_loop_s_run_is_read_with_its_journal(journalled, tmp_path):
    [original] = reread(tmp_path, journalled, "original.json")
    info = {"swemem": journalled["info"]["swemem"], "model": "a/model", "model_stats": {"instance_cost": 0.5}}
    write(tmp_path / "loop" / "run.json", {"trajectory_format": "swemem-1", "messages": original.history, "info": info})
    [run] = read_runs(tmp_path / "loop")
    assert (run.harness, run.instance_id, run.model, run.cost) == ("python", "run", "a/model", 0.5)
    assert (list(run.requests()), run.usage) == (list(original.requests()), original.usage)


def test_call_arguments_nested_thousands_deep_do_not_stop_a_run_opening(tmp_path):
    arguments = '{"command": ' + "[" * 5_000 + "]" * 5_000 + "}"
    [run] = read_file(save(tmp_path / "deep.traj.json", [step(Act("bash", arguments))]))
    assert run.history[2]["tool_calls"][0]["function"]["arguments"] == arguments


def test_a_demonstration_among_the_steps_is_refused(tmp_path):
    with pytest.raises(UnreadableRun, match="demonstration after"):
        reread(tmp_path, sweagent_file(entry("user", "Look.", is_demo=True)))


def test_a_fork_s_own_config_is_no_reason_to_refuse_its_run(tmp_path):
    [run] = reread(tmp_path, {"info": {"config": {"model": "a-name"}}, "messages": messages_of(noise(1))})
    assert (len(run.replies), run.model) == (1, None)


def test_a_file_s_ending_may_be_in_capitals(tmp_path):
    save(tmp_path / "a-1.TRAJ.JSON", [step("ls")])
    assert [run.instance_id for run in read_runs(tmp_path)] == ["a-1"]


@pytest.mark.parametrize(("saved", "window"), [(8_192, 8_192), (0, None)])
def test_the_window_is_the_saved_config_s(tmp_path, saved, window):
    config = {"agent": {"model": {"max_input_tokens": saved}}}
    assert reread(tmp_path, sweagent_file() | {"replay_config": config})[0].window == window
    info = {"config": {"model": {"context_window": saved}}}
    assert reread(tmp_path, {"info": info, "messages": HEAD})[0].window == window


def test_a_saved_wall_time_is_the_run_s_time(tmp_path):
    assert reread(tmp_path, sweagent_file(seconds=12.5))[0].seconds == 12.5


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on address space.")
def test_a_file_too_large_for_memory_is_named_and_the_rest_are_read(tmp_path):
    (tmp_path / "a.traj").write_text('{"history": [' + "[]," * 8_000_000 + "[]]}")
    save(tmp_path / "b.traj.json", noise(1))
    script = (
        "import pathlib, resource, sys; from swemem_plugin.runs import readers;"
        "resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000));"
        "print([run.instance_id for run in readers.read_runs(sorted(pathlib.Path(sys.argv[1]).iterdir()), print)])"
    )
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True).stdout
    assert printed.endswith("a.traj: there is not enough memory to read the file\n['b']\n")


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.traj").open("wb") as stream:
        stream.truncate(MAX_FILE_BYTES * 50)
    with pytest.raises(UnreadableRun, match="the limit is 1,000 MB"):
        read_file(path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda saved: saved["info"]["swemem"].update(format=99), "upgrade swemem-plugin"),
        (lambda saved: saved["messages"][1].update(content="Another task."), "does not match its history"),
        (lambda saved: saved["messages"].pop(3), "does not match its history"),
        (lambda saved: saved["info"]["swemem"]["events"].__delitem__(slice(2, None)), "has no call for message"),
    ],
)
def test_a_journal_is_never_guessed_at(journalled, tmp_path, damage, cause):
    damage(saved := copy.deepcopy(journalled))
    with pytest.raises(UnreadableRun, match=cause):
        reread(tmp_path, saved)


def test_a_file_with_any_one_field_damaged_is_refused_or_usable(journalled, tmp_path):
    rng, refused = random.Random(0), 0
    stock = {"messages": journalled["messages"]}
    for _ in range(400):
        holder = saved = copy.deepcopy(rng.choice([journalled, stock, sweagent_file(model_stats={"tokens_sent": 1})]))
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85):
                break
            holder = holder[key]
        holder[key] = rng.choice([None, -1, 10**30, "", "x", [], [1], {}, {"a": 1}, [{}], True, float("nan")])
        try:
            [run] = reread(tmp_path, saved)
        except UnreadableRun:
            refused += 1
        else:
            assert all(count_message(message) for request in run.requests() for message in request.messages)
            study = Study.of(Settings(mode="digest"))
            assert not run.replies or not study.replay(run).activity.incidents
    assert 50 < refused < 350
