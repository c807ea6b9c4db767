"""Runs as Harbor, OpenHands and data sets save them, with the fields that their sources write."""

import json

from tests.support.recordings import messages_of, step, write

BASH = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}


def write_rows(path, rows):
    """A row that is text is written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))
    return path


def messages_row(instance="a-1", **columns):
    return {"instance_id": instance, "messages": messages_of([step("ls", "a.py"), step("cat a.py", "pass")])} | columns


def agent_step(number, command, output, **more):
    call = {"tool_call_id": f"c{number}", "function_name": "bash", "arguments": {"command": command}}
    result = {"source_call_id": f"c{number}", "content": output}
    metrics = {"prompt_tokens": 1_000 * number, "completion_tokens": 10}
    said = {"source": "agent", "message": "Next.", "tool_calls": [call], "metrics": metrics}
    return said | {"observation": {"results": [result]}} | more


def atif(steps=None, **more):
    steps = steps or [agent_step(1, "ls", "a.py"), agent_step(2, "cat a.py", "pass")]
    steps = [{"source": "user", "message": "Mend the parser."}, *steps]
    return {
        "schema_version": "ATIF-v1.7",
        "agent": {"name": "codex", "version": "1", "model_name": "gpt-5", "tool_definitions": [BASH]},
        "steps": [{"step_id": number, **one} for number, one in enumerate(steps, 1)],
    } | more


def harbor_trial(job, task="a-1", reward=1, trajectory=None, **result):
    """`trajectory=False` is an agent that left none."""
    trial = job / f"{task}__Xy12"
    names = {"schema_version": 1, "id": "0", "task_name": task, "trial_name": trial.name, "trial_uri": trial.as_uri()}
    about = {"agent_info": {"name": "codex", "version": "1", "model_info": {"name": "gpt-5"}}}
    judged = {"verifier_result": None if reward is None else {"rewards": {"reward": reward, "tests": 85}}}
    write(trial / "result.json", names | about | judged | result)
    write(trial / "config.json", {"trial_name": trial.name})
    (trial / "trial.log").touch()
    if trajectory is not False:
        write(trial / "agent" / "trajectory.json", trajectory or atif())
    return trial


def openhands_step(response, *commands):
    """Version 0's events for one reply: an action and an observation for each of its calls."""
    calls = [
        {"id": command, "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
        for command in commands
    ]
    said = {"id": response, "choices": [{"message": {"content": "Next.", "tool_calls": calls}}]}
    for command in commands:
        event = {"source": "agent", "tool_call_metadata": {"tool_call_id": command, "model_response": said}}
        yield event | {"action": "run", "args": {"command": command}}
        yield event | {"observation": "run", "content": "a.py", "extras": {"metadata": {"exit_code": 0}}}


def openhands_row(instance="a-1", more_events=(), patch="diff", **columns):
    history = [
        {"source": "agent", "action": "system", "args": {"content": "You fix bugs.", "tools": [BASH]}},
        {"source": "user", "action": "message", "args": {"content": "Mend the parser."}},
        {"source": "user", "action": "recall", "args": {"query": "Mend the parser."}},
        *openhands_step("r1", "ls"),
        *openhands_step("r2", "cat a.py", "pwd"),
        *more_events,
    ]
    return {
        "instance_id": instance,
        "test_result": {"git_patch": patch},
        "instruction": "Mend the parser.",
        "metadata": {"llm_config": {"model": "gpt-5"}, "condenser_config": {"type": "noop"}},
        "history": history,
        "error": None,
    } | columns
