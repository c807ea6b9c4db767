"""CoMem's examples: a history to summarize, and the action that the agent chose when it could see all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from pydantic import Field

from swemem_plugin.memory.actions import command_of
from swemem_plugin.memory.core import markers
from swemem_plugin.memory.core.events import Compress, Event
from swemem_plugin.memory.core.journal import Request
from swemem_plugin.memory.core.messages import Message, Tool, with_texts_mapped
from swemem_plugin.memory.policies.background import saved_assignment, summary_cap, written_summary
from swemem_plugin.memory.policies.base import Policy
from swemem_plugin.memory.policies.context import AgentProfile, Context
from swemem_plugin.memory.policies.spans import first_foldable
from swemem_plugin.memory.policies.summaries import Assignment
from swemem_plugin.memory.policies.transcript import Recap
from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.memory.settings import Settings
from swemem_plugin.memory.settings.base import Strict
from swemem_plugin.memory.settings.second_model import BackgroundSettings
from swemem_plugin.runs.dataset.decisions import before_compressions
from swemem_plugin.runs.dataset.origin import is_elided, mode_of
from swemem_plugin.runs.dataset.source import Source, Tally
from swemem_plugin.runs.replay.playback import profile_of, replayed
from swemem_plugin.runs.run import Run

_BLANK = "(the summary)"
_CLOSING = "</memory_summary>"
_DIGEST_ROOM = 0.8
"""The share of the limit that a digest and the steps since may fill. The summarizer's prompt adds its own markup."""


class ExampleSettings(Strict):
    """How runs are cut into examples. One that holds summaries brings its own schedule, in place of the first three."""

    every: int = Field(default=4, ge=1)
    """CoMem's k: an example at every k-th step, whose newest k steps stay raw."""
    budget: int = Field(default=32_768, ge=512)
    """The agent's token budget."""
    max_tokens: int = Field(default=2_048, ge=32)
    """The longest summary asked for."""
    max_prompt_tokens: int = Field(default=32_768, ge=1)
    """A longer history is given as a summary so far and the steps since, as in a live run."""


@dataclass(frozen=True)
class Example:
    instance_id: str
    name: str
    prompt: list[Message]
    """What the summarizer is sent."""
    max_tokens: int
    teacher: str | None
    """A second model's summary, for the warm start."""
    agent_messages: list[Message]
    """The agent's prompt, with a blank that `with_summary` fills."""
    tools: list[Tool]
    reference: Message | None
    """The agent's next reply. None unless it was chosen with the full history."""


def with_summary(agent_messages: Sequence[Message], summary: str) -> list[Message]:
    return _replaced(agent_messages, f">{_BLANK}{_CLOSING}", f">{markers.neutralised(summary)}{_CLOSING}")


def _replaced(messages: Sequence[Message], old: str, new: str) -> list[Message]:
    return [
        message if message["role"] == "assistant" else with_texts_mapped(message, lambda text: text.replace(old, new))
        for message in messages
    ]


def comem_examples(
    source: Source, settings: ExampleSettings, tally: Tally, *, teachers_only: bool = False
) -> Iterator[Example]:
    """Every run's examples. Failed runs serve too: the reward asks what the agent did, not whether it was right."""
    for run, _ in source.runs(tally):
        if is_elided(run):
            tally.left_out["made without the full history, as under last_n_observations"] += 1
            continue
        if mode_of(run) != "background":
            if teachers_only:
                tally.left_out["with no teacher summary (see swemem synthesize --mode background)"] += 1
                continue
            run = _with_blanks(run, settings)
        examples = _examples(run, settings.max_prompt_tokens, tally)
        if first := next(examples, None):
            yield first
            yield from examples
        else:
            tally.left_out["with no history to summarize"] += 1


def _examples(run: Run, limit: int, tally: Tally) -> Iterator[Example]:
    next_request = {id(edit): request for request in run.requests() for edit in request.edits}
    digests = cache(partial(_digests, run, limit))
    taught: Recap | None = None
    for context, event in before_compressions(run):
        if event.trigger != "background":
            continue
        assignment = saved_assignment(context.view, event)
        prompt = _within(limit, assignment)
        if not prompt and taught:
            prompt = _within(limit, _after(taught, assignment))
        if not prompt and (known := [recap for step, recap in digests() if step <= event.last]):
            prompt = _within(limit, _after(known[-1], assignment))
        teacher = None if event.content == _BLANK else written_summary(event)
        taught = Recap(event.first, event.last, teacher) if teacher else None
        request = next_request.get(id(event)) if run.retrofitted else None
        messages, reference = _agents_turn(event, request)
        if not prompt:
            tally.warn(f"Some examples are left out: their newest steps alone pass max_prompt_tokens, {limit:,}.")
        elif teacher or reference:
            tools = request.tools if request else run.tools
            yield Example(run.instance_id, run.name, prompt, assignment.max_tokens, teacher, messages, tools, reference)


def _within(limit: int, assignment: Assignment) -> list[Message] | None:
    prompt = assignment.prompt()
    return prompt if sum(map(count_message, prompt)) <= limit else None


def _after(recap: Recap, assignment: Assignment) -> Assignment:
    """With `recap` in place of the steps that it covers: how a live summarizer gets a history past its window."""
    since = [passage for passage in assignment.passages if passage.last > recap.last]
    return replace(assignment, passages=[replace(recap, first=assignment.passages[0].first), *since])


def _digests(run: Run, limit: int) -> list[tuple[int, Recap]]:
    """What stands in for a summary so far where no model wrote one, with the step at which each was made."""
    settings = Settings(mode="digest", budget=max(512, int(limit * _DIGEST_ROOM)), recall=False, workspace=False)
    found = []
    for context, event in before_compressions(replayed(run, settings)):
        standing = [summary.source for summary in context.view.summaries() if summary.step < event.first]
        text = "\n".join(one.content for one in (*standing, event))
        found.append((context.view.latest_step, Recap(event.first, event.last, text)))
    return found


def _agents_turn(event: Compress, request: Request | None) -> tuple[list[Message], Message | None]:
    """The first prompt that held this summary, and its reply. Nothing if it was no action, or a digest came first."""
    if not request or not request.reply or not command_of(request.reply):
        return [], None
    if event is not [edit for edit in request.edits if isinstance(edit, Compress)][-1]:
        return [], None
    return _replaced(request.messages, event.summary, markers.summary(event.first, event.last, _BLANK)), request.reply


def _with_blanks(run: Run, examples: ExampleSettings) -> Run:
    """The part of a run in which the agent saw its whole history, as `background` mode would have shown it."""
    events = run.journal.events if run.journal and not run.retrofitted else []
    whole = next((event.at for event in events if isinstance(event, Compress)), len(run.history))
    background = BackgroundSettings(max_tokens=examples.max_tokens)
    settings = Settings(mode="background", budget=examples.budget, recall=False, workspace=False, background=background)
    played = replayed(
        replace(run, history=run.history[:whole]), settings, policy=_Blanks(settings, profile_of(run), examples.every)
    )
    return replace(played, retrofitted=True)


class _Blanks(Policy):
    """The k-step-off schedule with no summarizer."""

    starts_dormant = True

    def __init__(self, settings: Settings, profile: AgentProfile, every: int) -> None:
        super().__init__(settings, profile)
        self.every = every

    def propose(self, context: Context) -> Iterator[Event]:
        view = context.view
        first, last = first_foldable(view), view.latest_step - self.every
        if view.latest_step % self.every == 0 and first and first <= last and last in view.raw_steps():
            detail = {"earlier": None, "max_tokens": summary_cap(context)}
            yield context.compression(first, last, _BLANK, "background", detail=detail)
