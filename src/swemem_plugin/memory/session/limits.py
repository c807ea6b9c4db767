"""What a run learns of its provider's limits, from the requests that it accepts, refuses or cuts short."""

from dataclasses import dataclass

from swemem_plugin.memory.core.budget import reply_room
from swemem_plugin.memory.core.events import Budget
from swemem_plugin.memory.core.messages import images_in
from swemem_plugin.memory.providers.errors import Complaint
from swemem_plugin.memory.providers.replies import Reply
from swemem_plugin.memory.providers.usage import SMALLEST_WINDOW, fills_a_window
from swemem_plugin.memory.session.recorder import Recorder
from swemem_plugin.memory.session.safety_net import ContextExhausted

_ROOM_FOR_A_STEP = 512
_CALLS_BEFORE_A_SECOND_LOOK = 20
_RAISE_IT = "To raise that, set num_ctx or OLLAMA_CONTEXT_LENGTH for Ollama, or the server's own context size"


@dataclass(frozen=True)
class _Known:
    budget: int
    window: int | None
    images: int | None


class Limits:
    def __init__(self, recorder: Recorder, window: int | None) -> None:
        self._recorder, self._context = recorder, recorder.context
        self.window = window
        self.images: int | None = None
        """The most images that a request may hold."""
        self._largest = self._most_images = 0
        """Among the accepted requests."""
        self._before: _Known | None = None
        """While a smaller prompt is tried: what to go back to if it does not help."""
        self._budget_if_it_helps = 0
        """Set once the smaller prompt has fewer tokens, and not just fewer images."""
        self._doubted: _Known | None = None
        self._calls_in_doubt = 0
        self._cut_at: int | None = None

    def is_worth_shrinking(self, complaint: Complaint) -> bool:
        """Whether a smaller prompt may mend this refusal. Where one has not, what was learned from it is undone."""
        context = self._context
        if complaint == "overflow" or self._image_limit_for(complaint) is not None:
            return True
        if (
            not self._budget_if_it_helps
            and context.view.latest_step
            and context.budget + context.excess > self._largest
        ):
            return True
        self.go_back("a smaller prompt was refused too, so its size was not the cause")
        return False

    def shrink(self, complaint: Complaint) -> None:
        """Make the next prompt one that is sure to be accepted, as far as the accepted ones tell."""
        context, size = self._context, self._context.size
        images = self._image_limit_for(complaint)
        self._before = self._before or self._known()
        if complaint == "unexplained" and not self._calls_in_doubt:
            self._doubted = self._before
        if images is not None:
            self.images = images
            self._recorder.report(f"the provider refused a request's images: keeping the newest {images} or fewer")
            return
        self.window, self.images = size - 1, self._before.images
        self._budget_if_it_helps = min(size * 3 // 4, self._before.budget)
        self._largest = min(self._largest, self._budget_if_it_helps)
        safe = max(self._largest, context.budget - context.room + _ROOM_FOR_A_STEP)
        self._set_budget(min(safe, self._budget_if_it_helps), "the provider ran out of room")

    def _image_limit_for(self, complaint: Complaint) -> int | None:
        """The number of images to try next, if they may be the cause."""
        view = self._context.view
        count = images_in(self._context.messages)
        if complaint == "overflow" or (self._before and complaint != "images"):
            return None
        fewest = max(images_in(view.original(0)), complaint != "images")
        limit = max(fewest, self._most_images if 0 < self._most_images < count else count // 2)
        grown = count > self._most_images or self._context.size > self._largest
        return limit if grown and limit < count else None

    def accepted(self, size: int, images: int) -> None:
        self._largest, self._most_images = max(self._largest, size), max(self._most_images, images)
        if self._budget_if_it_helps > self._context.budget:
            self._set_budget(self._budget_if_it_helps, "a smaller prompt was accepted")
        self._before, self._budget_if_it_helps, self._cut_at = None, 0, None
        # An error that names no limit may have been a passing one. A real limit will be met once more, and then kept.
        self._calls_in_doubt += self._doubted is not None
        if self._calls_in_doubt == _CALLS_BEFORE_A_SECOND_LOOK and self._doubted:
            self._before, self._doubted = self._doubted, None
            self.go_back("the error that lowered it named no limit")

    def was_cut_by_the_window(self, reply: Reply) -> bool:
        """Whether the reply was cut short because the window was full, as Claude and vLLM do. If so, it is learned."""
        prompt, written = reply.usage.prompt_tokens, reply.usage.completion_tokens
        if reply.finish_reason != "length" or not prompt or written is None or not self._context.view.latest_step:
            return False
        if written == self._cut_at:
            self.go_back("a smaller prompt's reply was cut at the same length, so the window was not full")
            return False
        total, enough = prompt + written, reply_room(prompt + written)
        # Caps on replies are round numbers. A window mistaken for one is met again in the next turn.
        capped = written and not (written % 128 and written % 100)
        if total < SMALLEST_WINDOW or written >= min(self._context.profile.reply_tokens or enough, enough):
            return False
        if not fills_a_window(reply.usage) and (capped or total < 0.9 * (self.window or 0)):
            return False
        self._before, self._cut_at = self._before or self._known(), written
        self._learn_window(total, "the provider ran out of room")
        return True

    def was_cut_in_silence(self) -> bool:
        """Whether the server has been dropping part of each prompt, as Ollama does. If so, its window is learned."""
        usage, view = self._context.meter.usage, self._context.view
        if usage.cuts < 2:
            return False
        usage.cuts, self._largest = 0, min(self._largest, usage.peak)
        finding = f"the server cuts prompts to about {usage.peak:,} tokens. {_RAISE_IT}"
        if self._context.tokens(view.turns(0)) / min(1, self._context.meter.ratio) > usage.peak:
            raise ContextExhausted(f"The task does not fit: {finding}.")
        self._learn_window(usage.peak, finding)
        return True

    def _learn_window(self, window: int, reason: str) -> None:
        self.window = window
        self._set_budget(min(window - reply_room(window), self._context.budget), reason)

    def _known(self) -> _Known:
        return _Known(self._context.budget, self.window, self.images)

    def go_back(self, reason: str) -> None:
        """Undo what was learned since the last accepted request."""
        if before := self._before:
            self._doubted = None if self._doubted is before else self._doubted
            self.window, self.images, self._before, self._budget_if_it_helps = before.window, before.images, None, 0
            self._set_budget(before.budget, reason)

    def _set_budget(self, tokens: int, reason: str) -> None:
        if tokens != self._context.budget:
            self._recorder.commit(Budget(at=self._context.at, tokens=tokens, reason=reason))
