"""The demo's model: turns that a language model wrote in the agent's seat, played back in order."""

import json
from pathlib import Path

from swemem_plugin.cli.demo.provider import Received, Rejected
from swemem_plugin.memory.core.messages import Message


class Playback:
    def __init__(self) -> None:
        self._turns = enumerate(json.loads(Path(__file__).with_name("turns.json").read_bytes()), 1)

    def __call__(self, request: Received) -> Message:
        """The stock harness offers no `compress`, and gets the other turns and the summary that it asks for."""
        if request.body.get("tool_choice") == "none":
            return {"content": Path(__file__).with_name("summary.md").read_text()}
        offered = {tool["function"]["name"] for tool in request.tools}
        for number, turn in self._turns:
            if turn["tool"] in offered:
                function = {"name": turn["tool"], "arguments": json.dumps(turn["arguments"])}
                call = {"id": f"call_{number}", "type": "function", "function": function}
                return {"content": turn["thought"], "tool_calls": [call]}
        raise Rejected("The recording has no more turns.", 404)
