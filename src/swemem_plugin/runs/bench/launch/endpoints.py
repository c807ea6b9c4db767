"""One small request to each model of a job, sent by the code and with the options that the run will use.

Otherwise SWE-agent retries a missing key in silence for many minutes, and an arm whose summarizer is down runs on the
digest and passes for what it is not.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from swemem_plugin import SwememError
from swemem_plugin.memory.core.budget import initial_budget
from swemem_plugin.memory.policies.context import AgentProfile
from swemem_plugin.memory.policies.summaries import summarizer_for
from swemem_plugin.memory.providers.models import api_key_of, find_window
from swemem_plugin.memory.providers.summarizer import Summarizer, SummarizerError
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.runs.bench.launch.job import BatchJob, Finding
from swemem_plugin.runs.bench.launch.keys import without_keys

_TIMEOUT_SECONDS = 120
_TRIES_FOR_A_CALL = 3
"""A small model that is sampled for training now and then answers in words."""
_PING = {
    "name": "ping",
    "description": "Check the connection.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
_TOOL_ADVICE = (
    "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser, or use a text action format."
)
# The first pattern found in the error's class and text decides.
_ADVICE = {
    r"calculating cost": (
        "has no price in litellm, and the harness stops at that. Set model.cost_tracking to ignore_errors in "
        "mini-swe-agent, or agent.model.per_instance_cost_limit to 0 in SWE-agent."
    ),
    r"Authentication|PermissionDenied|credentials|api.key": (
        "has no key, or its key is refused. Set api_key, or the provider's variable; any text suits an open server."
    ),
    r"Provider NOT provided": "has no provider that litellm knows. Put one in front, such as openai/ or hosted_vllm/.",
    r"Timeout": f"gave no answer in {_TIMEOUT_SECONDS} seconds. See whether its server has finished loading.",
    r"Connection|Cannot connect": "cannot be reached. Start its server, or correct api_base.",
    r"NotFound": "is not found. Check the model's name, and that api_base ends in /v1.",
    r"RateLimit": "is over its rate limit or quota. Wait, or check the account's billing.",
    r"tool.(choice|call)|support tools": f"refuses tools. {_TOOL_ADVICE}",
}


def check_endpoints(
    job: BatchJob, profile_for: Callable[[Settings], AgentProfile], first_request: Callable[[str], bool]
) -> Iterator[Finding]:
    """`profile_for` describes the agent as its run would. `first_request` asks its model through the harness."""
    settings = Settings.parse(job.swemem)
    if job.api_key and not api_key_of(Endpoint.model_validate({"api_key": job.api_key})):
        yield Finding("agent's model", "fail", "Its api_key names a variable which is not set. Export it.")
        return
    agent = profile_for(settings)
    if job.model:
        ask = partial(first_request, "Run `echo hello`, and do nothing else.")
        calls_tools = job.expects_calls and not agent.as_text
        yield (answered := _ask("agent's model", agent.model or job.model, agent.window, calls_tools, ask))
        if job.swemem is not None and answered.level == "ok":
            yield _budget(settings, agent)
    if _has_second_model(settings) and (job.model or settings.summarizer.model):
        as_text = agent.as_text if settings.monitor.as_text is None else settings.monitor.as_text
        calls_tools = job.expects_calls and settings.mode == "monitor" and not as_text
        impatient = settings.model_copy(update={"summarizer": settings.summarizer.model_copy(update={"retries": 0})})
        try:
            second = summarizer_for(impatient, agent if job.model else AgentProfile())
        except SwememError as error:
            yield Finding("second model", "fail", str(error))
        else:
            window = second.window or find_window(second.endpoint)
            yield _ask("second model", second.model, window, calls_tools, partial(_ask_second, second, calls_tools))


def _has_second_model(settings: Settings) -> bool:
    """Without a summarizer, background mode continues the agent's own request, which has just been tried."""
    continues = settings.continues_the_agent
    return settings.mode == "monitor" or (settings.mode == "background" and not continues)


def _ask_second(second: Summarizer, calls_tools: bool) -> bool:
    question = [{"role": "user", "content": "Call ping with the text hello." if calls_tools else "Say hello."}]
    tools = [{"type": "function", "function": _PING}] if calls_tools else None
    return bool(second.wait(second.ask(question, "check", max_tokens=256, tools=tools)).message.get("tool_calls"))


def _budget(settings: Settings, agent: AgentProfile) -> Finding:
    budget = initial_budget(settings.budget, agent.window, agent.reply_tokens)
    if agent.window is None:
        return Finding("budget", "note", f"{budget:,} tokens, in a window of unknown size. Set swemem.window.")
    if budget < (settings.budget or 0):
        return Finding("budget", "note", f"{settings.budget:,} tokens is cut to {budget:,}, to fit the model's window.")
    return Finding("budget", "ok", f"{budget:,} tokens")


def _ask(subject: str, model: str, window: int | None, uses_tools: bool, request: Callable[[], bool]) -> Finding:
    """`request` returns whether the model made a tool call."""
    try:
        tries = range(_TRIES_FOR_A_CALL if uses_tools else 1)
        made_call = any(ThreadPoolExecutor().submit(request).result(_TIMEOUT_SECONDS) for _ in tries)
    except Exception as error:
        return Finding(subject, "fail", f"{model} {_advice_on(error)}")
    if uses_tools and not made_call:
        return Finding(subject, "fail", f"{model} answers, but made no tool call. {_TOOL_ADVICE}")
    does = "answers and calls tools" if uses_tools else "answers"
    return Finding(subject, "ok", f"{model} {does}; its window is {f'{window:,} tokens' if window else 'unknown'}")


def _advice_on(error: BaseException) -> str:
    if isinstance(error, SummarizerError):  # It leaves out the provider's words.
        error = error.__context__ or error
    said = " ".join(f"{type(error).__name__}: {error}".split())
    advice = next((text for sign, text in _ADVICE.items() if re.search(sign, said, re.IGNORECASE)), None)
    return advice or f"fails. Check its options and its server's log. {without_keys(said)[:400]}"
