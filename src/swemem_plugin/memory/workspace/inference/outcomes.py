"""Which of a call's actions took effect. An exit code speaks only for the last, and some harnesses give none."""

import re
from collections.abc import Iterator, Sequence

from swemem_plugin.memory.actions import Action
from swemem_plugin.memory.actions.programs import program_words
from swemem_plugin.memory.actions.results import CallResult

EDITOR_COMMANDS = ("create", "insert", "edit", "str_replace", "undo_edit")
_REFUSED = re.compile(
    r"No replacement was performed|Your proposed edit has introduced|Your edit was not applied|Usage: |No file open"
    r"|Your search and replace|Please always provide EXACTLY ONE action|File already exists at|Invalid `|Parameter `"
    r"|Tool call error|Error:|ERROR:|The (?:path|parent directory) .* (?:not|is a dir)|No edit history|Ran into "
    r"|apply_patch verification failed|[Ii]nvalid (?:patch|hunk)|Failed to |Script error|Commands not executed"
)
_NEVER_RAN = re.compile(
    r"\S*sh: (?:-c: |eval: )?(?:line )?\d+: (?:[Ss]yntax error|unexpected EOF)|Please always provide EXACTLY"
)
_GIT_ERROR = r"(?:error|fatal): "
_PATCH_ERROR = r"patch: \*\*\*|.*[Hh]unks? (?:#\d+ )?(?:FAILED|ignored)|can't find file to patch|apply_patch |Invalid "
_QUIET = {
    "cd",
    "echo",
    "printf",
    "write",
    "edit",
    "patch",
    "cp",
    "mv",
    "rm",
    "mkdir",
    "chmod",
    "export",
    "read",
    "source",
}
"""Kinds that say so when they fail."""


def taking_effect(actions: Sequence[Action], result: CallResult) -> Iterator[tuple[Action, bool]]:
    """The actions that ran without an error, each with whether that is sure."""
    said = [line.text[:300] for line in result.lines if line.text]
    if has_never_run(result):
        return
    has_failed, is_sure, depth = False, True, 0
    for action in actions:
        if not action.pipeline or action.options[0] in EDITOR_COMMANDS:
            is_refused = any(_REFUSED.match(line.text) for line in result.lines[:8] if not line.path)
            if action.kind in ("read", "search") or not (result.has_failed or is_refused):
                yield action, True
            continue
        first = action.pipeline[0]
        depth += (first.words[0] in ("if", "for", "while", "case")) - (first.words[0] in ("fi", "done", "esac"))
        if (first.follows == "&&" and has_failed) or (first.follows == "||" and not has_failed and is_sure):
            continue
        is_sure = is_sure or not first.follows
        has_failed = _has_complained(action, said)
        if not has_failed:
            yield action, is_sure and depth <= 0
        # Whether a test or a search succeeded, and so let the next command run, shows only in the exit code.
        is_sure &= (
            action.kind in _QUIET
            or action.kind.startswith("git")
            or has_failed
            or (result.exit_code == 0 and not any(a.pipeline and a.pipeline[0].follows == "||" for a in actions))
        )


def has_never_run(result: CallResult) -> bool:
    """Whether the shell or the harness refused the whole call."""
    return any(_NEVER_RAN.match(line.text[:300]) for line in [line for line in result.lines[:20] if line.text][:3])


def _has_complained(action: Action, said: Sequence[str]) -> bool:
    command = (
        action.pipeline[-1]
        if action.kind in ("run", "patch", "edit") and action.pipeline[0].words[0] in ("cat", "echo", "printf")
        else action.pipeline[0]
    )
    program, *words = program_words(command)
    # Compiling a pattern costs more than all the rest, and most outputs hold nothing that it could match.
    starts = (f"{program}: ", '  File "', "error: ", "fatal: ", "No ")
    if action.kind != "patch" and not any(x.startswith(starts) or "sh: " in x or ": can't open" in x for x in said):
        return False
    targets = "|".join(map(re.escape, [program, *command.outputs]))
    errors = [rf"\S*sh: (?:line \d+: |\d+: )?(?:{targets}): "]
    if action.kind == "patch":
        errors += [_GIT_ERROR, _PATCH_ERROR if program != "patch" else r"(?!)"]
    elif action.kind == "run":
        script = re.escape(next((word for word in words if word.endswith(".py")), "<").rpartition("/")[2])
        errors += [rf'  File "(?:\S*/)?{script}\S*", line \d+$', r"\S+: can't open file"]
    elif program == "git":
        errors += [
            _GIT_ERROR + "(?:pathspec|not a git|Your local|unable|bad|invalid|ambiguous)",
            "No stash entries",
            "No local changes",
        ]
    elif program == "sed":
        errors += [r"sed: (?!can't read)"] + [rf"sed: can't read {re.escape(word)}:" for word in words[-1:]]
    elif program != "rm":
        errors += [rf"{re.escape(program)}: .*{re.escape(word[:200])}" for word in words[-2:]]
    failure = re.compile("|".join(errors))
    return any(map(failure.match, said))


def has_raised(script: str, result: CallResult) -> bool:
    """Whether a traceback passes through the script of this name."""
    frame = re.compile(
        rf'  File "(?:\S*/)?(?:{re.escape(script.rpartition("/")[2]) or "<stdin>|<string>"})", line \d+, in'
    )
    return any(frame.match(line.text) for line in result.lines)


def all_hunks_failed(result: CallResult, files: int) -> bool:
    """`patch` also leaves a file alone when it cannot parse the patch."""
    failed = r"(\d+) out of \1 hunks? (?:FAILED|ignored)|patch: \*\*\*\* malformed"
    return sum(bool(re.match(failed, line.text)) for line in result.lines) >= files


def patch_has_failed(result: CallResult) -> bool:
    return any(re.match(_PATCH_ERROR, line.text) for line in result.lines)
