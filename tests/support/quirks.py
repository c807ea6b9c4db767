"""A loopback provider with the habits of real servers, as public bug reports tell them. Any can be combined."""

import re
from dataclasses import dataclass

from swemem_plugin.cli.demo.provider import Rejected
from swemem_plugin.memory.core.messages import calls_of, full_text, images_in
from swemem_plugin.memory.core.prefix import shared_length
from swemem_plugin.memory.providers.tokens import count_message
from tests.support.provider import StrictProvider


@dataclass(frozen=True)
class Quirks:
    usage: str = "whole"
    """Or "none"; "uncached", which leaves out what the last request held; or "apart", which gives that beside it."""
    refusal: tuple[int, str] | None = None
    """The status and words for a prompt past the window."""
    cuts: str | None = None
    """Past the window it refuses nothing, and drops the prompt's "start" or "half"."""
    most_images: int | None = None
    numbers_ids: bool = False
    splits_digits: bool = False
    preamble: int = 0
    """The tokens that it adds to every prompt."""
    hidden_reasoning: int = 0
    """The tokens of each Responses reasoning item."""
    drops_reasoning: bool = False
    """Its template leaves `reasoning_content` out of the prompt."""


class QuirkyProvider(StrictProvider):
    def __init__(self, model, window=None, *, ratio=1.0, tell_window=False, **quirks):
        super().__init__(model, window, ratio=ratio, tell_window=tell_window)
        self.quirks, self._cached = Quirks(**quirks), []

    def count(self, messages, tools):
        if self.quirks.drops_reasoning:
            messages = [{key: m[key] for key in m.keys() - {"reasoning_content"}} for m in messages]
        groups = re.findall(r"\d{1,3}", " ".join(map(full_text, messages))) if self.quirks.splits_digits else []
        hidden = self.quirks.hidden_reasoning * sum("response_items" in message for message in messages)
        return super().count(messages, tools) + sum(map(len, groups)) - len(groups) + hidden + self.quirks.preamble

    def is_over(self, request):
        return bool(self.window) and request.tokens > self.window

    def check(self, request):
        quirks, ids = self.quirks, [call.id for message in request.messages for call in calls_of(message)]
        if len(set(ids)) < len(ids):
            raise Rejected("Duplicate tool call id.")
        if quirks.most_images is not None and images_in(request.messages) > quirks.most_images:
            raise Rejected(f"At most {quirks.most_images} image(s) may be provided in one request.")
        if self.is_over(request) and quirks.refusal:
            raise Rejected(quirks.refusal[1], quirks.refusal[0])
        if not (self.is_over(request) and quirks.cuts):
            super().check(request)

    def complete(self, *request):
        received, reply = super().complete(*request)
        if self.quirks.numbers_ids:
            earlier = sum(len(calls_of(message)) for message in received.messages)
            for number, call in enumerate(reply.get("tool_calls", ()), earlier):
                call["id"] = f"functions.{call['function']['name']}:{number}"
        return received, reply

    def respond(self, path, body, headers):
        answer = super().respond(path, body, headers)
        if "usage" not in answer:
            return answer
        request, quirks, usage = self.received[-1], self.quirks, answer["usage"]
        shared = shared_length(self._cached, request.messages)
        cached, self._cached = shared and self.count(request.messages[:shared], request.tools), request.messages
        tokens = request.tokens
        if self.is_over(request):
            tokens, cached = self._kept(request), 0
        prompt, written = ("input", "output") if "input_tokens" in usage else ("prompt", "completion")
        usage[f"{prompt}_tokens"] = tokens - cached * (quirks.usage != "whole")
        usage[f"{written}_tokens"] += quirks.hidden_reasoning
        if quirks.usage == "apart":
            usage[f"{prompt}_tokens_details"] = {"cached_tokens": cached}
        if quirks.usage == "none":
            del answer["usage"]
        return answer

    def _kept(self, request):
        if self.quirks.cuts == "half":
            return self.window // 2
        tokens, sizes = request.tokens, (count_message(message) * self.ratio for message in request.messages[1:])
        while tokens > self.window:
            tokens -= next(sizes, tokens)
        return round(tokens)
