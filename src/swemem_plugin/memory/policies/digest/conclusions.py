"""The finding in an agent's thought, as opposed to its plans and its cheer."""

import re
from dataclasses import dataclass
from itertools import takewhile

from swemem_plugin.memory.policies.digest.outputs import shortened

_LONGEST = 320
_READ = 6_000
_LEAST_WEIGHT = 0.25
"""A sentence has to claim something, or to name something."""
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|</?think>|\bTHOUGHT:|\bDISCUSSION\b|\*\*", re.S)
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+(?=[A-Z`])|(?<=[。！？])|\s*\n\s*")  # noqa: RUF001
_PLAN = re.compile(
    r"(?:(?:now|first|next|so|then|but|actually|ok(?:ay)?|finally|wait|\d\.|[-#]+),? ){0,5}"
    r"(?:let(?:'s| me| us)|now that|next steps|apologies|(?:great|perfect|good|excellent)[,!]"
    r"|(?:i|we)(?:'ll|'m going| will| (?:need to|should|can) (?:check|see|look|run|use)| apologize))|.*\?$",
    re.I,
)
_CAUSE = re.compile(
    r"\b(?:(?:issue|problem|bug|reason|cause|error|fix|solution) (?:is|was|lies|occurs|happens|comes)|root cause"
    r"|because|caused by|the culprit|due to)\b",
    re.I,
)
_FINDING = re.compile(
    r"\b(?:found|confirm\w*|means|instead of|should|must|never|only|does(?: not|n't)|is(?: not|n't)|fails?|failed"
    r"|pass(?:es|ed)?|works?|returns|missing|unrelated)\b",
    re.I,
)
_SPECIFIC = re.compile(r"`|[a-z]_[a-z]|[a-z][A-Z]|\w\.\w|\bline \d")


@dataclass(frozen=True)
class Conclusion:
    text: str
    weight: float


def conclusion_in(thought: str) -> Conclusion | None:
    """The weightiest sentence, and those that follow it. Of a long thought only the end is read, where it settles."""
    sentences = [text.strip() for text in _SENTENCE_END.split(_CODE_BLOCK.sub("", thought)[-_READ:]) if text.strip()]
    weights = [_weight(sentence) for sentence in sentences]
    if max(weights, default=0) < _LEAST_WEIGHT:
        return None
    best = max(range(len(weights)), key=lambda place: (weights[place], place))
    kept = [sentences[best]]
    for sentence in takewhile(lambda sentence: not _PLAN.match(sentence), sentences[best + 1 :]):
        if sum(map(len, kept)) + len(sentence) > _LONGEST and not kept[-1].endswith(":"):
            break
        kept.append(sentence)
    if len(kept) > 1 and kept[-1].endswith(":"):  # What it announced was a block of code.
        kept.pop()
    return Conclusion(shortened(" ".join(kept), _LONGEST), weights[best])


def _weight(sentence: str) -> float:
    if len(sentence) < 25 or _PLAN.match(sentence):
        return 0
    claim = 2 if _CAUSE.search(sentence) else 1 if _FINDING.search(sentence) else 0.3
    return claim * (1 if _SPECIFIC.search(sentence) else 0.4) * (0.6 if sentence.endswith(":") else 1)
