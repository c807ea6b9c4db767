"""Token rows under a model's chat template. A row grows while its tokens are a prefix of the next prompt's.

That one rule covers compressions, and templates that rewrite earlier turns. Turn markers are never searched for,
since outputs can contain them.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.memory.core.messages import Message, reasoning_of
from swemem_plugin.runs.dataset.chat_template import ChatTemplate, UnfitRun, only_text, template_of
from swemem_plugin.runs.dataset.decisions import Sampled
from swemem_plugin.runs.dataset.segments import Segment
from swemem_plugin.runs.extras import require

IGNORED = -100
_USUAL_ROWS = 2
_MANY_ROWS = (
    "Some runs make more than two rows for each segment, which multiplies the tokens to train. The chat template "
    "rewrites earlier turns, as when it drops their reasoning. If you serve another, name it with --chat-template."
)
_OPTIONAL_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\/)+")

type Warn = Callable[[str], object]
type _Render = Callable[[list[Message]], str]
type _Text = tuple[str, list[tuple[int, int]]]
"""A row's text, and where each trained reply starts and ends in it."""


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
    except (OSError, ValueError) as error:
        raise SwememError(f"The tokenizer of {model} cannot be loaded: {error}") from None
    if chat_template:
        tokenizer.chat_template, tokenizer.chat_template_file = _read_template(chat_template), chat_template
    return tokenizer


def _read_template(path: Path) -> str:
    try:
        source = path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise SwememError(f"The chat template {path} cannot be read: {error}") from None
    if not source.strip():
        raise SwememError(f"The chat template {path} is empty.")
    return source


def token_rows(segments: Sequence[Segment], tokenizer: Any, warn: Warn = lambda text: None) -> list[TokenRow]:
    """Rows that train each target of one run's segments once. Nothing is truncated."""
    if not segments:
        return []
    samples = [sample for segment in segments for sample in segment.targets.values() if sample]
    if len(samples) == sum(len(segment.targets) for segment in segments) and _fits(segments[0], samples[0], tokenizer):
        rows = _sampled_rows(samples, tokenizer)
    else:
        rows = [row for segment in segments for row in _rendered_rows(segment, tokenizer, warn)]
    if len(rows) > _USUAL_ROWS * len(segments):
        warn(_MANY_ROWS)
    return rows


def size_line(name: str, segments: Sequence[Segment], rows: Sequence[TokenRow]) -> str:
    tokens = sum(len(row.input_ids) for row in rows)
    return f"{name}: segments {len(segments):,}, rows {len(rows):,}, tokens {tokens:,}"


def _fits(segment: Segment, sample: Sampled, tokenizer: Any) -> bool:
    """Saved ids serve only the model that made them. For another, the messages are rendered again."""
    prompt = segment.messages[: min(segment.targets)]
    text = tokenizer.decode(sample.prompt_ids) if max(sample.prompt_ids) < len(tokenizer) else ""
    if not segment.on_policy:
        template = template_of(tokenizer)
        return bool(text == template.render(segment.tools, [*map(template.plain, prompt)]))
    if only_text(prompt[0]).strip()[-40:] not in text:
        raise SwememError("The rollouts' token ids are not this tokenizer's: GRPO trains the model that made them.")
    return True


def _sampled_rows(samples: Sequence[Sampled], tokenizer: Any) -> list[TokenRow]:
    rows: list[TokenRow] = []
    complete = all(len(sample.logprobs or ()) == len(sample.completion_ids) for sample in samples)
    for previous, sample in zip([None, *samples], samples, strict=False):
        known = _end_of(previous, sample.prompt_ids, tokenizer) if previous else 0
        if not known:
            rows.append(TokenRow([], [], [] if complete else None))
        row, context = rows[-1], sample.prompt_ids[known:]
        row.input_ids.extend(context + sample.completion_ids)
        row.labels.extend([IGNORED] * len(context) + sample.completion_ids)
        if row.logprobs is not None:
            row.logprobs.extend([0.0] * len(context) + (sample.logprobs or []))
    return rows


def _end_of(call: Sampled, prompt: list[int], tokenizer: Any) -> int:
    """Where an earlier call's reply ends in a later prompt, or 0 if that prompt does not go on from it.

    A server parses each reply and writes it out again, so the prompt may hold it with other spacing, escapes or token
    boundaries. The row then keeps the sampled ids in its place. Any other change, such as lost reasoning, ends it.
    """
    sampled = call.prompt_ids + call.completion_ids
    if prompt[: len(sampled)] == sampled:
        return len(sampled)
    start = len(call.prompt_ids) - 1  # The prompt's last token may merge with the reply's first.
    if prompt[:start] != sampled[:start]:
        return 0
    wanted = _essence(tokenizer.decode(sampled[start:]))
    for end in range(start + 1, len(prompt)):
        if prompt[end - 1] == sampled[-1]:
            found = _essence(tokenizer.decode(prompt[start:end]))
            if len(found) >= len(wanted):
                return end if found == wanted else 0
    return 0


def _essence(text: str) -> str:
    return "".join(_OPTIONAL_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text).split())


def _rendered_rows(segment: Segment, tokenizer: Any, warn: Warn) -> Iterator[TokenRow]:
    template, places = template_of(tokenizer), list(segment.targets)
    if segment.tools or any(message.get("tool_calls") for message in segment.messages):
        template.check_tools(schemas=bool(segment.tools))
    if any(reasoning_of(segment.messages[place]) for place in places) and not template.reasoning_key:
        warn(f"The {template.name} has no place for reasoning, so replies are trained without theirs.")
    messages = [*map(template.plain, segment.messages)]
    render, targets = partial(template.render, segment.tools), iter(places)
    for text, replies in _spliced(messages, places, render) or _turn_by_turn(messages, places, template, render):
        for start, end in replies:
            template.check_reply(messages[next(targets)], text[start:end])
        yield from _tokenized(text, replies, tokenizer)


def _turn_by_turn(
    messages: list[Message], places: list[int], template: ChatTemplate, render: _Render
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
            raise UnfitRun(
                f"the {template.name} does not write a reply as a continuation of its prompt, "
                "as when it opens a thinking block for a reply with no reasoning"
            )
        replies.append((len(prompt), len(text)))
    yield text, replies


def _spliced(messages: list[Message], places: list[int], render: _Render) -> list[_Text]:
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
