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
from swemem_plugin.memory.providers.models import api_key_of, find_window
from swemem_plugin.memory.providers.summarizer import Summarizer, SummarizerError
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Endpoint
from swemem_plugin.runs.bench.launch.job import BatchJob, Finding

_TIMEOUT_SECONDS = 120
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
    job: BatchJob, agent: Endpoint | None, uses_tools: bool, first_request: Callable[[str], bool]
) -> Iterator[Finding]:
    """`agent` is None for a model that litellm does not reach. `first_request` asks it through the harness."""
    settings = None if job.swemem is None else Settings.parse(job.swemem)
    if job.model:
        if job.api_key and not api_key_of(Endpoint.model_validate({"api_key": job.api_key})):
            yield Finding("agent's model", "fail", "Its api_key names a variable which is not set. Export it.")
            return
        ask = partial(first_request, "Run `echo hello`, and do nothing else.")
        yield (answered := _ask("agent's model", agent or Endpoint(model=job.model), uses_tools, ask))
        if settings and answered.level == "ok":
            yield _budget(settings, settings.window or job.window or (find_window(agent) if agent else None))
    if settings and settings.mode in ("monitor", "background") and (job.model or settings.summarizer.model):
        as_text = not uses_tools if settings.monitor.as_text is None else settings.monitor.as_text
        calls_tools = settings.mode == "monitor" and not as_text
        try:
            second = Summarizer(settings.summarizer.model_copy(update={"retries": 0}), agent if job.model else None)
        except SwememError as error:
            yield Finding("second model", "fail", str(error))
        else:
            yield _ask("second model", second.endpoint, calls_tools, partial(_ask_second, second, calls_tools))


def _ask_second(second: Summarizer, calls_tools: bool) -> bool:
    question = [{"role": "user", "content": "Call ping with the text hello." if calls_tools else "Say hello."}]
    tools = [{"type": "function", "function": _PING}] if calls_tools else None
    return bool(second.wait(second.ask(question, "check", max_tokens=256, tools=tools)).message.get("tool_calls"))


def _budget(settings: Settings, window: int | None) -> Finding:
    budget = initial_budget(settings.budget, window, None)
    if window is None:
        return Finding("budget", "note", f"{budget:,} tokens, in a window of unknown size. Set swemem.window.")
    if budget < (settings.budget or 0):
        return Finding("budget", "note", f"{settings.budget:,} tokens is cut to {budget:,}, to fit the model's window.")
    return Finding("budget", "ok", f"{budget:,} tokens")


def _ask(subject: str, endpoint: Endpoint, uses_tools: bool, request: Callable[[], bool]) -> Finding:
    """`request` returns whether the model made a tool call."""
    try:
        made_call = ThreadPoolExecutor().submit(request).result(_TIMEOUT_SECONDS)
    except Exception as error:
        return Finding(subject, "fail", f"{endpoint.model} {_advice_on(error, api_key_of(endpoint))}")
    if uses_tools and not made_call:
        return Finding(subject, "fail", f"{endpoint.model} answers, but made no tool call. {_TOOL_ADVICE}")
    window = f"{size:,} tokens" if (size := find_window(endpoint)) else "unknown"
    does = "answers and calls tools" if uses_tools else "answers"
    return Finding(subject, "ok", f"{endpoint.model} {does}; its window is {window}")


def _advice_on(error: BaseException, key: str | None) -> str:
    if isinstance(error, SummarizerError):  # It leaves out the provider's words.
        error = error.__context__ or error
    said = " ".join(f"{type(error).__name__}: {error}".split())
    advice = next((text for sign, text in _ADVICE.items() if re.search(sign, said, re.IGNORECASE)), None)
    said = said.replace(key, "...") if key else said
    return advice or f"fails. Check its options and its server's log. {said[:400]}"
