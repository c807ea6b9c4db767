"""A mode of your own: when half the budget is used, old steps are cut down to their commands.

PYTHONPATH=examples swemem replay runs/ --mode keep_commands.KeepCommands
"""

from swemem_plugin import Policy

RECENT_STEPS = 4


class KeepCommands(Policy):
    def propose(self, context):
        """Called after each new step. Step 1 stays, so that the summary does not land on the task."""
        first, last = 2, context.view.latest_step - RECENT_STEPS
        if context.size < context.budget / 2 or len(context.view.raw_steps()) < 2 * RECENT_STEPS:
            return
        lines = [f"Step {step}: {command(context.view.original(step)[0])}" for step in range(first, last + 1)]
        yield context.compression(first, last, "\n".join(lines[-50:]))

    def guidance(self):
        return super().guidance() + "\nA summary lists only your commands, so note what you learn as you go."


def command(reply):
    calls = [call["function"]["arguments"] for call in reply.get("tool_calls", ())]
    return (" ".join(calls) or str(reply["content"]))[-200:]
