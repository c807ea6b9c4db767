"""The plugin as a mini-swe-agent model: a layer over whichever model class the user has."""

import logging
import sys
import weakref
from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from minisweagent.exceptions import FormatError
from minisweagent.models import GLOBAL_MODEL_STATS
from minisweagent.models.utils.actions_toolcall import parse_toolcall_actions

from swemem_plugin import SwememError
from swemem_plugin.harness.compatibility import MINI
from swemem_plugin.harness.mini.bases import base_of, builtin_class, stock_class
from swemem_plugin.harness.mini.callers import calling_agent
from swemem_plugin.harness.mini.outputs import scrub_logs, take_over_saving
from swemem_plugin.memory.core.dialects import from_mini, to_response_items
from swemem_plugin.memory.core.messages import Message, copied
from swemem_plugin.memory.providers.models import load_litellm
from swemem_plugin.memory.providers.replies import message_of
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.exchange import Exchange, PromptRefused, Stuck
from swemem_plugin.memory.session.safety_net import ContextExhausted
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.secrets import secrets_in, without_secrets

logger = logging.getLogger("minisweagent.swemem")
Stock: Any = object
"""Stands for the class that `Model.__new__` puts next in line."""
_RELIED_ON = ("_query", "_parse_actions", "_prepare_messages_for_api", "abort_exceptions")


class _Sender(Stock):
    """Replaces the two methods that hard-code mini's request. It lies under a user's subclass, which may wrap them."""

    def _prepare_messages_for_api(self, messages: list[Message]) -> list[dict[str, Any]]:
        if self._base.api == "responses":
            messages = [item for message in messages for item in to_response_items(message)]
        return copied(messages)

    def _query(self, messages: list[dict[str, Any]], **kwargs: Any) -> Any:
        stock_query, tools = super()._query, self.session.tools

        def again(prompt: list[Message], **options: Any) -> Awaitable[Any]:
            return self._base.send_async(self, stock_query, self._prepare_messages_for_api(prompt), tools, **options)

        send = partial(self._base.send, self, stock_query, messages, tools)
        return self._exchange.send(send, self.config.model_kwargs | kwargs, again)


class Model(Stock):
    def __new__(cls, *, swemem: Any = None, **config: Any) -> Model:
        scrub_logs(secrets_in(config | {"swemem": swemem}))
        stock = stock_class(Settings.parse(swemem).base_model_class, config)
        builtin = builtin_class(stock)
        MINI.require(builtin, _RELIED_ON)
        sender = type(_Sender.__name__, (_Sender, builtin), {})
        bases = (cls, sender) if stock is builtin else (cls, stock, sender)
        return object.__new__(type(cls.__name__, bases, {"__module__": __package__}))

    def __init__(self, *, swemem: Any = None, **config: Any) -> None:
        load_litellm()
        self._base = base_of(type(self))
        super().__init__(**config)
        self.abort_exceptions: list[type[BaseException]] = [*self.abort_exceptions, PromptRefused]
        if misplaced := config.keys() & Settings.model_fields.keys() - type(self.config).model_fields.keys():
            raise SwememError(f"model.{min(misplaced)} would be ignored. It goes under model.swemem.")
        self._settings = Settings.parse(swemem)
        with MINI.attaching():
            profile = self._base.profile(self.config, self._settings.window or self.config.context_window)
        self._profile = replace(profile, run_command=self._run_command)
        self._agent: Any = None
        self._messages: list[dict[str, Any]] = []
        self._begin_run()

    def _run_command(self, command: str) -> str:
        return self._agent.env.execute({"command": command})["output"]

    @property
    def context_window(self) -> int:
        """mini's own managers act at a share of this, and so never do."""
        return sys.maxsize

    def _begin_run(self) -> None:
        self.session = Session(self._settings, self._profile, log=partial(logger.log, extra={"markup": False}))
        self._late_cost = 0.0
        marks_cache = getattr(self.config, "set_cache_control", None) and self._base.api != "responses"
        self._exchange = Exchange(self.session, cache_marks=1 if marks_cache else 0)

    def query(self, messages: list[dict[str, Any]], **kwargs: Any) -> dict[str, Any]:
        agent, history = calling_agent(self), self.session.history
        messages = agent.messages if agent else messages
        last_seen = messages[len(history) - 1 : len(history)]
        if self.session.closed or (history and list(map(from_mini, last_seen)) != history[-1:]):
            self.session.close()
            self._begin_run()
        if agent and messages is not self._messages:
            # mini stops a container when its agent is freed, which a cycle would put off.
            self._agent = weakref.proxy(agent)
            take_over_saving(self._agent)
        self._messages = messages
        self.session.observe(map(from_mini, messages[len(self.session.history) :]))
        try:
            reply = self._exchange.converse(partial(super().query, **kwargs))
        except FormatError as error:
            self._charge(error.messages[0])
            raise
        except ContextExhausted as error:
            raise load_litellm().ContextWindowExceededError(str(error), self.config.model_name, "") from error
        if self.session.awaits_reply:
            raise SwememError("swemem.base_model_class: its _query must call super()._query, which offers our tools.")
        self._charge(reply)
        return reply

    def _charge(self, message: dict[str, Any]) -> None:
        """The agent reads a turn's cost from its message."""
        if cost := sum(spend.cost for spend in self.session.take_charges()):
            message["extra"]["cost"] = message["extra"].get("cost", 0.0) + cost
            GLOBAL_MODEL_STATS.add(cost)

    def _parse_actions(self, response: Any) -> list[dict[str, Any]]:
        """Our calls stay out of the actions, so the environment never sees them."""
        message = message_of(response)
        if not (own := self._exchange.own_calls(message)):
            return super()._parse_actions(response)
        try:
            self._exchange.check_progress(own)
        except Stuck as stuck:
            error = {"role": "user", "content": f"{stuck}.", "extra": {"interrupt_type": "FormatError"}}
            raise FormatError(error) from None
        others = [
            SimpleNamespace(id=call["id"], function=SimpleNamespace(**call["function"]))
            for call in message.get("tool_calls", ())
            if call["function"]["name"] not in self.session.memory_tools
        ]
        template = self.config.format_error_template
        return parse_toolcall_actions(others, format_error_template=template) if others else []

    def format_observation_messages(
        self, message: dict[str, Any], outputs: list[dict[str, Any]], template_vars: dict[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        results = super().format_observation_messages(message, outputs, template_vars)
        reply = from_mini(message)
        if reply["role"] != "assistant":
            return results
        for place, result in self._exchange.own_results(reply).items():
            results.insert(place, to_response_items(result)[0] if self._base.api == "responses" else result)
        return results

    def serialize(self) -> dict[str, Any]:
        """mini saves after every step and has no hook for a run's end, so the end is noticed here."""
        if self._messages and self._messages[-1].get("role") == "exit":
            self.session.close()
            self._late_cost += sum(spend.cost for spend in self.session.take_charges())
        data = super().serialize()
        info = data["info"]
        info["config"]["model"]["model_kwargs"] = without_secrets(info["config"]["model"]["model_kwargs"])
        info["swemem"] = self.session.journal.dump()
        if self._late_cost:
            charged = sum(message.get("extra", {}).get("cost", 0.0) for message in self._messages)
            info["model_stats"] = {"instance_cost": charged + self._late_cost}
        return data
