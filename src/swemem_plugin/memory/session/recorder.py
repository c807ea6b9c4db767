"""The journal's one writer."""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from swemem_plugin.memory.core.events import Budget, Compress, Event, Incident, Offer, Rewrite, Spend
from swemem_plugin.memory.core.journal import Journal
from swemem_plugin.memory.core.narration import describe
from swemem_plugin.memory.core.view import View
from swemem_plugin.memory.policies.arguments import Refused
from swemem_plugin.memory.policies.context import Context
from swemem_plugin.memory.session.changes import with_changes
from swemem_plugin.memory.session.checks import checked

type Log = Callable[[int, str], None]
"""Takes a level of `logging`, and a line."""

_MOST_PROPOSALS = 10_000
_NOT_THE_USERS = (str(Path(__file__).parents[2]), str(Path(traceback.__file__).parent), "<")


class Recorder:
    """Applies each event to the view, saves it in the journal and logs it."""

    def __init__(self, context: Context, journal: Journal, log: Log, offer: Offer) -> None:
        self.context = context
        self.journal = journal
        self.log = log
        self._offer = offer
        self.uncharged: list[Spend] = []
        """Our own model calls that the harness's totals do not hold yet."""

    def commit(self, *events: Event) -> None:
        for event in events:
            shortens = isinstance(event, Compress) or (isinstance(event, Rewrite) and event.reason == "clip")
            if shortens and self.context.dormant:
                self.commit(replace(self._offer, at=event.at))
            self.context.view.apply(event)
            self.journal.append(event)
            if isinstance(event, Offer):
                self.context.meter.offer(event.tools)
            if isinstance(event, Spend):
                self.uncharged.append(event)
            if line := describe(event):
                self.log(logging.WARNING if isinstance(event, Incident | Budget) else logging.INFO, line)

    def report(self, text: str) -> None:
        self.commit(Incident(at=self.context.at, text=text))

    def consult(self, propose: Callable[[Context], Iterable[Event]], *, trusted: bool = False) -> None:
        """Commit each event as it is proposed. A policy may be anyone's, so its events are checked first."""
        with self.surviving(propose.__qualname__):
            for event in islice(propose(self.context) or (), _MOST_PROPOSALS):
                try:
                    self.accept(event if trusted else checked(self.context, event))
                except Refused as refusal:
                    self.report(f"refused an event from {propose.__qualname__}: {refusal}")

    def accept(self, event: Event) -> None:
        """Commit a proposal. A compression gets the workspace's changes beside it."""
        if isinstance(event, Compress):
            with self.surviving("the look at the workspace"):
                event = with_changes(self.context, event)
        self.commit(event)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """After Ctrl-C in the midst of an edit, make the view again from the journal, so that the two agree."""
        try:
            yield
        except KeyboardInterrupt:
            view = View(self.context.view.history, self.journal.start)
            for event in self.journal.events:
                view.apply(event)
            self.context.view = view
            raise

    @contextmanager
    def surviving(self, name: str) -> Iterator[None]:
        """Record a fault, and let the run go on."""
        try:
            yield
        except Exception as error:
            # The user's own line tells more than ours. Most errors' texts can quote a value, and so a key.
            frames = traceback.extract_tb(error.__traceback__)
            frame = next(
                (frame for frame in reversed(frames) if not frame.filename.startswith(_NOT_THE_USERS)), frames[-1]
            )
            text = f" ({error})" if type(error) in (TypeError, AttributeError, NameError) else ""
            self.report(f"{name} failed: {type(error).__name__}{text} at {Path(frame.filename).name}:{frame.lineno}")
