"""CoMem's reward: how close the agent's action is to the one it chose with the full history."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from swemem_plugin.memory.actions import Action
from swemem_plugin.memory.actions.programs import SET_UP

SAME_TOOL = 0.4
"""Earned for choosing the same tool; the arguments earn the rest."""
OTHER_TOOL = 0.35
"""The most that another tool can earn."""

_TOKEN = re.compile(r"\w+|[^\w\s]")
_NAME_PART = re.compile(r"[^\W\d_]+|\d+")
_NEARBY_LINES = 20
_MOST_MATCHED = 32
"""Matching is quadratic, and a file pasted into the shell reads as a command a line."""


def similarity(actions: Sequence[Action], reference: Sequence[Action]) -> float:
    """From 0 to 1, and 0 when either side has no action. Missing and extra actions both cost."""
    return _matched(_telling(actions), _telling(reference), _action_similarity)


def _telling(actions: Sequence[Action]) -> Sequence[Action]:
    """Submitting outweighs all else. Changing directory and the like count only when nothing else is done."""
    submits = [action for action in actions if action.kind == "submit"]
    return submits or [action for action in actions if action.kind not in (*SET_UP, "echo")] or actions


def _full_paths(action: Action) -> list[str]:
    return [posixpath.join(action.directory, path) for path in action.paths]


def _action_similarity(one: Action, other: Action) -> float:
    parts: list[tuple[float, Callable[[Any, Any], float], Any, Any]] = [
        (4, _text_similarity, one.old + one.text, other.old + other.text),
        (3, _paths_similarity, _full_paths(one), _full_paths(other)),
        (3, _words_similarity, one.words, other.words),
        (2, _lines_similarity, one.lines, other.lines),
        (1, _overlap, one.options, other.options),
    ]
    scores = [(compare(a, b), weight) for weight, compare, a, b in parts if a or b]
    arguments = fmean(*zip(*scores, strict=True))
    if one.kind == other.kind:
        return SAME_TOOL + (1 - SAME_TOOL) * arguments
    return OTHER_TOOL * arguments


def _paths_similarity(one: Sequence[str], other: Sequence[str]) -> float:
    return _matched([*map(_components, one)], [*map(_components, other)], _path_similarity)


def _components(path: str) -> list[str]:
    """A path from the repository's root, which is taken to be a top-level folder like /testbed."""
    parts = posixpath.normpath(path).split("/")
    return (parts[2:] if path.startswith("/") else parts) or ["."]


def _path_similarity(one: list[str], other: list[str]) -> float:
    if one == other:
        return 1.0
    names = (_NAME_PART.findall(posixpath.splitext(path[-1])[0]) for path in (one, other))
    return 0.5 * _overlap(*names) + 0.4 * _overlap(one[:-1], other[:-1])


def _words_similarity(one: Sequence[str], other: Sequence[str]) -> float:
    tokens = [_TOKEN.findall(" ".join(words)) for words in (one, other)]
    return 1.0 if tokens[0] == tokens[1] else _overlap(*tokens)


def _lines_similarity(one: Sequence[int], other: Sequence[int]) -> float:
    """Intersection over union of two line ranges, widened so that a near miss earns something."""
    if not one or not other:
        return 0.0
    shared = min(one[-1], other[-1]) - max(one[0], other[0]) + _NEARBY_LINES
    spanned = max(one[-1], other[-1]) - min(one[0], other[0]) + _NEARBY_LINES
    return max(shared, 0) / spanned


def _text_similarity(one: str, other: str) -> float:
    """By tokens, by their order and by lines, all in linear time."""
    tokens = [_TOKEN.findall(text) for text in (one, other)]
    lines = [filter(None, map(str.strip, text.splitlines())) for text in (one, other)]
    if tokens[0] == tokens[1]:
        return 1.0
    return fmean([_overlap(*tokens), _overlap(*map(pairwise, tokens)), _overlap(*lines)])


def _overlap(one: Iterable[Hashable], other: Iterable[Hashable]) -> float:
    """Dice's coefficient of two multisets."""
    first, second = Counter(one), Counter(other)
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


def _matched[T](one: Sequence[T], other: Sequence[T], compare: Callable[[T, T], float]) -> float:
    """The mean score of each item, on either side, against its best match on the other."""
    if not one or not other:
        return 0.0
    scores = [[compare(a, b) for b in other[:_MOST_MATCHED]] for a in one[:_MOST_MATCHED]]
    return fmean([*map(max, scores), *map(max, zip(*scores, strict=True))])
