"""The text that the plugin adds to messages, and the guard against output that imitates it."""

import re

_IMITATION = re.compile(
    r"<(?=/?(?:memory_summary|remaining_work|from_the_user|earlier_plan|workspace_changes|kept_output)\b)"
    r"|\[(?=steps? \d{1,9}(?:-\d{1,9})?(?: compressed)? ?\|)",
    re.IGNORECASE,
)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def step_tag(step: int, left: int, reminder: str = "") -> str:
    return f"[step {step} | {left} tokens left] {encodable(reminder)}".rstrip()


def summary(first: int, last: int, content: str, from_user: str = "") -> str:
    quoted = from_user and f"\n<from_the_user>{neutralised(from_user)}</from_the_user>"
    return f'<memory_summary steps="{first}-{last}">{neutralised(content)}{quoted}</memory_summary>'


def note(after_step: int, remaining_work: str) -> str:
    return f'<remaining_work after_step="{after_step}">{neutralised(remaining_work)}</remaining_work>'


def earlier_plan(note: str) -> str:
    """A note that later steps have overtaken, under a name that no longer reads as an instruction."""
    renamed = re.sub(r"(</?)remaining_work\b", r"\1earlier_plan", note)
    return renamed if renamed == note else f"{renamed} (What follows is newer, and may have done or changed this.)"


def changes(text: str) -> str:
    return f"<workspace_changes>\n{neutralised(text)}\n</workspace_changes>"


def kept(text: str) -> str:
    return f"<kept_output>\n{neutralised(text)}\n</kept_output>"


def without_reminder(tag: str) -> str:
    return "".join(tag.partition("]")[:2])


def status(first: int, last: int, left: int) -> str:
    return f"[steps {first}-{last} compressed | {left} tokens left]"


def neutralised(text: str) -> str:
    return _IMITATION.sub(lambda match: "&lt;" if match[0] == "<" else "&#91;", encodable(text))


def encodable(text: str) -> str:
    """HTTP clients cannot encode a lone surrogate."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)
