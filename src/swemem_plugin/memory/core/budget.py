"""How many prompt tokens a run may send."""

DEFAULT = 65_536
DEFAULT_FOR_UNKNOWN_WINDOW = 32_768
REMINDER_SHARE = 0.20
"""In tool mode, tags carry a reminder when less than this share of the budget is left."""
COMPRESS_CALL_TOKENS = 4_096
"""Room for a whole `compress` call: the paper's mean summary is 1,497 tokens, and it has two more texts."""


def reply_room(window: int, requested: int | None = None) -> int:
    """Some servers count the requested reply against the window, but half the window always stays for the prompt."""
    return max(min(COMPRESS_CALL_TOKENS, window // 4), min(requested or 0, window // 2))


def initial_budget(configured: int | None, window: int | None, requested_reply: int | None) -> int:
    if window is None:
        return configured or DEFAULT_FOR_UNKNOWN_WINDOW
    return min(configured or DEFAULT, window - reply_room(window, requested_reply))
