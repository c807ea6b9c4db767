"""What shell commands do to files."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from swemem_plugin.memory.actions import Action
from swemem_plugin.memory.actions.programs import command_action, program_words
from swemem_plugin.memory.actions.shell import Command
from swemem_plugin.memory.workspace.inference.content import Cell, Doubt, Scrap, lines_of
from swemem_plugin.memory.workspace.inference.sed import SedScript, Unpredictable, typed_by
from swemem_plugin.memory.workspace.inference.tree import Tree

Naming = Callable[[str], str]
"""Gives the one name of a path as a command spells it."""


def operands_of(words: Sequence[str]) -> list[str]:
    return [word for word in words if word and not word.startswith("-")]


def printed(tree: Tree, pipeline: Sequence[Command], named: Naming) -> str | None:
    """The text that a pipeline prints, where the history tells it."""
    text: str | None = None
    for command in pipeline:
        match program_words(command):
            case _ if not command.is_literal:
                text = None
            case ["cat" | "tee", *_] if command.document:
                text = command.document
            case ["tee", *_] | ["cat"] | ["cat", "-"]:
                pass
            case ["cat", *paths] if None not in (texts := [text_in(tree, named(path)) for path in paths]):
                text = "".join(filter(None, texts))
            case ["echo", "-e", *words] | ["printf", *words] if len(words) == 1 and "%" not in words[0]:
                text = words[0].replace("\\n", "\n").replace("\\t", "\t") + "\n" * ("-e" in command.words)
            case ["printf", "%s\\n" | "%s", *words]:
                text = "".join(f"{word}\n" for word in words)
            case ["echo", *words] if words[:1] != ["-e"]:
                text = " ".join(words[words[:1] == ["-n"] :]) + "\n"
            case _:
                text = None
    return text


def text_in(tree: Tree, path: str) -> str | None:
    file = tree.files.get(path)
    return file.current.text if file and file.current else None


def redirect(tree: Tree, action: Action, named: Naming, typed: Sequence[str]) -> None:
    """Write what a pipeline prints to the files that it is sent to."""
    for place, command in enumerate(action.pipeline, 1):
        program, *words = program_words(command)
        appends = command.appends or (program == "tee" and bool({"-a", "--append"} & set(words)))
        for word in [*command.outputs, *operands_of(words) * (program == "tee")]:
            path, text = named(word), printed(tree, action.pipeline[:place], named)
            if path.startswith("/dev/") or "$" in path:
                continue
            tree.file(path, may_be_new=not appends)
            if text is not None:
                (tree.append if appends else tree.write_text)(path, text)
            elif program == "git" and (shown := re.fullmatch(r"show HEAD:(.+)", " ".join(words))):
                tree.write(path, tree.file(named(shown[1])).committed, is_undo=named(shown[1]) == path)
            elif program == "cat" and len(words) == 1 and not appends:
                tree.copy(named(words[0]), path)
            else:
                tree.blur(path, f"wrote the output of `{program}` to it", [*lines_of(command.document), *typed])


def move_or_remove(tree: Tree, program: str, words: Sequence[str], named: Naming) -> None:
    """`cp`, `mv` or `rm`."""
    operands = operands_of(words)
    sources = operands if program == "rm" else operands[:-1]
    is_plain_copy = program == "cp" and not any(re.match(r"-\w*[rRa]|--(?:recursive|archive)", word) for word in words)
    for source in map(named, sources):
        paths = [path for path in tree.matching(source) if tree.files[path].current]
        is_a_file = is_plain_copy or bool(re.search(r"\w\.\w+$", source))
        is_unseen_file = not paths and is_a_file and not re.search(r"[*?$]", source)
        if program == "rm":  # An unseen file that is removed with -f need not have existed.
            is_unseen_file &= posixpath.basename(source) in tree.named and source not in tree.files
        for path in [source] if is_unseen_file else paths:
            if program != "rm":
                target = named(operands[-1])
                is_folder = operands[-1].endswith(("/", ".")) or len(sources) > 1 or "*" in source
                if is_folder or (target not in tree.files and (tree.matching(target) or target == "/tmp")):
                    target = posixpath.normpath(posixpath.join(target, posixpath.basename(path)))
                elif path != source:
                    target += path.removeprefix(source)
                tree.copy(path, target)
            if program != "cp":
                tree.write(path, None)


def edit_in_place(tree: Tree, command: Command, named: Naming, *, is_sure: bool) -> bool:
    """`sed -i` or another such editor. False if it does not name its files."""
    program, *words = program_words(command)
    scripts = [
        word for flag, word in zip(["", *words], words, strict=False) if re.fullmatch(r"-\w*e|--expression", flag)
    ]
    operands = [word for word in operands_of(words) if word not in scripts]
    scripts = scripts or [operands.pop(0) for _ in operands[:1]]
    flags = "".join(
        word[1:].partition("i")[0] for word in words if re.fullmatch(r"-\w.*", word) and word not in scripts
    )
    paths = [path for word in operands for path in (tree.matching(named(word)) if "*" in word else [named(word)])]
    paths = [path for path in paths if "$" not in path and path != "{}" and (program == "sed" or "." in path)]
    cause = f"ran `{_abridged(command.source)}`"
    for path in paths:
        if backup := next((word[2:] for word in words if re.fullmatch(r"-i\.\w+", word)), ""):
            tree.copy(path, path + backup)
        typed: list[str] = []
        try:
            script = SedScript(
                "\n".join(scripts),
                is_extended=bool({"E", "r"} & set(flags)),
                text_of=lambda name: text_in(tree, named(name)),
            )
            typed = [line for each in script.commands for line in typed_by(each)]
            if program != "sed" or "n" in flags or "z" in flags or not (command.is_literal and is_sure):
                raise Unpredictable
            _apply_sed(tree, path, script, cause)
        except Unpredictable:
            tree.blur(
                path,
                f"{cause}, with a result that no output shows",
                typed or lines_of(command_action(command).text)[1:],
            )
    return bool(paths) and len(paths) >= len(operands) - (program != "sed")


def _apply_sed(tree: Tree, path: str, script: SedScript, cause: str) -> None:
    content = tree.content(path)
    cells = content.cells(script.last_line)
    edited = content.with_cells(result := script.run(cells, is_complete=content.sheet.is_complete))
    missed, has_hit = script.missed, result != cells
    scraps = []
    for scrap in content.without_unnumbered_views().scraps if script.counts_lines else content.scraps:
        if not script.counts_lines:
            lines = tuple(cell.text or "" for cell in script.run([*map(Cell, scrap.new)], is_complete=False))
            missed = [command for command in missed if command in script.missed]
            if (
                lines != scrap.new
                and not has_hit
                and any(cell.text is not None for cell in cells)
                and len(lines) != len(scrap.new)
            ):
                raise Unpredictable
            scrap = Scrap(lines if has_hit and scrap.old == scrap.new else scrap.old, lines, scrap.is_current)
            has_hit |= lines != scrap.new
        scraps.append(scrap)
    edited = replace(edited, scraps=tuple(scraps))
    typed = tuple(line for command in missed for line in typed_by(command))
    doubt = Doubt(tree.step, f"{cause} on lines that no output had shown, so it may have matched nothing", typed)
    if any(command.name != "s" or len(typed_by(command)) > 1 for command in missed):
        tree.file(path).current = edited
        tree.blur(path, doubt.cause, typed)  # The lines after the one it hit, wherever that is, have moved.
    elif missed or result != cells or edited.scraps != content.scraps:
        tree.write(path, edited.with_doubt(doubt) if missed else edited)


def _abridged(command: str) -> str:
    text = " ".join(command.split())
    return text if len(text) <= 70 else text[:69] + "…"
