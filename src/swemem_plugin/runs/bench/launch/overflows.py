"""Tells a stock arm's overflow, which is its own failure and is graded, from a provider's fault, which is not.

Taken for a fault, every run that overflows would be left out, and the stock arm would keep only its easy instances.
"""

from collections.abc import Callable
from typing import Any

from swemem_plugin.memory.providers.errors import classify
from swemem_plugin.memory.providers.models import load_litellm

_OPENING_MESSAGES = 2
"""The system prompt and the task."""


def naming_overflows(send: Callable[..., Any]) -> Callable[..., Any]:
    """`send`, raising litellm's `ContextWindowExceededError` for an overflow in any words.

    A spent quota can come in the same words, so an unclear refusal counts only if the task alone is then accepted,
    and the whole prompt is refused again.
    """

    def named(messages: list[Any], is_second_try: bool = False, **options: Any) -> Any:
        try:
            return send(messages=messages, **options)
        except Exception as error:
            complaint = classify(error)
            is_unclear = complaint in ("size", "images", "unexplained") and len(messages) > _OPENING_MESSAGES
            if complaint == "overflow" or (is_unclear and is_second_try):
                raise load_litellm().ContextWindowExceededError(str(error), "", "") from error
            if not is_unclear:
                raise
        send(messages=messages[:_OPENING_MESSAGES], **options)
        return named(messages, is_second_try=True, **options)

    return named
