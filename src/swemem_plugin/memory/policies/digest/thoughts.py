"""What an agent concluded, in its own whole sentences, as opposed to its plans and its cheer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby

_READ = 8_000
"""Of a longer thought only the end is read, where it settles."""
_LONGEST_NOTE = 400
_LONGEST_SENTENCE = 480
_SELF_CONTAINED = 110
"""A shorter note seldom makes sense without the thought around it."""
_NOTES_PER_THOUGHT = 3
_LEAST_WEIGHT = 0.35


def _in_lower_case(pattern: str) -> re.Pattern[str]:
    """For text in lower case. That is several times as fast as ignoring case."""
    return re.compile(pattern.lower())


_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.S)
_MARKUP = re.compile(r"</?think>|\bTHOUGHT:|\bDISCUSSION\b|\*\*|^ *#+ .*", re.M)
_LIST_ITEM = re.compile(r"\n+ *(?=(?:\d{1,2}[.)]|[-*•]) )")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\s\d\.)(?<!\.\.\.) +(?=[A-Z`])|(?<=[。！？])")  # noqa: RUF001
_OPENER = r"(?:(?:now|first|next|so|then|but|actually|ok(?:ay)?|finally|also|wait|after that|\d\.|-),? ){0,5}"
_PLAN = _in_lower_case(
    r".{0,80}\blet(?:'s| me| us)\b|.{0,60}\b(?:I|we) (?:should|need to) "
    r"(?:also |first )?(?:run|check|locate|look|test)\b|"
    + _OPENER
    + r"(?:now that|next steps|(?:i|we)(?:'ll|'m (?:now |also )?\w+ing| am \w+ing| will"
    r"| (?:also |still )?(?:need to|should|can|want to) (?:check|see|look|run|use|find|inspect|examine|verify"
    r"|understand|locate|read|view|open|search))|this (?:will|should) (?:help|give|show|let|allow))"
)
_CHEER = _in_lower_case(
    r"(?:i apologi|apologies|thank|you're (?:absolutely )?right|.{0,22}$|.*\?$"
    r"|.{0,40}\b(?:(?:we've|we have|i've|i have) (?:successfully )?(?:found|located|opened)|looks? (?:good|correct))"
    # The workspace tells what was done, and may contradict such a report.
    r"|.{0,16}\b(?:i|we)(?:'ve| have)? (?:already |successfully |now )?"
    r"(?:added|fixed|created|updated|modified|moved|made|implemented|applied|removed|deleted)\b)"
)
_DANGLING = re.compile(_OPENER + r"(?:it|this|that|they|these) (?!seems|appears|looks)|(?:yes|no|because)\b", re.I)
_CONTINUING = re.compile(r"(?:But|However|And|So|Then|Also|Or)\b")
_CAUSE = _in_lower_case(
    r"\b(?:(?:issue|problem|bug|reason|cause|error|failure|fix|solution) (?:here )?(?:is|was|lies|occurs|happens|comes)"
    r"|root cause|because|caus(?:ed|es|ing)|culprit|due to|(?:that's|that is|this is|explains) why)\b"
)
_DECISION = _in_lower_case(
    r"\b(?:(?:fix|solution|approach) (?:should|would|must|will) be"
    r"|(?:simplest|cleanest|safest|best|right|correct|real) (?:fix|solution|approach))\b"
)
_TRADE_OFF = _in_lower_case(
    r"\b(?:(?:I|we)(?: will not| won't|(?:'ll| will) (?:leave|keep|skip|stick)| decided?)|(?:will|would) break"
    r"|breaking change|out of scope|pre-?existing|(?:unrelated|not related) to"
    r"|(?:also|already) fail\w* (?:without|before|on))\b"
)
"""What the agent has chosen to live with, which nothing in the workspace shows."""
_ASIDE = _in_lower_case(
    r"(?:two|multiple|one|single) (?:actions?|commands|(?:bash |code )*blocks?)|triple backticks"
    r"|(?:previous|last) (?:response|turn)|I apologi|frustrating|getting complex|overcomplicat|let me (?:re)?think"
    r"|just realized something|(?:I'm|I am) (?:getting )?(?:confused|stuck)"
)
"""About the form of a reply, or about the agent's mood."""
_RETRACTION = re.compile(r"(?:(?:But|Actually|Oh|Hmm),? )?(?:[Ww]ait\b|[Nn]o[,.]|that's not|that doesn't)|Hmm\b")
_SETBACK = _in_lower_case(
    r"\b(?:(?:did|does|wo|do)(?: not|n't) (?:work|fix|help|solve|resolve|apply|match|change)"
    r"|still (?:fail|get|see|rais)\w*"
    r"|revert\w*|undo|broke|breaks|mistake\w*|accidentally|messed|corrupt\w*|regression|was (?:wrong|incorrect)"
    r"|(?:different|another|better|simpler|wrong) approach"
    r"|(?:previous|last|earlier) (?:\w+ )?(?:attempt|edit|patch|fix|change)"
    r"|not (?:available|installed|the (?:cause|issue|problem))|pre-?existing|unrelated|no effect"
    r"|(?:failed|fails|failing) (?:because|due|to|with)|(?:is|was)(?: not|n't) (?:working|enough|right|correct|applied)"
    r"|too (?:strict|broad|complex|aggressive|narrow)|malformed|introduced an?|wrong (?:place|file|location)"
    r"|(?:was|were)(?: not|n't) (?:modified|changed|updated|replaced)|(?:syntax|indentation) error"
    r"|(?:does|did)(?: not|n't) (?:seem|look) right|circular import|overwrote|duplicated|(?:is|are) (?:missing|wrong)"
    r"|there's (?:still )?an? (?:issue|problem) with (?:my|the (?:patch|fix|edit))"
    r"|(?:is|was|are) broken|still an? (?:issue|problem)|hunks? failed)\b"
)
_FINDING = _in_lower_case(
    r"\b(?:found|confirm\w*|means|shows?|indicates|instead of|rather than|should|must|needs? to|never|only|always|but"
    r"|however|so|already|(?:does|is|are|was|did|do|ca)(?: not|n't)|cannot|fail\w*|pass(?:es|ed|ing)?|works?|returns"
    r"|raises|calls|uses|missing|defined)\b"
)
_HEDGE = _in_lower_case(
    _OPENER
    + r"if\b|(?:wait|hmm|what if|unless|one (?:approach|option))\b|.*\b(?:might|maybe|perhaps|possibly|could be)\b"
)
_PASSING = _in_lower_case(r"\blines? \d|\bindent|`sed\b|\b(?:I|we) (?:also |still |just )?(?:need|should|want|can)\b")
"""Line numbers and intentions: true for a step or two."""
_FROM_THE_TASK = re.compile(r"\bPR\b|issue (?:description|is about|says|mentions)")
_SPECIFIC = re.compile(r"`|[a-zA-Z]_[a-zA-Z]|[a-z][A-Z]|\w\.[a-z]|\bline \d|\w\(")
_LOOKING = re.compile(
    r"\b(?:check|see|look|find|inspect|examine|verify|open|view|read|search|run|display|show)(?:ing)?\b"
)
_CHANGING = re.compile(
    r"\b(?:chang|replac|add|remov|insert|mov|wrap|delet|skip|renam|mak|return|pass|handl|import|rewrit|modify|updat"
    r"|fix|implement|call|set|convert|print|restor|reconstruct)(?:e|ing)?\b"
)
_MEANT = _in_lower_case(
    r"\b(?:fix|solution|approach) (?:is|should|would)|\b(?:I|we) (?:need to|should|can|will)|\bshould (?:return|be|use)"
    r"|^This (?:script|change|patch) will"
)
_PATH = re.compile(r"(?<![\w./-])(?:[\w/-]*+\.){1,8}(?:py|[jt]sx?|go|rs|java)\b")
_WORD = re.compile(r"\w{4,}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{2,}")
_DEFINED = re.compile(r"(?:def|function|func|fn) (\w+)")
_OWN_NAME = re.compile(r"\n *(?:class |(?=[A-Z_]+ ?=))(\w+)")
"""A script's own classes and settings only share their names with the project's."""
_AS_CODE = re.compile(r"`[^`\n]{1,200}`|\b\w{1,80}+(?=\(| (?:method|function|class)\b)|\b(?=\w+(?:_|[A-Z]))\w+")


@dataclass(frozen=True)
class Finding:
    """Sentences that follow one another in a thought."""

    place: int
    text: str
    weight: float
    is_setback: bool
    words: frozenset[str]


@dataclass(frozen=True)
class Thought:
    findings: tuple[Finding, ...]
    """The weightiest first."""
    aim: str
    """The sentence that says what the agent is about to do, if one does."""
    intent: str
    """The sentence that says what change it means to make, where many only say that a file will be edited."""


@lru_cache(maxsize=1_024)
def read_thought(text: str) -> Thought:
    paragraphs = list(_paragraphs(text))
    findings = list(_findings(paragraphs))
    findings.sort(key=lambda finding: (-finding.weight, -finding.place))
    plans = [sentence for sentences in paragraphs[-4:] for sentence in sentences if _PLAN.match(sentence.lower())]
    aim = max(
        plans, key=lambda plan: (len(plan) < _LONGEST_NOTE, not _LOOKING.search(plan[:40]), len(plan)), default=""
    )
    weighty = tuple(finding for finding in findings[:_NOTES_PER_THOUGHT] if finding.weight >= _LEAST_WEIGHT)
    intents = [(_telling(sentence), at, sentence) for at, sentence in enumerate(chain(*paragraphs[-6:]))]
    telling, _, intent = max(intents, default=(0, 0, ""))
    return Thought(weighty, _closed(aim) if 40 < len(aim) < _LONGEST_NOTE else "", _closed(intent) if telling else "")


def _telling(sentence: str) -> int:
    """How well a sentence says what change is meant: 0 if it does not."""
    lower = sentence.lower()
    is_meant = _PLAN.match(lower) or _MEANT.search(lower)
    if not (is_meant and 45 < len(sentence) < _LONGEST_NOTE) or _HEDGE.match(lower) or sentence.endswith("?"):
        return 0
    if _LOOKING.search(sentence[:50]) or not (_CHANGING.search(sentence) or _DECISION.search(lower)):
        return 0
    return min(3, len(names_in(sentence))) + (len(sentence) > 90)


def _findings(paragraphs: list[list[str]]) -> Iterator[Finding]:
    """A long thought opens with what was just seen and closes with what is settled. Between them it feels its way."""
    paragraphs, place = [sentences for sentences in paragraphs if sentences], 0
    for at, sentences in enumerate(paragraphs):
        following = [*sentences, *chain(*paragraphs[at + 1 : at + 2])]
        for passage in _passages(sentences):
            after = following[following.index(passage[-1][0]) + 1 :]
            is_retracted = bool(after and _RETRACTION.match(after[0]))
            is_midway = 0 < at < len(paragraphs) - 3
            # "This means" needs the sentence that it speaks of.
            start = sentences.index(passage[0][0])
            if start and _DANGLING.match(passage[0][0]) and len(sentences[start - 1]) < _LONGEST_NOTE // 2:
                passage[:0] = [] if _ASIDE.search(sentences[start - 1].lower()) else [(sentences[start - 1], 0)]
            yield _finding(place := place + 1, passage, (0.5 if is_retracted else 1) * (0.75 if is_midway else 1))


def _paragraphs(thought: str) -> Iterator[list[str]]:
    """Each paragraph's sentences. A list joins the line that announces it."""
    prose = _MARKUP.sub("", _CODE_BLOCK.sub("\n\n", thought[-4 * _READ :])).replace("\u2019", "'")
    prose = _LIST_ITEM.sub(" ", prose[-_READ:].partition("\n")[2] if len(prose) > _READ else prose)
    for paragraph in re.split(r"\n[ \t]*\n", prose):
        yield [
            sentence for line in paragraph.splitlines() for sentence in _SENTENCE_END.split(line.strip()) if sentence
        ]


def _passages(sentences: list[str]) -> Iterator[list[tuple[str, float]]]:
    """Runs of sentences that claim something, cut to a note's length."""
    for claims, run in groupby(((sentence, _weight(sentence)) for sentence in sentences), lambda pair: pair[1] > 0):
        passage: list[tuple[str, float]] = []
        for sentence, weight in run if claims else ():
            if passage and sum(len(text) for text, _ in passage) + len(sentence) > _LONGEST_NOTE:
                yield passage
                passage = []
            passage.append((sentence, weight))
        if passage:
            yield passage


def _finding(place: int, passage: list[tuple[str, float]], trust: float) -> Finding:
    text, weights = " ".join(_closed(sentence) for sentence, _ in passage), [weight for _, weight in passage]
    weight = (0.7 * max(weights) + 0.3 * sum(weights)) * (0.4 if _DANGLING.match(text) else 1)
    weight *= (
        trust
        * min(1, len(text) / _SELF_CONTAINED + 0.3 * (max(weights) >= 2))
        * (0.8 if _CONTINUING.match(text) else 1)
    )
    return Finding(place, text, weight, bool(_SETBACK.search(text.lower())), words_in(text))


def _weight(sentence: str) -> float:
    if len(sentence) > _LONGEST_SENTENCE or (sentence.isascii() and sentence.count(" ") < 3):
        return 0
    if _ASIDE.search(lower := sentence.lower()):
        return 0
    is_setback, is_cause = _SETBACK.search(lower), _CAUSE.search(lower) or _DECISION.search(lower)
    if _TRADE_OFF.search(lower) and not (_LOOKING.search(sentence[:40]) or _HEDGE.match(lower)):
        return 2.5
    if _PLAN.match(lower) and (_LOOKING.search(sentence[:40]) or not _DECISION.search(lower)):
        return 1 if is_cause and not _LOOKING.search(sentence) else 0
    # A short sentence before a colon only announces a block of code.
    if (_CHEER.match(lower) and not is_setback) or (sentence.endswith(":") and len(sentence) < 90):
        return 0
    claim = 2 if is_cause or is_setback else 1 if _FINDING.search(lower) else 0.4 * sentence.endswith((".", "!", "。"))
    claim *= 0.5 if (_PASSING.search(lower) and not is_cause) or _FROM_THE_TASK.search(sentence) else 1
    is_specific = _SPECIFIC.search(sentence)
    return claim * (1 if is_specific else 0.8 if is_cause else 0.5) * (0.4 if _HEDGE.match(lower) else 1)


def _closed(sentence: str) -> str:
    return f"{sentence[:-1]}." if sentence.endswith(":") else sentence


def words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


@lru_cache(maxsize=1_024)
def names_in(prose: str) -> frozenset[str]:
    """Identifiers. A plain word counts only where it is marked as code."""
    return frozenset(_IDENTIFIER.findall(" ".join(_AS_CODE.findall(_PATH.sub("", _ends_of(prose))))))


@lru_cache(maxsize=256)
def typed_names(command: str) -> frozenset[str]:
    """Identifiers. A plain word counts only where it is defined or searched for as a definition."""
    command = _PATH.sub("", _ends_of(command))
    names = (name for name in set(_IDENTIFIER.findall(command)) if "_" in name or not name.islower())
    return frozenset([*names, *_DEFINED.findall(command)]).difference(_OWN_NAME.findall(command))


def _ends_of(text: str) -> str:
    return text if len(text) <= 2 * _READ else text[:_READ] + text[-_READ:]
