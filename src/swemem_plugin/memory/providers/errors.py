"""What a provider's error says about the prompt."""

import re
from typing import Literal

type Complaint = Literal["overflow", "thinking", "images", "size", "unexplained"]
"""The last three may or may not be about the prompt's size. Only a smaller prompt can tell."""

_CONTEXT = re.compile(r"context.{0,12}(?:length|window|size|limit)", re.IGNORECASE)
_SIZE = re.compile(r"token|length|exceed|too (?:long|large|big|many)|limit", re.IGNORECASE)
_THINKING = re.compile(
    r"signature.{0,40}thinking|thinking.{0,120}(?:bound to|binding|prefix.mismatch|cannot be modified)", re.IGNORECASE
)
_NOT_ABOUT_SIZE = ("UnsupportedParamsError", "ContentPolicyViolationError")


def classify(error: BaseException, earlier: BaseException | None = None) -> Complaint | None:
    """None for an error that no other prompt would mend. Every server has its own words, so the status decides."""
    status, text = status_of(error, earlier), str(error)
    if status in (401, 403, 429) or type(error).__name__ in _NOT_ABOUT_SIZE:
        return None
    if type(error).__name__ == "ContextWindowExceededError" or _CONTEXT.search(text):
        return "overflow"
    if _THINKING.search(text):
        return "thinking"
    if status not in (400, 413, 422):
        return None
    return "images" if "image" in text.lower() else "size" if status == 413 or _SIZE.search(text) else "unexplained"


def status_of(error: BaseException, earlier: BaseException | None = None) -> int:
    """The HTTP status, or 0. Clients wrap errors, and litellm renumbers some, so the innermost that has one counts.

    `earlier` is an error that the caller was handling when it made the call. Python chains that one too.
    """
    inner = error.__cause__ or error.__context__
    own = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    return (status_of(inner, earlier) if inner and inner not in (error, earlier) else 0) or (
        own if isinstance(own, int) else 0
    )
