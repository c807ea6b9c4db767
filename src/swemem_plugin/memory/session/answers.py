"""Answering the model's calls to its policy's tools."""

from dataclasses import replace

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import ToolCall
from swemem_plugin.memory.policies.arguments import Refused
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.session.checks import checked
from swemem_plugin.memory.session.recorder import Recorder


def answer(recorder: Recorder, policy: Policy, call: ToolCall, *, alone: bool) -> str:
    """The call's result. A compression is committed, and then the call and its result leave the prompt."""
    context = recorder.context
    with recorder.surviving(call.name):
        try:
            result = policy.answer(context, call)
            if isinstance(result, str):
                return result
            if not isinstance(result, Compress):
                raise TypeError(f"answer must return a text or a compression, not {type(result).__name__}")
            if not alone:
                raise Refused(f"it must be the only call in its turn. The other calls ran; now call {call.name} alone")
            event = checked(context, result)
        except Refused as refusal:
            return f"{call.name} refused: {refusal}."
        assert isinstance(event, Compress)
        recorder.accept(replace(event, turn=context.at))
        return event.status
    return f"{call.name} refused: it failed. Go on with the task."
