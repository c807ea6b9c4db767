"""Which provider errors a changed prompt can mend."""

import re
from typing import Literal

Refusal = Literal["overflow", "thinking"]

# litellm has a class for most overflows, but passes these wordings on as plain bad requests.
_OVERFLOW = re.compile(
    r"too large for model with|context length is only|maximum model length|maximum context length"
    r"|exceeds the context window|exceed context window of|exceeds the available context size"
    r"|longer than the model's context length|prompt is too long|exceed context limit|context_length_exceeded",
    re.IGNORECASE,
)
_THINKING = re.compile(
    r"signature.{0,40}thinking|thinking.{0,120}(?:bound to|binding|prefix.mismatch|cannot be modified)", re.IGNORECASE
)


def classify(error: BaseException) -> Refusal | None:
    if type(error).__name__ == "ContextWindowExceededError" or _OVERFLOW.search(str(error)):
        return "overflow"
    return "thinking" if _THINKING.search(str(error)) else None
