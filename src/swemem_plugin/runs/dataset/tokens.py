"""Token rows under a model's chat template. A row grows while its tokens are a prefix of the next prompt's.

That one rule covers compressions, and templates that rewrite earlier turns. Turn markers are never searched for,
since outputs can contain them.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from swemem_plugin import SwememError
from swemem_plugin.memory.core.markers import encodable
from swemem_plugin.memory.core.messages import Message, Tool, parse_arguments, text_of
from swemem_plugin.runs.dataset.decisions import Sampled
from swemem_plugin.runs.dataset.segments import Segment
from swemem_plugin.runs.extras import require

IGNORED = -100
_Text = tuple[str, list[tuple[int, int]]]
"""A row's text, and where each trained reply starts and ends in it."""


class UnfitRun(SwememError):
    """This run cannot be written as tokens, though others may."""


@dataclass(frozen=True)
class TokenRow:
    input_ids: list[int]
    labels: list[int]
    """The id where it is trained, and -100 elsewhere. Not shifted."""
    logprobs: list[float] | None = None
    """The sampler's, beside `input_ids`, with 0 where nothing is trained."""


def load_tokenizer(model: str, chat_template: Path | None = None) -> Any:
    if model.startswith((".", "/")) and not Path(model).is_dir():
        raise SwememError(f"There is no folder {model}.")
    try:
        tokenizer = require("transformers").AutoTokenizer.from_pretrained(model)
        if chat_template:
            tokenizer.chat_template = chat_template.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise SwememError(f"The tokenizer of {model} cannot be loaded: {error}") from None
    return tokenizer


def token_rows(segments: Sequence[Segment], tokenizer: Any) -> list[TokenRow]:
    """Rows that train each target of one run's segments once. Nothing is truncated."""
    if not segments:
        return []
    samples = [sample for segment in segments for sample in segment.targets.values() if sample]
    if len(samples) == sum(len(segment.targets) for segment in segments) and _fits(segments[0], samples[0], tokenizer):
        return _sampled_rows(samples)
    if any(segment.tools for segment in segments):
        _check_keeps_tools(tokenizer)
    return [row for segment in segments for row in _rendered_rows(segment, tokenizer)]


def _fits(segment: Segment, sample: Sampled, tokenizer: Any) -> bool:
    """Saved ids serve only the model that made them. For another, the messages are rendered again."""
    prompt = [_for_template(message) for message in segment.messages[: min(segment.targets)]]
    text = tokenizer.decode(sample.prompt_ids) if max(sample.prompt_ids) < len(tokenizer) else ""
    if not segment.on_policy:
        return bool(text == _render(tokenizer, segment.tools, prompt))
    if prompt[0]["content"].strip()[-40:] not in text:
        raise SwememError("The rollouts' token ids are not this tokenizer's: GRPO trains the model that made them.")
    return True


def _sampled_rows(samples: Sequence[Sampled]) -> list[TokenRow]:
    rows: list[TokenRow] = []
    complete = all(len(sample.logprobs or ()) == len(sample.completion_ids) for sample in samples)
    for sample in samples:
        if not rows or sample.prompt_ids[: len(rows[-1].input_ids)] != rows[-1].input_ids:
            rows.append(TokenRow([], [], [] if complete else None))
        row = rows[-1]
        context = sample.prompt_ids[len(row.input_ids) :]
        row.input_ids.extend(context + sample.completion_ids)
        row.labels.extend([IGNORED] * len(context) + sample.completion_ids)
        if row.logprobs is not None:
            row.logprobs.extend([0.0] * len(context) + (sample.logprobs or []))
    return rows


def _rendered_rows(segment: Segment, tokenizer: Any) -> Iterator[TokenRow]:
    messages, places = [_for_template(message) for message in segment.messages], list(segment.targets)
    render = partial(_render, tokenizer, segment.tools)
    for text, replies in _spliced(messages, places, render) or _turn_by_turn(messages, places, render):
        yield from _tokenized(text, replies, tokenizer)


def _turn_by_turn(
    messages: list[Message], places: list[int], render: Callable[[list[Message]], str]
) -> Iterator[_Text]:
    text = ""
    replies: list[tuple[int, int]] = []
    for place in places:
        prompt = render(messages[:place])
        if not prompt.startswith(text):
            yield text, replies
            replies = []
        text = render(messages[: place + 1])
        if not text.startswith(prompt):
            raise UnfitRun("the chat template does not write a reply as a continuation of its prompt")
        replies.append((len(prompt), len(text)))
    yield text, replies


def _spliced(messages: list[Message], places: list[int], render: Callable[[list[Message]], str]) -> list[_Text]:
    """The same in linear time, with each step rendered behind the task alone. Empty unless they add up to the whole."""
    task = list(takewhile(lambda message: message["role"] != "assistant", messages))
    text, replies = "", []
    for previous, place in pairwise([0, *places]):
        context = [*task, *messages[previous:place]] if previous else messages[:place]
        known = render([*task, messages[previous]]) if previous else ""
        prompt, answered = render(context), render([*context, messages[place]])
        if not (prompt.startswith(known) and answered.startswith(prompt)):
            return []
        text += answered[len(known) :]
        replies.append((len(text) - len(answered) + len(prompt), len(text)))
    return [(text, replies)] if text == render(messages) else []


def _tokenized(text: str, replies: list[tuple[int, int]], tokenizer: Any) -> Iterator[TokenRow]:
    """The text is tokenized once, and each reply is found by its characters' offsets."""
    encoding = tokenizer(text, add_special_tokens=False, verbose=False)
    ids, trained = encoding["input_ids"], 0
    labels = [IGNORED] * len(ids)
    for start, end in replies:
        first = bisect_left(range(len(ids)), start + 1, key=lambda token: encoding.token_to_chars(token).end)
        last = bisect_left(range(len(ids)), end, key=lambda token: encoding.token_to_chars(token).start)
        if first < last and encoding.token_to_chars(first).start >= start:
            labels[first:last], trained = ids[first:last], last
        else:  # One token holds the prompt's end and the reply's start, which no model could have sampled.
            prompt, reply = tokenizer([text[:start], text[start:end]], add_special_tokens=False)["input_ids"]
            yield TokenRow(prompt + reply, [IGNORED] * len(prompt) + reply)
    if trained:
        yield TokenRow(ids[:trained], labels[:trained])


def _render(tokenizer: Any, tools: list[Tool], messages: list[Message]) -> str:
    """A prompt, ready for its reply. Or else up to a reply's end-of-turn token, at which the model stops."""
    is_prompt = messages[-1]["role"] != "assistant"
    if not tokenizer.chat_template:
        raise SwememError(f"{tokenizer.name_or_path} has no chat template. Name one.")
    try:
        text = tokenizer.apply_chat_template(
            messages, tools=tools or None, add_generation_prompt=is_prompt, tokenize=False
        )
    except (TemplateError, TypeError) as error:
        raise UnfitRun(f"the chat template fails: {error}") from None
    return encodable(text if is_prompt else text.rstrip())


def _for_template(message: Message) -> Message:
    """As a server hands it to the template: content as one string, and arguments as a mapping."""
    plain = message | {"content": only_text(message)}
    if message.get("tool_calls"):
        plain["tool_calls"] = [call | {"function": _decoded(call["function"])} for call in message["tool_calls"]]
    return plain


def _decoded(function: dict[str, Any]) -> dict[str, Any]:
    arguments = parse_arguments(function.get("arguments") or {})
    return function | {"arguments": {"unparsed": function["arguments"]} if arguments is None else arguments}


def only_text(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list) and any("image" in str(block.get("type")) for block in content):
        raise UnfitRun("it holds an image, which only the openai format in JSONL can carry")
    return text_of(message)


def _check_keeps_tools(tokenizer: Any) -> None:
    parameters = {"type": "object", "properties": {"text": {"type": "string", "description": "Any."}}}
    tool = {"type": "function", "function": {"name": "probe", "description": "SCHEMA", "parameters": parameters}}
    call = {"id": "call00000", "type": "function", "function": {"name": "probe", "arguments": {"text": "ARGUMENT"}}}
    messages: list[Message] = [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "RESULT", "tool_call_id": "call00000"},
    ]
    text = _render(tokenizer, [tool], messages)
    parts = {"SCHEMA": "tool schemas", "ARGUMENT": "tool calls", "RESULT": "tool results"}
    if dropped := [part for word, part in parts.items() if word not in text]:
        raise SwememError(
            f"The chat template of {tokenizer.name_or_path} drops {' and '.join(dropped)}, which these runs hold. "
            "Name a template that keeps them, or use runs whose actions are text."
        )
