"""`Memory`: the plugin for an agent loop of your own."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from swemem_plugin import SwememError
from swemem_plugin.files import write_json
from swemem_plugin.memory.conversation import Conversation, as_message, head_length
from swemem_plugin.memory.core.cache_marks import USUAL_MARK, first_mark
from swemem_plugin.memory.core.messages import Message, Tool, copied
from swemem_plugin.memory.policies import load_policy
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.providers.models import cost_of, load_litellm
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.exchange import Exchange
from swemem_plugin.memory.session.safety_net import ContextExhausted
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint

MOST_OWN_TURNS = 24
"""How many replies in a row may call only the memory's tools."""

logger = logging.getLogger("swemem")


class Memory:
    """The memory of one run. Call `completion` where you would call `litellm.completion`."""

    def __init__(
        self, settings: Settings | Mapping[str, Any] | None = None, run_command: Callable[[str], str] | None = None
    ) -> None:
        """`run_command` runs a shell line in the agent's workspace and returns its output, whole.

        With it, each compression shows the workspace's real changes. Without it, they are inferred from the history.
        """
        self._run_command = run_command
        self.settings = Settings.parse(settings)
        load_policy(self.settings.mode)  # A wrong import path is refused now, and not at the first call.
        self.cost = 0.0
        """The dollars spent so far, the memory's own calls included."""
        self._conversation: Conversation
        self._exchange: Exchange | None = None
        self._fixed: tuple[str, list[Tool]]

    def completion(self, model: str, messages: Sequence[Any], **options: Any) -> Any:
        """litellm's response to `messages`, which are the whole history. Only what fits the budget is sent.

        Calls to `compress` and `recall` are answered here, and never appear in the response.
        """
        tools = options.pop("tools", None) or []
        _check_options(options)
        exchange = self._exchange = self._exchange or self._begin(model, messages, tools, options)
        if (model, tools) != self._fixed:
            raise SwememError("A Memory serves one model with one list of tools. Make another for these.")
        if exchange.session.closed:
            raise SwememError("This Memory is closed. Make a new one for each run.")
        self._conversation.follow(messages, exchange.session.history)

        cost_before = self.cost
        for _ in range(MOST_OWN_TURNS):
            response = self._ask(exchange, options | {"model": model})
            reply = as_message(response.choices[0].message)
            own = exchange.own_results(reply)
            if not own or len(own) < len(reply.get("tool_calls", ())):
                self._conversation.hand_over(response.choices[0].message, own)
                response._hidden_params["response_cost"] = self.cost - cost_before
                return response
            exchange.session.observe([reply, *own.values()])
        raise SwememError(f"{model} called only the memory's tools in {MOST_OWN_TURNS} replies in a row.")

    def _begin(self, model: str, messages: Sequence[Any], tools: list[Tool], options: dict[str, Any]) -> Exchange:
        endpoint = Endpoint.of_call(model, options)
        profile = AgentProfile.of_model(
            endpoint, self.settings.window, tools=copied(tools), as_text=not tools, run_command=self._run_command
        )
        session = Session(self.settings, profile, log=logger.log)
        if taken := session.memory_tools.keys() & {tool.get("function", tool).get("name") for tool in tools}:
            raise SwememError(f"One of your tools is named {taken.pop()!r}, which swemem-plugin provides.")
        self._fixed, self._conversation = (model, copied(tools)), Conversation(as_text=not tools)
        self._conversation.follow(messages[: head_length(messages)], session.history)
        session.begin()
        mark = first_mark([message for message in messages if isinstance(message, dict)])
        is_marked = bool(mark) or "claude" in model.lower() or "anthropic" in model.lower()
        return Exchange(session, int(is_marked), mark or USUAL_MARK)

    def _ask(self, exchange: Exchange, options: dict[str, Any]) -> Any:
        def send(prompt: list[Message]) -> Any:
            tools = {"tools": copied(exchange.session.tools)} if exchange.session.tools else {}
            return exchange.send(partial(load_litellm().completion, messages=copied(prompt)), options | tools)

        try:
            response = exchange.converse(send)
        except ContextExhausted as error:
            raise load_litellm().ContextWindowExceededError(str(error), options["model"], "") from error
        self.cost += cost_of(response) + sum(spend.cost for spend in exchange.session.take_charges())
        return response

    def save(self, path: str | Path) -> None:
        """Write the run so far, for `swemem show`, `replay`, `export` and `train`. No key or address is saved."""
        if not self._exchange:
            raise SwememError("There is no run to save: completion has not been called.")
        session = self._exchange.session
        info = {"model": self._fixed[0], "model_stats": {"instance_cost": self.cost}, "swemem": session.journal.dump()}
        messages = session.history + self._conversation.latest()
        if messages[-1]["role"] == "assistant" and not messages[-1].get("tool_calls"):
            info["exit_status"] = "answered"
        write_json(Path(path), {"trajectory_format": "swemem-1", "messages": messages, "info": info}, indent=None)

    def close(self) -> None:
        """End the run: stop any summary that is being written, and log the closing line."""
        if self._exchange:
            self._exchange.session.close()
            self.cost += sum(spend.cost for spend in self._exchange.session.take_charges())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _check_options(options: Mapping[str, Any]) -> None:
    if options.get("stream"):
        raise SwememError("Memory cannot stream: it reads each whole reply to see whether it is for the memory.")
    if (options.get("n") or 1) > 1:
        raise SwememError("Memory follows one reply at each step, so n must be 1.")
    if options.get("functions"):
        raise SwememError("Memory takes `tools`, and not the older `functions`.")
