"""Recorded runs written step by step, for the readers, replay and the digest."""

import json
from pathlib import Path

from swemem_plugin.runs.readers import read_file
from swemem_plugin.runs.run import Run
from tests.support.models import Act, as_reply, bash, filler

HEAD = [{"role": "system", "content": "You fix bugs."}, {"role": "user", "content": "Mend the parser."}]


def step(command, output="", thought="Next.", code=0):
    """A call and its result, as mini-swe-agent's benchmark config shows them."""
    reply = as_reply(command if isinstance(command, Act) else bash(command)) | {"role": "assistant", "content": thought}
    content = f"<returncode>{code}</returncode>\n<output>\n{output}</output>"
    return [reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": content}]


def noise(count, tokens=400, seed=0):
    return [step(f"./probe {seed + n}", filler(tokens, seed + n)) for n in range(count)]


def messages_of(steps):
    return [*map(dict, HEAD), *(message for messages in steps for message in messages)]


def run_of(steps):
    return Run(Path("task.traj.json"), "mini", "task", messages_of(steps), head=len(HEAD))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2))
    return path


def save(path, steps):
    return write(path, {"info": {"exit_status": "Submitted"}, "messages": messages_of(steps)})


def reread(folder, content, name="task.traj"):
    return read_file(write(folder / name, content))
