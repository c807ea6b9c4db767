"""A model's chat template: what it writes for a prompt and for a reply, and what it would lose of one.

Templates are programs, so each is asked with made-up messages. None is known by its name.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from jinja2 import TemplateError

from swemem_plugin import SwememError
from swemem_plugin.memory.core.markers import encodable
from swemem_plugin.memory.core.messages import (
    REASONING_FIELDS,
    Message,
    Tool,
    images_in,
    parse_arguments,
    reasoning_of,
    text_of,
)

_REASONING_KEYS = (*REASONING_FIELDS, "thinking")
_THINK_TAG = re.compile(r"</?think>")

_PARAMETERS = {"type": "object", "properties": {"text": {"type": "string", "description": "Any."}}}
_TOOLS = [{"type": "function", "function": {"name": "probe", "description": "SCHEMA", "parameters": _PARAMETERS}}]
_CALLS = [
    {"id": f"call0000{number}", "type": "function", "function": {"name": "probe", "arguments": {"text": word}}}
    for number, word in enumerate(["FIRST", "SECOND"])
]
_ASKING: Message = {"role": "user", "content": "Go."}
_SAYING: Message = {"role": "assistant", "content": "WORDS"}
_CALLING: Message = {"role": "assistant", "content": "", "tool_calls": _CALLS[:1]}
_RESULT: Message = {"role": "tool", "content": "RESULT", "tool_call_id": _CALLS[0]["id"]}


class UnfitRun(SwememError):
    """This run cannot be written as tokens, though others may."""


def template_of(tokenizer: Any) -> ChatTemplate:
    if not tokenizer.chat_template:
        raise SwememError(f"{tokenizer.name_or_path} has no chat template. Name one.")
    return _template(tokenizer, str(tokenizer.chat_template))


@lru_cache(maxsize=1)
def _template(tokenizer: Any, _source: str) -> ChatTemplate:
    return ChatTemplate(tokenizer)


class ChatTemplate:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.name = f"chat template {getattr(tokenizer, 'chat_template_file', f'of {tokenizer.name_or_path}')}"

    def plain(self, message: Message) -> Message:
        """A message as a server hands it to the template: content as one string, and arguments as a mapping."""
        plain = {key: value for key, value in message.items() if key not in _REASONING_KEYS}
        plain["content"] = only_text(message)
        if (reasoning := reasoning_of(message)) and self.reasoning_key:
            plain[self.reasoning_key] = reasoning
        if calls := plain.pop("tool_calls", None):
            plain["tool_calls"] = [call | {"function": _decoded(call["function"])} for call in calls]
        return plain

    def render(self, tools: Sequence[Tool], messages: list[Message]) -> str:
        """A prompt, ready for its reply. Or else a reply's prompt and the reply, through its stop token."""
        text = self._written(tools, messages)
        if messages[-1]["role"] != "assistant":
            return text
        surplus, missing = self._ending
        if missing and messages[-1].get("tool_calls"):
            missing = self._stop_after_calls
        return text.rstrip().removesuffix(surplus) + missing

    def check_tools(self, *, schemas: bool) -> None:
        text = self._written(_TOOLS, [_ASKING, _CALLING, _RESULT])
        parts = ({"SCHEMA": "tool schemas"} if schemas else {}) | {"FIRST": "tool calls", "RESULT": "tool results"}
        if dropped := [part for word, part in parts.items() if word not in text]:
            raise SwememError(
                f"The {self.name} drops {' and '.join(dropped)}, which these runs hold. "
                "Name a template that keeps them, or use runs whose actions are text."
            )

    def check_reply(self, reply: Message, written: str) -> None:
        """Refuses a `plain` reply unless all of it is in what the template wrote for it."""
        if not all(part.strip() in written for part in _THINK_TAG.split(encodable(text_of(reply)))):
            raise UnfitRun(f"the {self.name} drops some of a reply's text")
        if self.reasoning_key and encodable(reply.get(self.reasoning_key, "")).strip() not in written:
            raise UnfitRun(f"the {self.name} drops a reply's reasoning")
        if len(reply.get("tool_calls") or ()) > 1 and not self._keeps_parallel_calls:
            raise UnfitRun(f"the {self.name} drops parallel tool calls")

    @cached_property
    def _keeps_parallel_calls(self) -> bool:
        text = self._written(_TOOLS, [_ASKING, _CALLING | {"tool_calls": _CALLS}])
        return "FIRST" in text and "SECOND" in text

    @cached_property
    def reasoning_key(self) -> str | None:
        """The field from which it writes reasoning after the prompt. None for a model that does not think."""
        for key in _REASONING_KEYS:
            for tools, reply in (([], _SAYING), (_TOOLS, _CALLING)):
                with suppress(UnfitRun):
                    text = self._written(tools, [_ASKING, reply | {key: "THOUGHT"}])
                    if "THOUGHT" in text and text.startswith(self._written(tools, [_ASKING])):
                        return key
        return None

    @cached_property
    def _ending(self) -> tuple[str, str]:
        """What it writes beyond a last reply's stop token, and the stop token if it writes none.

        Phi's adds an end of text that no model samples. GLM's writes none: that model stops by opening the next turn.
        """
        last = self._after("WORDS", [], _SAYING).rstrip()
        if not last:
            return "", self._opener("WORDS", [], _SAYING, _ASKING)
        stop, earlier = self._through_a_token(last), self._after("WORDS", [], _SAYING, _ASKING)
        is_surplus = earlier.startswith(stop) and not earlier.startswith(last)
        return last.removeprefix(stop) if is_surplus else "", ""

    @cached_property
    def _stop_after_calls(self) -> str:
        return self._opener("FIRST", _TOOLS, _CALLING, _RESULT)

    def _opener(self, word: str, tools: Sequence[Tool], reply: Message, answer: Message) -> str:
        """The token that opens the turn after `reply`, whose last word is `word`."""
        markup = self._after(word, tools, reply).rstrip()
        return self._through_a_token(self._after(word, tools, reply, answer).removeprefix(markup))

    def _after(self, word: str, tools: Sequence[Tool], *turns: Message) -> str:
        _, found, rest = self._written(tools, [_ASKING, *turns]).rpartition(word)
        if not found:
            raise UnfitRun(f"the {self.name} drops a reply's text")
        return rest

    def _through_a_token(self, text: str) -> str:
        """`text` as far as its first special token. Only such a token can stop a model."""
        tokens = [token for token in self._tokenizer.get_added_vocab() if token.strip() and token in text]
        if not tokens:
            raise SwememError(
                f"The {self.name} ends a reply with {text[:24]!r}, which holds no special token of "
                f"{self._tokenizer.name_or_path}. The model would never learn to stop: name another template."
            )
        first = min(tokens, key=lambda token: (text.index(token), -len(token)))
        return text[: text.index(first) + len(first)]

    def _written(self, tools: Sequence[Tool], messages: list[Message]) -> str:
        is_prompt = messages[-1]["role"] != "assistant"
        try:
            text = self._tokenizer.apply_chat_template(
                messages, tools=tools or None, add_generation_prompt=is_prompt, tokenize=False
            )
        except (TemplateError, TypeError) as error:
            raise UnfitRun(f"the {self.name} fails: {error}") from None
        return encodable(text)


def _decoded(function: dict[str, Any]) -> dict[str, Any]:
    arguments = parse_arguments(function.get("arguments") or {})
    return function | {"arguments": {"unparsed": function["arguments"]} if arguments is None else arguments}


def only_text(message: Message) -> str:
    if images_in([message]):
        raise UnfitRun("it holds an image, which only the openai format in JSONL can carry")
    return text_of(message)
