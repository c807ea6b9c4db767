"""An agent in thirty lines. It runs the model's commands on this machine, so give it a container.

python plain_loop.py openai/gpt-5-mini "Make the tests pass." run.json
"""

import json
import subprocess
import sys

from swemem_plugin import Memory

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"type": "function", "function": {"name": "bash", "description": "Run a command.", "parameters": PARAMETERS}}


def shell(command: str) -> str:
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, errors="replace", timeout=120)
    return done.stdout + done.stderr


model, task, path = sys.argv[1:]
messages = [{"role": "system", "content": "You are a programmer."}, {"role": "user", "content": task}]
with Memory({"mode": "digest", "budget": 32_768}, run_command=shell) as memory:
    while True:
        reply = memory.completion(model=model, messages=messages, tools=[BASH]).choices[0].message
        messages.append(reply)
        for call in reply.tool_calls or ():
            output = shell(json.loads(call.function.arguments)["command"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
        if not reply.tool_calls:
            break
memory.save(path)
print(reply.content)
