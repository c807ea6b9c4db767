"""A run's steps as the digest reads them. Each is read once."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from swemem_plugin.memory.actions import FILE_NAME, Invocation, read_reply, readable_text
from swemem_plugin.memory.actions.action import patched_files
from swemem_plugin.memory.actions.results import Line
from swemem_plugin.memory.core.messages import Message, is_from_the_user
from swemem_plugin.memory.policies.digest.conclusions import Conclusion, conclusion_in
from swemem_plugin.memory.policies.digest.outputs import LONGEST_LINE, Output, read_output, shortened
from swemem_plugin.memory.policies.digest.passages import Kind, Passage, cut
from swemem_plugin.memory.policies.evidence import evidence_in, names_in

KEPT_STEPS = 500
"""Of older steps, only the files they changed are remembered."""

_REFUSED = re.compile(
    r"No replacement was performed|Your proposed edit has introduced|Please always provide EXACTLY ONE action"
    r"|File already exists at|Invalid `|Tool call error|Error:|ERROR:"
)
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w{2,}")
_CODE_SPAN = re.compile(r"`[^`\n]{1,200}`|\b\w{1,80}(?=\(| (?:method|function|class)\b)")
_RUN_SCRIPT = re.compile(
    r"\b(?:python[\d.]*|node|ruby|(?:ba)?sh|git apply|patch(?: -p\d)? <) ?(?:\S{0,200}/)?([\w.-]+)"
)
_WRITES_A_FILE = re.compile(r"""open\([^\n]{1,200},\s*['"][wa]|write_text\(|writeFileSync\(|File\.write\(""")
_FILE_LITERAL = re.compile(rf"""(?:\w\(|(?:path|file|name)\w{{0,40}} ?= ?)['"]({FILE_NAME.pattern})['"]""", re.I)
_LONGEST_TEXT = 20_000
_MOST_BODY_LINES = 400


@dataclass(frozen=True)
class Exchange:
    """One command and its result."""

    place: int
    """Among the step's lines, just before its passages."""
    action: Invocation
    output: Output
    kind: Kind
    changed: tuple[str, ...]
    script_step: int | None
    """The step that wrote the script which made those changes."""


@dataclass(frozen=True)
class Step:
    number: int
    exchanges: tuple[Exchange, ...]
    passages: tuple[Passage, ...]
    conclusion: Conclusion | None
    said: frozenset[str]
    """The identifiers that the thought names."""
    typed: frozenset[str]
    """The names and lines of the commands."""
    visited: frozenset[str]
    """The definitions that were looked at closely."""
    files: frozenset[str]
    """Those that were opened or changed."""


def identifiers_in(prose: str) -> frozenset[str]:
    """Plain words count only where they are marked as code."""
    return frozenset(names_in(prose)).union(_IDENTIFIER.findall(" ".join(_CODE_SPAN.findall(prose))))


class StepReader:
    """Reads steps in order, since a step may run a script that an earlier one wrote, or spell a path another way."""

    def __init__(self) -> None:
        self.steps: deque[Step] = deque(maxlen=KEPT_STEPS)
        self.changes: dict[str, list[int]] = {}
        """The steps at which each file was written."""
        self.created: set[str] = set()
        """The files that were written before they were ever seen: mostly scratch scripts."""
        self.coined: set[str] = set()
        """The names and lines that the agent typed before any output showed them."""
        self._met: set[str] = set()
        self._spellings: dict[str, list[str]] = {}
        self._seen: set[str] = set()
        self._scripts: dict[str, tuple[int, tuple[str, ...]]] = {}

    @property
    def next_step(self) -> int:
        return self.steps[-1].number + 1 if self.steps else 1

    def read(self, messages: Sequence[Message]) -> None:
        number, (reply, *others) = self.next_step, messages
        thought, actions = read_reply(reply)
        results = [readable_text(message) for message in others if not is_from_the_user(message)]

        exchanges: list[Exchange] = []
        passages: list[Passage] = []
        typed: set[str] = set()
        place = 0
        for action, result in zip([*actions, *[Invocation()] * len(results)], results, strict=False):
            exchanges.append(exchange := self._exchange(place, action, result))
            written = _trimmed(action.diff or action.body)
            passages += cut(list(map(Line, written)), number, exchange.place, "written", place + 1)
            place += len(written) + 2
            passages += cut(exchange.output.lines, number, exchange.place, exchange.kind, place)
            place += len(exchange.output.lines)
            typed |= evidence_in("\n".join([action.head[:_LONGEST_TEXT], *_trimmed(action.body)]))

        self.coined |= typed - self._met
        self._met.update(typed, *(passage.names for passage in passages), *(passage.quotes for passage in passages))
        shown = {passage.path for passage in passages if passage.path}
        self._seen |= shown
        changed = {path for exchange in exchanges for path in exchange.changed}
        scopes = {passage.scope for passage in passages if passage.scope and passage.kind == "source"}
        thought = thought[-_LONGEST_TEXT:]
        step = Step(
            number,
            tuple(exchanges),
            tuple(passages),
            conclusion_in(thought),
            said=identifiers_in(thought),
            typed=frozenset(typed),
            visited=_if_few(scopes),
            files=_if_few(shown) | changed,
        )
        self.steps.append(step)

    def _exchange(self, place: int, action: Invocation, result: str) -> Exchange:
        output = read_output(result, action)
        shown = {path: self._usual(path) for path in dict.fromkeys(line.path for line in output.lines) if path}
        if any(path != usual for path, usual in shown.items()):
            lines = (line._replace(path=shown[line.path]) if line.path else line for line in output.lines)
            output = replace(output, lines=tuple(lines))

        script_step, scripted = self._script_run_by(action)
        written = action.writes or (tuple(shown) if "edit" in action.kinds else ())
        # Tests that fail in the same command ran after the script.
        has_run = output.verdicts or (output.failure is None and not output.exit_code)
        if not has_run:
            script_step, scripted, written = None, (), () if "patch" in action.kinds else written
        if any(_REFUSED.match(line.text) for line in output.lines[:5] if not line.path):
            written = scripted = ()
        changed = tuple(dict.fromkeys(map(self._usual, (*written, *scripted))))
        for path in changed:
            if action.kinds & {"write", "cp", "rm"} and path not in self._seen and path not in self.changes:
                self.created.add(path)
            self.changes.setdefault(path, []).append(self.next_step)
            if action.head.startswith("rm ") and path in self.created:
                del self.changes[path]
        return Exchange(place, action, output, _kind(action, output), changed, script_step)

    def _script_run_by(self, action: Invocation) -> tuple[int | None, tuple[str, ...]]:
        """A command may be a script or a patch itself, or write one and run it on its last line."""
        text = "\n".join(action.body)
        if files := (*patched_files(text), *(_FILE_LITERAL.findall(text) if _WRITES_A_FILE.search(text) else ())):
            if not action.writes:
                return self.next_step, files
            self._scripts[action.writes[0].rpartition("/")[2]] = self.next_step, files
        for script in _RUN_SCRIPT.findall("\n".join([action.head[:2_000], *action.body[-2:]])):
            if script in self._scripts:
                return self._scripts[script]
        return None, ()

    def _usual(self, path: str) -> str:
        """The first spelling met. `/repo/a.py` and `a.py` are taken for one file."""
        path = path.removeprefix("./")
        known = self._spellings.setdefault(path.rpartition("/")[2], [])
        for other in known:
            short, long = sorted((path, other), key=len)
            if short == long or (long.endswith(short) and re.fullmatch(r"(/[^/]+){1,2}/", long.removesuffix(short))):
                return other
        known.append(path)
        del known[:-50]
        return path


def _trimmed(lines: Sequence[str]) -> list[str]:
    return [shortened(text.rstrip(), LONGEST_LINE) for text in lines[:_MOST_BODY_LINES]]


def _kind(action: Invocation, output: Output) -> Kind:
    lines = output.lines
    paths = sum(" " not in line.text and ("/" in line.text or "." in line.text) for line in lines)
    if output.failure is not None:
        return "output"
    if action.is_listing or paths * 2 > len(lines) > 2:
        return "listing"
    return "source" if action.is_reading else "output"


def _if_few(things: set[str]) -> frozenset[str]:
    """An output with many files or functions is a search, and says little about any one of them."""
    return frozenset(things if len(things) <= 4 else ())
