"""What every run must satisfy, whatever its format, so that later code can rely on it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, FailFast, Field

from swemem_plugin import SwememError
from swemem_plugin.memory.core.journal import JournalError
from swemem_plugin.memory.core.messages import is_nested_beyond
from swemem_plugin.runs.run import Run

_MAX_LEVELS = 64
TOO_DEEP = f"the JSON is nested more than {_MAX_LEVELS} levels deep"

Objects = Annotated[list[dict[str, Any]], FailFast()]


class Shape(BaseModel):
    """The fields that later code relies on. Others pass through."""

    model_config = ConfigDict(strict=True)


class _Block(Shape):
    type: str = ""
    text: str = ""
    thinking: str | None = None


class _Function(Shape):
    name: str


class _CallShape(Shape):
    function: _Function


class _MessageShape(Shape):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Block] | None
    reasoning_content: str | None = None
    tool_calls: list[_CallShape] = []
    thinking_blocks: list[_Block] = []
    reasoning_details: list[dict[str, Any]] = []


class _ToolShape(Shape):
    function: _Function | None = None


class _RunShape(Shape):
    history: Annotated[list[_MessageShape], FailFast()]
    harness: str
    instance_id: str
    tools: list[_ToolShape]
    lost_prompts: str | None
    reward: float | None = Field(allow_inf_nan=False)
    model: str | None
    window: int | None
    exit_status: str | None
    submission: str | None
    usages: list[dict[str, int | None]]
    cost: float | None = Field(allow_inf_nan=False)
    seconds: float | None = Field(allow_inf_nan=False)


def check_run(run: Run) -> Run:
    if not run.history:
        raise SwememError("the trajectory has no messages")
    _RunShape.model_validate(vars(run) | {"usages": [vars(one) for one in (run.usage, *run.reply_usage.values())]})
    if any(at >= run.head for at in run.demos):
        raise SwememError("the history has a demonstration after its first step")
    if run.head == len(run.demos):
        raise SwememError("the history has no task before its first step")
    if run.journal and run.journal.events:
        called = {request.call.at for request in run.requests()}
        # A harness may save a reply before the call is on record, but only the last. A resumed run begins late.
        first = min(called, default=0)
        if missing := [at for at in run.replies[:-1] if at >= first and at not in called]:
            raise JournalError(f"the journal does not match its history: it has no call for message {missing[0]}")
    return run


def check_nesting(values: list[Any]) -> None:
    """`json.loads` accepts a depth at which recursive code fails. A call's arguments are a string, and do not count."""
    if is_nested_beyond(values, _MAX_LEVELS):
        raise SwememError(TOO_DEEP)
