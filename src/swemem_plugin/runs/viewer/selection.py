"""From what a user names to one run, and to one of its requests."""

from dataclasses import dataclass

from swemem_plugin import SwememError
from swemem_plugin.memory.core.journal import Request
from swemem_plugin.runs.comparison.trials import submitted
from swemem_plugin.runs.run import Run


@dataclass(frozen=True)
class ChosenRequest:
    """The request that --step or --call names."""

    number: int
    """The request's place among the run's model calls, from 1."""
    request: Request
    others: list[int]
    """The step's other calls: refused ones, requeried ones and `compress` turns."""


def choose_attempt(attempts: list[Run], number: int | None) -> Run:
    if number is None:
        return submitted(attempts)
    if not 0 <= number < len(attempts):
        held = f"attempts 0 to {len(attempts) - 1}" if len(attempts) > 1 else "only one attempt"
        raise SwememError(f"There is no attempt {number}: {attempts[0].path} has {held}.")
    return attempts[number]


def choose_request(run: Run, *, step: int | None = None, call: int | None = None) -> ChosenRequest:
    """A step may take several calls. Its own is the last, whose reply the history kept."""
    chosen, steps = None, []
    for number, request in enumerate(run.requests(), 1):
        steps.append(request.step)
        if number == call or request.step == step:
            chosen = number, request
    if not steps:
        raise SwememError(f"{run.path} ended before its first model call.")
    if not chosen:
        unit, wanted, held = ("step", step, steps) if call is None else ("call", call, [1, len(steps)])
        raise SwememError(f"There is no prompt for {unit} {wanted}: this run has {unit}s {held[0]} to {held[-1]}.")
    number, request = chosen
    return ChosenRequest(number, request, [n for n, at in enumerate(steps, 1) if at == request.step and n != number])
