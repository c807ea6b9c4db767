"""What editor tools, patches and scripts do to files."""

import re

from swemem_plugin.memory.actions import Action
from swemem_plugin.memory.actions.results import CallResult
from swemem_plugin.memory.workspace.hunks import FilePatch
from swemem_plugin.memory.workspace.inference.content import Content, lines_of, without_line_ends
from swemem_plugin.memory.workspace.inference.programs import Naming
from swemem_plugin.memory.workspace.inference.replacing import is_numbered, replaced
from swemem_plugin.memory.workspace.inference.scripts import FileText, ScriptEffects
from swemem_plugin.memory.workspace.inference.tree import FileState, Tree


def use_editor(tree: Tree, path: str, action: Action, result: CallResult) -> None:
    """A call that the editor accepted."""
    tool, file = action.options[0], tree.file(path, may_be_new=action.kind == "write")
    is_plain = not action.words or tool.lower() in ("edit", "write", "create", "str_replace", "insert")
    if tool == "undo_edit":
        if file.earlier:
            tree.write(path, file.earlier.pop(), is_undo=True)
            del file.earlier[-1:]
    elif action.old:
        everywhere = any(
            re.fullmatch("replace.all", key) and str(value).lower() == "true" for key, value in action.arguments.items()
        )
        _place_by_result(tree, path, action, result)
        tree.replace(path, action.old, action.text, everywhere=everywhere)
    elif action.kind == "write" and is_plain and not action.lines:
        if tool == "create" or any("File created successfully" in line.text for line in result.lines[:1]):
            file.original = file.staged = file.committed = file.original if file.steps else None
            file.current = None
        tree.write_text(path, action.text or "\n" * (tool == "create"))
    elif tool == "insert" and action.lines:
        tree.write(path, tree.content(path).spliced(action.lines[0], action.lines[0], lines_of(action.text)))
    elif tool in ("insert", "append"):
        tree.append(path, action.text)
    elif len(action.lines) == 2 and is_plain:
        tree.write(
            path, tree.content(path).spliced(max(action.lines[0] - 1, 0), action.lines[1], lines_of(action.text))
        )
    else:
        tree.blur(path, f"used `{tool}`, with a result that no output shows", lines_of(action.text))


def _place_by_result(tree: Tree, path: str, action: Action, result: CallResult) -> None:
    """An editor that shows the lines around its edit thereby shows where the old text stood."""
    shown = [line for line in result.lines if line.path and line.number]
    text, new = "".join(f"{line.text}\n" for line in shown), without_line_ends(action.text)
    if shown and new and text.count(new) == 1 and not is_numbered(tree.content(path), action.old):
        tree.see(path, dict(enumerate(lines_of(text.replace(new, action.old)), shown[0].number or 1)))


def apply_patch(tree: Tree, patch: FilePatch, named: Naming) -> None:
    """A patch that is known to have applied."""
    source, path = named(patch.old_path), named(patch.path)
    if patch.status == "new":
        tree.files.setdefault(path, FileState(None, None, None, None))
        tree.write_text(path, "".join(f"{line}\n" for hunk in patch.hunks for line in hunk.side("+")))
        return
    if patch.status == "renamed":
        tree.copy(source, path)
    if patch.status != "modified":
        tree.write(source, None)
    near = 1
    for hunk in patch.hunks if patch.status != "deleted" else ():
        old, new = ("\n".join(["", *hunk.side(signs), ""]) for signs in (" -", " +"))
        if hunk.heading and not hunk.new_start:
            numbered = (
                pair for each in tree.content(path).numbered() for pair in enumerate(each.lines, each.first or 1)
            )
            near = next((at for at, line in numbered if at >= near and line.strip() == hunk.heading), near)
        if old != "\n":
            tree.replace(path, old, new, near=hunk.new_start or near)
        elif hunk.new_start:
            tree.write(path, tree.content(path).spliced(hunk.new_start - 1, hunk.new_start - 1, hunk.side("+")))
        else:
            tree.append(path, new.removeprefix("\n"))


def run_script(tree: Tree, effects: ScriptEffects, name: str, named: Naming, *, is_sure: bool) -> None:
    """A replacement counts as made only if its old text is known to have been there: `str.replace` fails in silence."""
    for spelling, value in effects.writes.items():
        path = named(spelling)
        tree.file(
            path,
            may_be_new=not (isinstance(value, FileText) and value.path == spelling) and spelling not in effects.reads,
        )
        if value is None or not is_sure:
            tree.blur(path, f"ran {name}, with a result that no output shows", effects.typed)
        elif isinstance(value, str):
            tree.write_text(path, value)
        else:
            if value.path != spelling:
                tree.copy(named(value.path), path)
            unseen = []
            for old, new, everywhere in value.replacements:
                content: Content = tree.content(path)
                if replaced(content, old, new) is not None:
                    tree.replace(path, old, new, everywhere=everywhere)
                elif content.text is None:
                    unseen += lines_of(new) or [""]
            if unseen:
                tree.blur(path, f"ran {name} on lines that no output had shown, so it may have matched nothing", unseen)
