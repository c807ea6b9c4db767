"""Following a run's steps, each once, to keep up what they imply of the files."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from swemem_plugin.memory.actions import FILE_NAME, Action, Invocation, read_reply, readable_text, script_actions
from swemem_plugin.memory.actions.programs import command_action, program_words
from swemem_plugin.memory.actions.results import CallResult, Line, read_result
from swemem_plugin.memory.actions.shell import Command
from swemem_plugin.memory.core.messages import Message, is_from_the_user
from swemem_plugin.memory.workspace.changes import FileChange
from swemem_plugin.memory.workspace.hunks import Hunk, read_patch
from swemem_plugin.memory.workspace.inference import editors, outcomes, programs
from swemem_plugin.memory.workspace.inference.content import Scrap, lines_of
from swemem_plugin.memory.workspace.inference.git import Git
from swemem_plugin.memory.workspace.inference.programs import Naming
from swemem_plugin.memory.workspace.inference.scripts import FileText, effects_of
from swemem_plugin.memory.workspace.inference.tree import Tree
from swemem_plugin.memory.workspace.paths import PathNames

_FORMATTER = re.compile(
    r"(?!.*--(?:check|diff))(?:.*\b(?:black|isort|ruff format|cargo fmt|gofmt -w)\b|.* --(?:fix|write)\b)"
)
_GAVE_UP = re.compile(r"(?i)(?:not found|not find|n't find|no match|failed to)")
_MOST_ACTIONS = 200


class ReadStep(NamedTuple):
    thought: str
    calls: list[tuple[Invocation, CallResult]]


def read_step(messages: Sequence[Message], names: PathNames) -> ReadStep:
    """`messages` are an assistant's message and its results."""
    reply, *others = messages
    thought, calls = read_reply(reply)
    answers = [message for message in others if not is_from_the_user(message)]
    by_id = {message.get("tool_call_id"): message for message in answers}
    ids = [call.get("id") for call in reply.get("tool_calls") or ()]
    if len(by_id) == len(answers) and set(ids) == set(by_id):
        answers = [by_id[each] for each in ids]
    pairs = zip([*calls, *[Invocation()] * len(answers)], map(readable_text, answers), strict=False)
    return ReadStep(thought, [(call, _spelled(read_result(text, call), call, names)) for call, text in pairs])


def _spelled(result: CallResult, call: Invocation, names: PathNames) -> CallResult:
    directory = call.actions[-1].directory if call.actions else ""
    usual = {path: names.of(path, directory) for path in dict.fromkeys(line.path for line in result.lines) if path}
    if all(path == name for path, name in usual.items()):
        return result
    return result._replace(lines=[Line(text, path and usual[path], number) for text, path, number in result.lines])


class Inference:
    def __init__(self) -> None:
        self.tree = Tree()
        self.names = PathNames()
        self._git = Git(self.tree)
        self._open_file = ""
        self._is_last: tuple[Action, ...] = ()

    def follow(self, number: int, step: ReadStep, first_call: int = 0) -> None:
        for place, (call, result) in enumerate(step.calls[first_call:], first_call):
            self.tree.step, self.tree.call = number, place
            if not call.kinds & {"search"}:
                self._open_file = next((line.path for line in result.lines if line.path), self._open_file)
            self._is_last = call.actions[-1:]
            self._follow_call(call, result)
            if result.directory:
                self.names.of(result.directory)
                self.names.directory = result.directory

    def _follow_call(self, call: Invocation, result: CallResult) -> None:
        printers = call.printing.actions
        for action, is_sure in outcomes.taking_effect(call.actions[:_MOST_ACTIONS], result):
            named = partial(self.names.of, directory=action.directory)
            self._act(action, result, named, is_sure=is_sure)
            if action.kind == "git diff" and not action.writes:
                self._see_diff(action, call, result, named)
            if printers and action is printers[-1]:
                self._see(call, result)

    def _act(self, action: Action, result: CallResult, named: Naming, *, is_sure: bool, depth: int = 0) -> None:
        tree, typed = self.tree, list[str]()
        is_tool = not action.pipeline or action.options[0] in outcomes.EDITOR_COMMANDS
        if action.kind == "patch":
            self._patch(action, result, named)
        elif is_tool and action.kind in ("edit", "write") and (action.paths or self._open_file):
            path = named(action.paths[0]) if action.paths else self._open_file
            editors.use_editor(tree, path, action, result)
        for command in () if is_tool else action.pipeline:
            program, *words = program_words(command)
            kind = command_action(command).kind
            if program == "git":
                words = words[words.index(name) + 1 :] if (name := kind.removeprefix("git ")) in words else []
                program = name if name in ("mv", "rm") and "--cached" not in words else program
                self._git.run(name, words, named)
            if program in ("cp", "mv", "rm"):
                programs.move_or_remove(tree, program, words, named)
            elif program == "touch":
                for path in map(named, programs.operands_of(words)):
                    if tree.file(path, may_be_new=True).current is None:
                        tree.write_text(path, "")
            elif kind == "edit":
                if not programs.edit_in_place(tree, command, named, is_sure=is_sure):
                    self._git.unfollowed.append((tree.step, program + " -i"))
            elif kind == "run" or program.startswith(("./", "/")):
                typed = self._run(action, command, result, named, is_sure=is_sure, depth=depth)
            elif program in ("ed", "ex") and words:
                tree.blur(
                    named(words[-1]), f"ran `{program}`, with a result that no output shows", lines_of(action.text)
                )
            elif kind not in ("read", "search", "echo") and _FORMATTER.match(" ".join(command.words)[:500]):
                chosen = [path for word in programs.operands_of(words) for path in tree.matching(named(word))]
                for path in chosen or tree.matching("."):
                    if tree.files[path].steps and tree.files[path].current:
                        tree.blur(path, "ran a formatter on it")
        programs.redirect(tree, action, named, typed)

    def _run(
        self, action: Action, command: Command, result: CallResult, named: Naming, *, is_sure: bool, depth: int
    ) -> list[str]:
        """Follow a script, and return the lines that it may print."""
        tree, (program, *words) = self.tree, program_words(command)
        inline = command_action(command).text or programs.printed(tree, action.pipeline[:-1], named)
        name = "" if inline else next((w for w in (program, *words) if programs.text_in(tree, named(w))), "")
        script = inline or (name and programs.text_in(tree, named(name))) or ""
        if posixpath.basename(program) in ("bash", "sh") or name.endswith(".sh"):
            inner = script_actions(script, action.directory)[:_MOST_ACTIONS] if depth < 2 else []
            for each, is_reached in outcomes.taking_effect(inner, result):
                within = partial(self.names.of, directory=each.directory)
                self._act(each, result, within, is_sure=is_sure and is_reached, depth=depth + 2)
            return []
        effects = effects_of(script)
        has_stopped = outcomes.has_raised(name, result) or (result.has_failed and action in self._is_last)
        said = [line.text for line in result.lines if line.text.strip()]
        complaints = sum(bool(_GAVE_UP.search(text[:100])) for text in said[:3])
        complaints *= bool(complaints and _GAVE_UP.search(script))
        # One that only says that it found nothing to replace, and had one replacement to make, has changed nothing.
        replacements = sum(len(value.replacements) for value in effects.writes.values() if isinstance(value, FileText))
        has_given_up = complaints == len(said) > 0 and replacements <= complaints
        if not ((has_stopped or has_given_up) and len(effects.writes) == 1):
            is_sure = is_sure and not has_stopped and not complaints and command.is_literal
            editors.run_script(tree, effects, name or "a script", named, is_sure=is_sure)
        return effects.typed

    def _patch(self, action: Action, result: CallResult, named: Naming) -> None:
        words = [word for command in action.pipeline for word in program_words(command)[1:]]
        if {"--check", "--dry-run", "--stat", "--cached"} & set(words):
            return
        files = [word for word in programs.operands_of(words) if word != "apply"]
        texts = {word: text for word in files if "\n@@" in (text := programs.text_in(self.tree, named(word)) or "")}
        text = action.text or next((word for word in words if "*** Begin Patch" in word), "") or "".join(texts.values())
        patches = read_patch(lines_of(text))
        reported = [
            line.text.removeprefix("patching file ") for line in result.lines if line.text.startswith("patching file ")
        ]
        if len(patches) == len(reported):  # It tells the paths as they are, whatever -p and the patch's headers say.
            for patch, path in zip(patches, reported, strict=True):
                patch.old_path = patch.path = path.partition(" (")[0]
        for patch in patches:
            if {"-R", "--reverse"} & set(words):
                patch.hunks = [
                    Hunk(
                        tuple({"+": "-", "-": "+"}.get(line[0], " ") + line[1:] for line in hunk.lines),
                        hunk.new_start,
                        hunk.old_start,
                    )
                    for hunk in patch.hunks
                ]
            if not outcomes.patch_has_failed(result):
                editors.apply_patch(self.tree, patch, named)
            elif (
                (len(patch.hunks) > 1 or len(patches) > 1)
                and patch.path in reported
                and not outcomes.all_hunks_failed(result, len(patches))
            ):
                self.tree.blur(
                    named(patch.path),
                    "applied a patch that failed in part",
                    [line for hunk in patch.hunks for line in hunk.side("+")],
                )
        if not patches and not outcomes.patch_has_failed(result):
            for path in reported:
                self.tree.blur(named(path), "applied a patch that no output shows")
            self._git.unfollowed += [(self.tree.step, action.source[:60])] * (not reported)

    def _see_diff(self, action: Action, call: Invocation, result: CallResult, named: Naming) -> None:
        words = action.pipeline[0].words
        filters = {command.words[0] for command in action.pipeline[1:]}
        if not result.is_cut and filters <= {"cat", "head"} and sum(a.kind == "git diff" for a in call.actions) == 1:
            is_whole = "head" not in filters and not result.has_failed
            lines = [line.text for line in result.lines]
            self._git.see_diff(words[words.index("diff") + 1 :], lines, named, is_whole=is_whole)

    def _see(self, call: Invocation, result: CallResult) -> None:
        tree, call = self.tree, call.printing
        if call.is_listing or call.kinds == {"search"}:
            tree.named.update(
                line.text.rpartition("/")[2]
                for line in result.lines
                if not line.path and FILE_NAME.fullmatch(line.text.lstrip("./"))
            )
        for path, group in groupby(result.lines, key=lambda line: line.path):
            if path is None:
                continue
            lines = list(group)
            if numbered := {line.number: line.text for line in lines if line.number}:
                tree.see(path, numbered, ends=_shows_the_end(call, result))
            elif (file := tree.file(path)).current and call.kinds == {"read"} and _is_one_stretch(call):
                texts = tuple(line.text for line in lines)
                file.current = file.current.with_scrap(Scrap(texts, texts))

    def files(self, unless: Callable[[str], bool] = lambda _: False) -> Iterator[FileChange]:
        for path, file in self.tree.files.items():
            if file.steps and not unless(path) and (change := self.tree.change(path)):
                yield change
        for path, step in self._git.unexplained.items():
            if not (unless(path) or (path in self.tree.files and self.tree.files[path].steps)):
                doubt = f"In the diff of step {step}, but perhaps from before the run: no command is known to write it."
                yield FileChange(path, "modified", doubts=(doubt,))

    def notes(self, *, looked: bool) -> Iterator[str]:
        for step, files in self._git.stashes:
            yield f"In git's stash since step {step}: your changes to {', '.join(list(files)[:8])}"
        for step, command in [] if looked else self._git.unfollowed[-3:]:
            yield f"Step {step} ran `{command}`, which may have changed other files."


def _shows_the_end(call: Invocation, result: CallResult) -> bool:
    """A range that is cut short by a few lines may only end in blank ones."""
    if len(call.actions) != 1 or result.is_cut or result.running or not call.actions[0].pipeline:
        return False
    action = call.actions[0]
    if kept := action.line_range:
        return kept[1] is None or kept[0] + len(result.lines) + 3 < kept[1]
    return len(action.pipeline) == 1 and action.options in (("cat", "-n"), ("nl", "-ba"))


def _is_one_stretch(call: Invocation) -> bool:
    commands = [" ".join(command.words) for action in call.actions for command in action.pipeline]
    return (
        all(re.match(r"(?:cat [^-]|head|tail|sed -n [^;]*p(?: [^-]|$))", command) for command in commands)
        and len(call.actions) == 1
    )
