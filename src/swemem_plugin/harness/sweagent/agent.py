"""The plugin as a layer over SWE-agent's `DefaultAgent`."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sweagent.agent import models
from sweagent.agent.agents import DefaultAgent
from sweagent.exceptions import ContextWindowExceededError, FormatError
from swerex.runtime.abstract import Command

from swemem_plugin.harness.compatibility import SWE_AGENT
from swemem_plugin.harness.saving import TrajectoryWriter
from swemem_plugin.harness.sweagent.profile import cache_marks, displaced_processors, profile_of, register_tools
from swemem_plugin.harness.sweagent.provider import Route
from swemem_plugin.harness.sweagent.replay import ReplayedSession
from swemem_plugin.memory.core.dialects import from_sweagent
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.messages import Message, ToolCall
from swemem_plugin.memory.core.text_calls import format_call
from swemem_plugin.memory.session import Session
from swemem_plugin.memory.session.exchange import Exchange, PromptRefused, Stuck
from swemem_plugin.memory.session.safety_net import ContextExhausted
from swemem_plugin.memory.settings import Settings

Entry = dict[str, Any]
_COMMAND_SECONDS = 20
_RELIED_ON = (
    *("add_system_message_to_history", "add_instance_template_to_history", "add_step_to_trajectory", "messages"),
    *("forward", "handle_action", "step", "replay_config", "get_trajectory_data", "save_trajectory"),
)


class MemoryAgent(DefaultAgent):
    history_processors: list[Any]
    history: list[Entry]
    _trajectory: list[Entry]

    def configure_memory(self, settings: Settings) -> None:
        SWE_AGENT.require(self, ["history", "_trajectory", "_chook", "_replay_config", "traj_path"])
        self._profile = replace(profile_of(self, settings), run_command=self._run_command)
        self._directory: str | None = None
        self._cache_marks = cache_marks(self.history_processors)
        if displaced := displaced_processors(self.history_processors):
            self._log(logging.INFO, f"taking over old messages from these history processors: {', '.join(displaced)}")
        self.history_processors = [self.process_history]
        self._parse_stock, self.tools.parse_actions = self.tools.parse_actions, self._parse
        self._own_call: ToolCall | None = None
        self._state: dict[str, str] = {}
        self._shown = 0
        self._writer = TrajectoryWriter("trajectory", "history")
        if isinstance(self.model, models.ReplayModel):
            # Its settings come from a trajectory, and name no endpoint to trust.
            self._use(ReplayedSession(settings, self._profile, None, self._log))
        else:
            self._use(Session(settings, self._profile, log=self._log))

    def _use(self, session: Session) -> None:
        self.session = session
        self._exchange = Exchange(session, self._cache_marks)
        self._route = Route(self._exchange)

    def replay_journal(self, saved: Any) -> None:
        self._use(ReplayedSession(self.session.settings, self._profile, saved and Journal.load(saved), self._log))

    def _log(self, level: int, line: str) -> None:
        self.logger.log(level, "swemem: %s", line)

    def _run_command(self, command: str) -> str:
        """Run it where the agent began, in a process beside the agent's shell, which stays as it was."""
        self._directory = self._directory or self._state.get("working_dir") or self._env.communicate("pwd").strip()
        request = Command(command=command, shell=True, cwd=self._directory or None, timeout=_COMMAND_SECONDS)
        return asyncio.run(self._env.deployment.runtime.execute(request)).stdout

    def add_system_message_to_history(self) -> None:
        register_tools(self, self.session.memory_tools.values())
        super().add_system_message_to_history()

    def add_instance_template_to_history(self, state: dict[str, str]) -> None:
        self._state = state
        super().add_instance_template_to_history(state)

    def process_history(self, history: list[Entry]) -> list[Entry]:
        """The history processor: the whole history in, the prompt out."""
        self.session.observe(map(from_sweagent, history[len(self.session.history) :]))
        try:
            shown = self._as_entries(self._exchange.marked(self.session.prompt()))
        except ContextExhausted:
            shown = history  # `forward` meets the same error, where SWE-agent can handle it.
        self._shown = len(shown)
        return shown

    def _as_entries(self, prompt: list[Message]) -> list[Entry]:
        kinds = {"system": "system_prompt", "assistant": "action"}
        entries = [{**m, "agent": self.name, "message_type": kinds.get(m["role"], "observation")} for m in prompt]
        for entry in entries:
            # SWE-agent's own `cache_control` leaves each message that it has marked as a list.
            if self._cache_marks and entry["message_type"] == "observation" and isinstance(entry["content"], str):
                entry["content"] = [{"type": "text", "text": entry["content"]}]
            if "tool_call_id" in entry:
                entry["tool_call_ids"] = [entry.pop("tool_call_id")]
        return entries

    def forward(self, history: list[Entry]) -> Any:
        """After a malformed reply, SWE-agent adds temporary messages behind the processor's back."""
        requery = [from_sweagent(entry) for entry in history[self._shown :]]
        try:
            with self._route.taken():
                return self._exchange.converse(partial(self._forward, super().forward), requery)
        except ContextExhausted as error:
            self.session.recorder.report(str(error))
            raise ContextWindowExceededError(str(error)) from error

    def _forward(self, stock_forward: Callable[[list[Entry]], Any], prompt: list[Message]) -> Any:
        self._charge()
        try:
            return stock_forward(self._as_entries(prompt))
        except ContextWindowExceededError as error:  # From SWE-agent's own count, before any request.
            self.session.recover("overflow")
            raise PromptRefused from error

    def _parse(self, output: dict[str, Any]) -> tuple[str, str]:
        self.session.record()
        tool_calls = output.get("tool_calls") or []
        own = self._exchange.own_calls({"content": output["message"], "tool_calls": tool_calls})
        self._own_call = own[0] if own and len(tool_calls) <= 1 else None
        if self._own_call is None:
            return self._parse_stock(output)
        try:
            self._exchange.check_progress(own)
        except Stuck as stuck:
            raise FormatError(str(stuck)) from None
        thought = output["message"].partition(f"<function={self._own_call.name}>")[0]
        return thought, format_call(self._own_call.name, self._own_call.arguments or {})

    def handle_action(self, step: Any) -> Any:
        """Goes by the parsed call and not by the action's text: `compress` is also a Unix command."""
        call, self._own_call = self._own_call, None
        if call is None:
            return super().handle_action(step)
        self._chook.on_action_started(step=step)
        step.observation, step.state = self.session.answer(call), dict(self._state)
        self._chook.on_action_executed(step=step)
        return step

    def add_step_to_trajectory(self, step: Any) -> None:
        self._state = step.state or self._state
        super().add_step_to_trajectory(step)
        if not self.session.settings.store_queries:
            self.trajectory[-1]["query"] = []

    def step(self) -> Any:
        done = True
        try:
            output = super().step()
            done = output.done
            return output
        finally:
            if done:
                self.session.close()
                self._charge()
                self.info["model_stats"] = self.model.stats.model_dump()

    def _charge(self) -> None:
        """SWE-agent checks its limits against these totals at its next model call."""
        for spend in self.session.take_charges():
            self.model.stats.instance_cost += spend.cost
            self.model.stats.tokens_sent += spend.usage.prompt_tokens or 0
            self.model.stats.tokens_received += spend.usage.completion_tokens or 0
            with models.GLOBAL_STATS_LOCK:
                models.GLOBAL_STATS.total_cost += spend.cost

    @property
    def replay_config(self) -> Any:
        return self._replay_config

    @replay_config.setter
    def replay_config(self, value: Any) -> None:
        """SWE-agent turns each string that names an existing file into a path: `mode: tool`, beside a `tool` folder."""
        stock = value.model_copy(update={"agent": value.agent.model_copy(update={"swemem": None})})
        DefaultAgent.replay_config.fset(self, stock)
        self._replay_config.agent.swemem = self.session.settings

    def get_trajectory_data(self) -> dict[str, Any]:
        data = super().get_trajectory_data()
        data["info"]["swemem"] = self.session.journal.dump()
        return data

    def save_trajectory(self) -> None:
        growing = {"trajectory": self._trajectory, "history": self.history}
        self._trajectory, self.history = [], []  # Or they would be copied.
        try:
            data = self.get_trajectory_data()
        finally:
            self._trajectory, self.history = growing.values()
        self._writer.write(self.traj_path, data | growing)


@cache
def with_memory(stock: type) -> type:
    """`stock` is `DefaultAgent` or a user's subclass of it."""
    SWE_AGENT.require(stock, _RELIED_ON)
    SWE_AGENT.require(models, ["litellm", "GLOBAL_STATS", "GLOBAL_STATS_LOCK"])
    return MemoryAgent if stock is DefaultAgent else type(stock.__name__, (MemoryAgent, stock), {})
