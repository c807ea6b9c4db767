"""What the agent is offered and told in each mode."""

from swemem_plugin.memory.core.messages import Tool
from swemem_plugin.memory.policies.recall import RECALL_TOOL
from swemem_plugin.memory.policies.tool import COMPRESS_TOOL
from swemem_plugin.memory.providers.prompts import render_prompt
from swemem_plugin.memory.settings import Settings


def memory_tools(settings: Settings) -> dict[str, Tool]:
    offered = [COMPRESS_TOOL] * (settings.mode == "tool") + [RECALL_TOOL] * settings.recall
    return {tool["function"]["name"]: tool for tool in offered}


def guidance(settings: Settings, *, as_text: bool) -> str:
    tools = memory_tools(settings)
    return "\n" + render_prompt("guidance", tools=tools, as_text=as_text, notes=settings.mode == "monitor")
