"""A plain agent loop on `Memory`, which the tests treat as a third harness."""

import re

from swemem_plugin import Memory, SwememError
from swemem_plugin.memory.core.messages import parse_arguments
from swemem_plugin.memory.providers.models import load_litellm

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"type": "function", "function": {"name": "bash", "description": "Run a command.", "parameters": PARAMETERS}}
HEAD = [{"role": "system", "content": "You are a programmer."}, {"role": "user", "content": "The task."}]


def run_loop(path, swemem, shell, task, *, as_text, **options):
    memory = None if swemem is False else Memory(swemem)
    complete = (memory or load_litellm()).completion
    messages = [HEAD[0], {"role": "user", "content": task}]
    try:
        while shell.commands[-1:] != ["finish"]:
            reply = complete(messages=messages, **options, **{} if as_text else {"tools": [BASH]}).choices[0].message
            messages += [reply.model_dump(), *results(reply, shell)]
    except Exception as error:
        if not isinstance(error, SwememError) and "litellm" not in type(error).__module__:
            raise
    if memory:
        memory.close()
        memory.save(path)
    return path


def results(reply, shell):
    for call in reply.tool_calls or ():
        command = (parse_arguments(call.function.arguments) or {}).get("command")
        yield {"role": "tool", "tool_call_id": call.id, "content": shell.run(command) if command else "Bad call."}
    if not reply.tool_calls:
        block = re.search(r"```\w*\n(.*)\n```", reply.content or "", re.DOTALL)
        yield {"role": "user", "content": shell.run(block[1]) if block else "Give a command."}
