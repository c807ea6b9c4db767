"""What the agent is working on, judged by what it has lately said, typed, looked at and edited."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from swemem_plugin.memory.policies.digest.definitions import IMPORTS, Source, sources_in
from swemem_plugin.memory.policies.digest.facts import Look
from swemem_plugin.memory.policies.digest.passages import regions, scripts
from swemem_plugin.memory.policies.digest.situation import Situation
from swemem_plugin.memory.policies.digest.thoughts import names_in
from swemem_plugin.memory.policies.digest.vocabulary import Vocabulary

_HALF_LIFE = 15
"""In steps."""
_MOST_FILES = 24
_NEIGHBOUR = 0.2
_SHORT_CLASS = 20
"""In lines. Of a longer one, the methods in play are worth more than the whole."""
_USE = 0.036
"""The interest in a definition for each unit of its name's weight. Seeing a name once is not enough."""
WORTH_NAMING = 0.05
"""One mention of a name in the latest thought is 1."""


class Focus:
    def __init__(self, situation: Situation, conclusions: str) -> None:
        self._situation, record = situation, situation.record
        self._names: defaultdict[str, float] = defaultdict(float)
        self.files: defaultdict[str, float] = defaultdict(float)
        self._mention(names_in(situation.task), 0.5)
        self._mention(names_in(conclusions), 0.3)
        for step in list(record.steps)[-4 * _HALF_LIFE :]:
            self._mention(step.said, weight := record.recency(step.number, _HALF_LIFE))
            self._mention(step.typed, weight * min(0.7, 5 / (len(step.typed) + 1) ** 0.75))
        for look in record.looks:
            self.files[look.path] += record.recency(look.step, _HALF_LIFE) * (0.2 if look.is_search else 1)
        for edit in record.code_edits:
            self.files[edit.path] += record.recency(edit.step, _HALF_LIFE)

        paths = sorted(self.files.keys() - record.scratch, key=lambda path: (-self.files[path], path))[:_MOST_FILES]
        weighed = [each for path in paths for each in self._weighed(path)]
        self.vocabulary = Vocabulary(record)
        named = [(own + _USE * self.vocabulary.weight(source.definition.name), source) for own, source in weighed]
        named.sort(key=lambda each: -each[0])
        self.definitions = [source for interest, source in named if interest >= WORTH_NAMING]
        """Those that the agent has dealt with, the most first."""
        self.code = [*weighed, *regions(situation, paths), *scripts(situation)]
        """All that could be shown, each with the agent's interest in it."""

    def _mention(self, names: Iterable[str], weight: float) -> None:
        for name in names:
            self._names[name] += weight

    def _weighed(self, path: str) -> Iterator[tuple[float, Source]]:
        """Each definition, with its interest."""
        record = self._situation.record
        sources = list(sources_in(path, self._situation.known(path)))
        namesakes = Counter(source.definition.name for source in sources)
        owners = {source.definition.owner for source in sources}
        looks = [look for look in record.looks if look.path == path and look.numbers[0] and not look.is_search][-8:]
        edits = [edit for edit in record.code_edits if edit.path == path][-8:]
        added = [(edit.step, {line for line in edit.added if len(line.strip()) > 12}) for edit in edits]
        for source in sources:
            name, lines, numbers = source.definition.name, source.lines, source.numbers
            of_owner = min(1, self._names.get(source.definition.owner, 0))
            is_in_view = any(_overlap(look, numbers) for look in looks)
            share_of_name = 1 if namesakes[name] == 1 else (1 if is_in_view else 0.2) / namesakes[name] ** 0.5
            interest = self._names.get(name, 0) * share_of_name * (of_owner + (0.4 if source.definition.owner else 1))
            # Constructors and one-line accessors are named in passing.
            interest *= _NEIGHBOUR if name.startswith("__") else 0.5 if len(lines) < 4 else 1
            is_named = interest >= WORTH_NAMING
            if name == IMPORTS:
                interest = 0.3 * record.recency(edits[-1].step, _HALF_LIFE) if edits and len(lines) > 1 else 0
            for look in looks:
                if shared := _overlap(look, numbers):
                    # A view also shows the neighbours of what it was meant to show.
                    heed = 1 if is_named or (2 * shared > len(look.numbers) and len(lines) > 6) else _NEIGHBOUR
                    interest += heed * record.recency(look.step, _HALF_LIFE) * min(1, shared / len(look.numbers))
            for step, written in added:
                if share := written and len(written.intersection(lines)) / len(written):
                    interest += 2 * share * (0.2 + record.recency(step, _HALF_LIFE))
            is_abstract = len(lines) < 10 and lines[-1].lstrip().startswith("raise NotImplementedError")
            if is_abstract or (name in owners and len(lines) > _SHORT_CLASS and source.is_class):
                interest *= _NEIGHBOUR
            yield interest, source


def _overlap(look: Look, numbers: range) -> int:
    return max(0, min(look.numbers[-1] + 1, numbers.stop) - max(look.numbers[0], numbers.start))
