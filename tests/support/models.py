"""Scripted models. A turn is written once, and comes out in whichever action format the harness uses."""

import itertools
import json
import random
from dataclasses import dataclass

from swemem_plugin.memory.core.text_calls import format_call

_ids = itertools.count(1)


@dataclass(frozen=True)
class Act:
    name: str
    arguments: dict | str
    """A string is sent as it is, for malformed calls."""


def bash(command):
    return Act("bash", {"command": command})


def compress(first, last, content="Looked at the output; nothing of note.", remaining_work="Fix the bug."):
    numbers = {"start_step_number": first, "end_step_number": last}
    return Act(
        "compress", {"analysis": "Done exploring.", **numbers, "content": content, "remaining_work": remaining_work}
    )


def recall(**arguments):
    return Act("recall", arguments)


def emit(tokens, seed=0):
    """A command whose output is `filler(tokens, seed)`."""
    return bash(f"emit {tokens} {seed}")


def filler(tokens, seed=0):
    """About `tokens` tokens of code-like lines."""
    rng = random.Random(seed)
    return "".join(
        f"{n}: value_{rng.randrange(999)} = load({rng.randrange(999)})\n" for n in range(max(1, tokens // 11))
    )


FINISH = bash("finish")


def as_reply(turn, style="tools"):
    """`turn` is an Act, a list of parallel Acts, or a ready-made message."""
    if isinstance(turn, dict):
        return dict(turn)
    acts = turn if isinstance(turn, list) else [turn]
    if style == "tools":
        functions = [
            {"name": a.name, "arguments": a.arguments if isinstance(a.arguments, str) else json.dumps(a.arguments)}
            for a in acts
        ]
        calls = [{"id": f"call_{next(_ids)}", "type": "function", "function": function} for function in functions]
        return {"content": "Next.", "tool_calls": calls}
    [act] = acts
    if isinstance(act.arguments, str):
        return {"content": f"Next.\n<function={act.name}>\n<parameter=analysis>{act.arguments}"}
    if act.name != "bash" or style == "xml":
        return {"content": f"Next.\n{format_call(act.name, act.arguments)}"}
    return {"content": f"Next.\n```{'mswea_bash_command' if style == 'text' else ''}\n{act.arguments['command']}\n```"}


class Script:
    """Plays `turns` in order and then finishes. A turn may be a function of the request."""

    def __init__(self, turns, style="tools"):
        self.turns, self.style = iter(turns), style

    def __call__(self, request):
        turn = next(self.turns, FINISH)
        return as_reply(turn(request) if callable(turn) else turn, self.style)
