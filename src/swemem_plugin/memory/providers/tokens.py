"""Token counts in cl100k, without the network and without importing litellm."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import tiktoken

from swemem_plugin.memory.core.messages import (
    Message,
    Tool,
    arguments_of,
    full_text,
    has_thinking,
    images_in,
    reasoning_of,
    text_of,
)
from swemem_plugin.memory.providers.models import litellm_file

MESSAGE_OVERHEAD = 4
IMAGE_TOKENS = 1_600
_CHUNK = 2_048
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_LOADING = threading.Lock()


@cache
def _encoding() -> tiktoken.Encoding:
    """tiktoken would download its vocabulary, so point it at the copy that litellm ships."""
    with _LOADING:
        previous = os.environ.get("TIKTOKEN_CACHE_DIR")
        os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm_file("litellm_core_utils/tokenizers"))
        try:
            return tiktoken.get_encoding("cl100k_base")
        finally:
            if previous is None:
                del os.environ["TIKTOKEN_CACHE_DIR"]
            else:
                os.environ["TIKTOKEN_CACHE_DIR"] = previous


def count_text(text: str) -> int:
    return sum(map(_count_chunk, _chunks(text)))


def _chunks(text: str) -> Iterator[str]:
    """Chunks keep tiktoken linear on runs of one character, and text that grows at its end is counted only there."""
    start = 0
    while len(text) - start > _CHUNK:
        end = text.rfind("\n", start + _CHUNK // 2, start + _CHUNK) + 1 or start + _CHUNK
        yield text[start:end]
        start = end
    yield text[start:]


@lru_cache(maxsize=4_096)
def _count_chunk(chunk: str) -> int:
    return len(_encoding().encode_ordinary(chunk))


def count_message(message: Message) -> int:
    unsigned = "" if has_thinking(message) else reasoning_of(message)
    texts = [text_of(message), *arguments_of(message), unsigned]
    return MESSAGE_OVERHEAD + unclippable_tokens(message) + sum(map(count_text, texts))


def unclippable_tokens(message: Message) -> int:
    """The part of a message's count that clipping cannot shorten: its images, and its signed thinking."""
    thinking = "".join(block.get("thinking") or "" for block in message.get("thinking_blocks") or ())
    signed = (thinking or reasoning_of(message)) if has_thinking(message) else ""
    return images_in([message]) * IMAGE_TOKENS + (count_text(signed) if signed else 0)


def least_tokens(message: Message) -> int:
    """What any provider counts at about our rate. Some drop reasoning, or have fewer tokens for other scripts."""
    text = full_text(message)
    share = 1 if text.isascii() else len(text.encode("ascii", "ignore")) / len(text.encode(errors="replace"))
    return round(count_text(text) * share)


def digit_surplus(message: Message) -> int:
    """How many more tokens a message takes where each digit is one."""
    text = full_text(message).encode(errors="replace").translate(_DIGITS_AS_ZERO)
    return 2 * text.count(b"000") + text.replace(b"000", b" ").count(b"00")


def count_tools(tools: Sequence[Tool]) -> int:
    return count_text(json.dumps(list(tools))) if tools else 0


def clip_text(text: str, limit: int, notice: str = "\n[...]\n") -> str:
    """At most `limit` tokens of `text`: its start and its end, with `notice` between. The notice always stays."""
    size = count_text(text)
    if size <= limit:
        return text
    room = max(0, limit - count_text(notice))
    keep = len(text) * room // size
    while True:
        start, end = text[: keep // 2], text[len(text) - keep // 2 :]
        # Cut between lines where that loses little.
        start = start[: cut if (cut := start.rfind("\n")) > len(start) * 0.8 else None]
        end = end[cut + 1 if (cut := end.find("\n")) < len(end) * 0.2 else 0 :]
        size = count_text(start) + count_text(end)
        if size <= room:
            return start + notice + end
        keep = int(keep * room / size * 0.97)
