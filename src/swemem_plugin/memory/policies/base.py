"""What a mode is: one object that decides what to compress, and owns the tools and words that go with that."""

from collections.abc import Iterable

from swemem_plugin.memory.core.events import Compress, Event
from swemem_plugin.memory.core.messages import Tool, ToolCall
from swemem_plugin.memory.policies.arguments import Refused
from swemem_plugin.memory.policies.clipping import step_limit
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.recall import RECALL_TOOL, recall
from swemem_plugin.memory.providers.prompts import render_prompt
from swemem_plugin.memory.settings import Settings

_RECALL_PAGE_TOKENS = 2_000


class Policy:
    """One run's strategy. Subclass it, and give the class's import path as `mode`.

    A policy only proposes. The session checks each event and keeps the budget, whatever the policy does.
    """

    starts_dormant = False
    """If true, requests stay exactly the harness's own until the first clip or compression."""

    def __init__(self, settings: Settings, profile: AgentProfile) -> None:
        self.settings = settings
        self.profile = profile

    def propose(self, context: Context) -> Iterable[Event]:
        """The edits to make after a new step: from `context.compression` or `context.rewrite`."""
        return ()

    def tools(self) -> list[Tool]:
        """The schemas of the tools that `answer` serves."""
        return [RECALL_TOOL] if self.settings.recall else []

    def answer(self, context: Context, call: ToolCall) -> str | Compress:
        """The result of a call to one of `tools`, or the compression that it asks for. Raises `Refused`."""
        if call.name != "recall":
            raise Refused("it is unavailable. Go on with the task")
        page_tokens = min(_RECALL_PAGE_TOKENS, step_limit(context) / context.meter.ratio * 0.6)
        return recall(context, call.arguments, max(32, int(page_tokens)))

    def is_stuck(self, context: Context, call: ToolCall) -> bool:
        """Whether this call is one too many in a row, and should count as a malformed reply."""
        return False

    def needs_room(self, context: Context) -> bool:
        """Whether the safety net should fold now, although the next request fits."""
        return False

    def guidance(self) -> str:
        """What the system prompt gains."""
        return self._render_guidance("guidance")

    def reminder(self, context: Context) -> str:
        """Words to follow the newest step's tag, if any."""
        return ""

    def close(self, context: Context) -> Iterable[Event]:
        """The run has ended: stop any work, and report what it cost."""
        return ()

    def _render_guidance(self, template: str) -> str:
        return render_prompt(template, recall=self.settings.recall, as_text=self.profile.as_text)
