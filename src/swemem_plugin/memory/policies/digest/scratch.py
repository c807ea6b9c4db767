"""The files that the agent made to try things with: what each holds, and when it was last used."""

import posixpath
import re
from collections.abc import Sequence

from swemem_plugin.memory.actions import FILE_NAME, Action
from swemem_plugin.memory.actions.action import patched_files
from swemem_plugin.memory.policies.digest.outcomes import shortened
from swemem_plugin.memory.policies.digest.situation import Entry, Section, Situation, files_in_words, steps_in_words
from swemem_plugin.memory.workspace import FileEdit, same_file

_MOST_FILES = 24
_LONGEST_PURPOSE = 130
_NO_USE = {"read", "search", "list", "write", "cp", "mv", "rm", "chmod", "git diff"}
_DOCSTRING = re.compile(r'\A(?:#.*\n|\n)*(?:"""|/\*\*?)[\s*]*(\w.{15,}?)(?:"""|\*/|$)', re.M)
_CAPTION = re.compile(
    r"""(?:\"\"\"|\(["'])(?:\\n|[= ])*((?:Test|Check|Verif|Reproduc|Debug|Trac|Analy)[^"'{\\\n=]{16,})"""
)
_IMPORTED = re.compile(r"^(?:from \S+ import|import \{)([\w, ]+)", re.M)
_ANNOUNCEMENT = re.compile(r".*?\b(?:(?:create|write) |(?=(?:check|verify|test|trace|debug) ))(.*?)\.?$", re.I)


def scratch_section(situation: Situation, tokens: float, checks: str) -> Section:
    """A script's last result is given where `checks` leaves it out."""
    section = Section("## Scratch files and tests that you wrote", tokens)
    edits: dict[str, list[FileEdit]] = {}
    for edit in situation.record.edits:
        if edit.path in situation.record.scratch:
            edits[edit.path] = [*edits.pop(edit.path, ()), edit]
    told = {path: own for path, own in reversed(edits.items()) if situation.tells(own[0].step)}
    gone = [path for path, own in told.items() if own[-1].kind in ("delete", "undo")]
    runs = _runs(situation)
    kept = [own for path, own in told.items() if path not in gone][:_MOST_FILES]
    entries = [_entry(situation, own, runs.get(posixpath.basename(own[0].path), []), checks) for own in kept]
    if gone:
        steps = steps_in_words(told[path][-1].step for path in gone)
        entries.insert(0, Entry((situation.record.now + 1,), [f"Deleted ({steps}): {files_in_words(gone, 12)}"]))
    section.fill(entries)
    return section


def _runs(situation: Situation) -> dict[str, list[int]]:
    """By base name, the steps that ran a file, applied it or inserted its text."""
    runs: dict[str, list[int]] = {}
    for step in situation.record.steps:
        for action in (action for call, _ in step.calls for action in call.actions):
            if action.kind not in _NO_USE or (action.kind == "read" and action.writes):
                for name in FILE_NAME.findall(action.source[:500]):
                    if name not in action.writes:
                        runs.setdefault(posixpath.basename(name), []).append(step.number)
    return runs


def _entry(situation: Situation, edits: Sequence[FileEdit], runs: Sequence[int], checks: str) -> Entry:
    path, written = edits[0].path, edits[-1].step
    text = "\n".join(line for excerpt in situation.known(path) for line in excerpt.lines)
    title = f"{path} ({steps_in_words(edit.step for edit in edits)})"
    order = (edits[0].step, path)
    writer = _writer(situation, edits[-1])
    if writer and writer.kind in ("cp", "mv"):
        copied = posixpath.basename(writer.paths[0])
        earlier = [e for e in situation.record.code_edits if e.step < written and e.path.endswith(copied)]
        state = f"as edited at step {earlier[-1].step}" if earlier and earlier[-1].kind != "undo" else "unedited"
        return Entry(order, [f"{title}: a copy of {copied}, {state}"])
    if writer and writer.pipeline and writer.kind not in ("write", "edit"):
        return Entry(order, [f"{title}: written by `{shortened(' '.join(writer.source.split()), 100)}`"])
    if not writer and not edits[-1].certain:
        return Entry(order, [f"{title}: written by the script that ran then"])
    is_patch = bool(patched := patched_files(text))
    verb = "applied" if is_patch else "run"
    if runs and runs[-1] >= written:
        use = f"{verb} at {steps_in_words(runs)}"
    else:
        use = f"not {verb} since step {written}" if runs else f"never {verb}"
    calls = [call for call in situation.record.edit_calls if runs and posixpath.basename(path) in call.tool]
    calls = [call for call in calls if not call.tool.startswith("`sed")]
    edited = patched or [edit.path for call in calls for edit in call.edits]
    if edited or calls:
        role = f"{'a patch to' if is_patch else 'edits'} {files_in_words(edited)}" if edited else "meant to edit code"
        is_vain = bool(calls) and calls[-1].step >= written and not calls[-1].edits
        return Entry(
            order,
            [f"{title}: {role}" + f"; {use}" * (is_patch or list(runs) != [written]) + ", to no effect" * is_vain],
        )
    brief = f"{title}, {use}" if use.startswith("n") and _runs_only_by_name(situation, path) else title
    purpose = _purpose(situation, edits[0].step, text)
    forms = [f"{brief}: {shortened(purpose, _LONGEST_PURPOSE)}" if purpose else brief]
    own = (check for check in reversed(situation.record.checks) if any(same_file(path, s) for s in check.scripts))
    if (
        (check := next(own, None))
        and check.outcome.gist
        and situation.tells(check.step)
        and check.command not in checks
    ):
        forms.append(f"{forms[0]}; at step {check.step}: {shortened(check.outcome.line(situation.is_current), 100)}")
    return Entry(order, forms)


def _runs_only_by_name(situation: Situation, path: str) -> bool:
    """A test runner finds files for itself, and a module may be imported."""
    stem, extension = posixpath.splitext(path.removeprefix("/tmp/"))
    is_loose_script = extension in (".py", ".sh", ".js", ".mjs", ".ts", ".rb") and "/" not in stem
    module = re.compile(rf"\b{re.escape(stem)}\b(?!{re.escape(extension)})")
    return is_loose_script and not any(module.search(check.command) for check in situation.record.checks)


def _writer(situation: Situation, edit: FileEdit) -> Action | None:
    step = situation.steps.get(edit.step)
    actions = step.calls[edit.call][0].actions if step else ()
    name = posixpath.basename(edit.path)
    return next((action for action in actions if any(path.endswith(name) for path in action.writes)), None)


def _purpose(situation: Situation, step: int, text: str) -> str:
    """By its docstring, else the fuller of what the agent announced and its first caption, else what it imports."""
    if docstring := _DOCSTRING.match(text[:1_000]):
        return docstring[1].rstrip(" .")
    announced = _ANNOUNCEMENT.match(situation.steps[step].thought.aim if step in situation.steps else "")
    caption = _CAPTION.search(text[:6_000])
    imported = [name for names in _IMPORTED.findall(text[:3_000]) for name in re.findall(r"\w+", names)][-4:]
    fallback = f"uses {', '.join(imported)}" if imported else ""
    return max((found[1].rstrip(" .:") for found in (announced, caption) if found), key=len, default=fallback)
