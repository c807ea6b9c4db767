import shutil
import subprocess

import pytest

from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.workspace import Workspace

EDIT = "sed -i 's/return sorted(parts)/return list(parts)/' shares.py"
CHANGE = {"shares.py": ("modified", ["    return sorted(parts)"], ["    return list(parts)"])}


def after(project, *commands):
    project.looking.begin()
    project.act(*commands)
    changes = project.seen()
    assert changes.looked, project.looking.failure
    return changes


def told(changes):
    return {file.path: (file.status, file.removed, file.added) for file in changes.files}


def snapshot(root):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [root, *root.rglob("*")]}


def test_the_block_shows_the_change_and_names_new_files(project):
    text = after(project, EDIT, "echo 'print(1)' > repro.py").text(500)
    assert text.splitlines() == [
        "## Changes in the workspace since the run began, read after step 2",
        "--- shares.py (step 1)",
        "@@ line 6 @@ def divide(total, weights):",
        " def settle(parts, total):",
        "     if sum(parts.values()) != total:",
        "         raise Unbalanced(total)",
        "-    return sorted(parts)",
        "+    return list(parts)",
        "New files: repro.py (step 2)",
    ]


def test_no_change_is_one_line(project):
    text = after(project, "sed -i 's/absent/x/' shares.py", "touch long.py").text(500)
    assert text == "No file differs from when the run began (read after step 2)."


def test_new_files_alone_are_said_to_be_no_edit(project):
    assert "No file that was there before is edited now." in after(project, "touch repro.py").text(500)


def test_the_user_s_earlier_work_stays_out(project):
    project.shell("sed -i '1i # mine' shares.py long.py; echo a > notes.txt; echo b > staged.txt; git add staged.txt")
    changes = after(project, EDIT, "git add -A")
    assert told(changes) == CHANGE
    assert (changes.files[0].hunks[0].old_start, "mine" in changes.text(500)) == (7, False)


def test_undoing_the_user_s_work_is_a_change(project):
    project.shell("sed -i '100i # mine' long.py; rm shares.py")
    assert told(after(project, "git checkout .")) == {
        "long.py": ("modified", ["# mine"], []),
        "shares.py": ("new", [], []),
    }


@pytest.mark.parametrize("then", ["git add -A", "git commit -qam fix", "git checkout -qb fix && git commit -qam fix"])
def test_a_change_stays_one_when_it_is_staged_or_committed(project, then):
    changes = after(project, EDIT, then)
    assert told(changes) == CHANGE
    assert ("HEAD has moved from main" in changes.text(500)) == ("commit" in then)


def test_a_stashed_change_is_gone_until_it_is_popped(project):
    changes = after(project, EDIT, "git stash")
    assert not changes.files
    assert "stash since step 2: your changes to shares.py" in changes.text(500)
    project.act("git stash pop")
    assert (told(project.seen()), project.seen().notes) == (CHANGE, ())


def test_another_branch_s_files_are_changes(project):
    project.shell(f"git checkout -qb other && {EDIT} && git commit -qam other && git checkout -q main")
    assert told(after(project, "git checkout -q other")) == CHANGE


def test_renames_deletions_modes_and_binary_files(project):
    project.shell("printf 'a\\0b' > logo.png; echo x > old.txt; echo y > run.sh; git add -A; git commit -qm more")
    commands = EDIT, "git mv shares.py parts.py", "printf 'a\\0c' > logo.png", "rm old.txt", "chmod +x run.sh"
    changes = after(project, *commands, "mv long.py short.py")
    assert told(changes) == {
        "parts.py": ("renamed", *CHANGE["shares.py"][1:]),
        "logo.png": ("modified", [], []),
        "run.sh": ("modified", [], []),
        "old.txt": ("deleted", [], []),
        "long.py": ("deleted", [], []),
        "short.py": ("new", [], []),
    }
    assert all(fact in changes.text(500) for fact in ("renamed from shares.py", "Binary", "100755"))


@pytest.mark.parametrize("name", ["a b.py", "é 字.py", 'q"uo\\te', "new\nline", "tab\t", "-rf", "x b/y", "$(touch z)"])
def test_odd_file_names(project, name):
    (project.root / name).parent.mkdir(exist_ok=True)
    (project.root / name).write_text("old\n")
    project.shell("git add -A && git commit -qm odd")
    project.looking.begin()
    (project.root / name).write_text("new\n")
    (project.root / f"{name}2").write_text("")
    project.act("true")
    assert told(project.seen()) == {name: ("modified", ["old"], ["new"]), f"{name}2": ("new", [], [])}
    assert len(project.seen().text(500).splitlines()) == 6


def test_text_that_looks_like_a_diff_or_is_not_utf_8(project):
    changes = after(project, r"printf -- '++ b/x\ndiff --git a/y b/y\ncaf\351\r\n' >> shares.py")
    assert told(changes) == {"shares.py": ("modified", [], ["++ b/x", "diff --git a/y b/y", "caf\ufffd"])}


@pytest.mark.parametrize("then", ["true", "git add -A", "git add -A && git commit -qm all"])
def test_a_secret_that_was_never_printed_stays_out(project, then):
    project.shell("echo KEY=hunter2 > .env; echo KEY=hunter2 > gone.env")
    changes = after(project, "cp .env copy.env; rm gone.env; echo x >> .env", then)
    assert {file.path: file.status for file in changes.files} == {
        ".env": "modified",
        "copy.env": "new",
        "gone.env": "deleted",
    }
    assert "hunter2" not in repr(changes)


def test_an_ignored_file_is_told_from_the_history_and_is_never_new(project):
    project.shell("echo local.py > .gitignore; echo 'debug = False' > local.py")
    changes = after(project, "cat local.py", "sed -i s/False/True/ local.py")
    assert told(changes) == {"local.py": ("modified", ["debug = False"], ["debug = True"])}
    assert "--- local.py (inferred from your commands; step 2)" in changes.text(500)
    project.act("rm .gitignore")
    assert project.seen().file("local.py").status == "modified"


def test_a_repository_without_commits(project):
    project.shell("rm -rf .git && git init -q && git add long.py")
    changes = after(project, "cat shares.py", EDIT, "touch new.py")
    assert told(changes) == CHANGE | {"new.py": ("new", [], [])}


def test_a_run_that_starts_in_a_subfolder(project):
    project.directory = project.root / "docs"
    project.directory.mkdir()
    changes = after(project, EDIT.replace("shares", "../shares"))
    assert (told(changes), changes.files[0].steps) == (CHANGE, (1,))


@pytest.mark.parametrize(
    "set_up",
    [
        "git worktree add -q ../tree",
        "git clone -q . ../tree && git -C ../tree update-index --split-index",
        "git init -q --object-format=sha256 ../tree && cp *.py ../tree && cd ../tree && git add . && git commit -qm a",
        "git clone -qc core.autocrlf=true -c diff.noprefix=true -c color.ui=always . ../tree",
    ],
)
def test_other_kinds_of_checkout(project, set_up):
    project.shell(set_up)
    project.directory = project.root.with_name("tree")
    assert told(after(project, EDIT, "touch long.py")) == CHANGE


def test_nothing_is_written_and_no_program_of_the_config_runs(project, tmp_path):
    trap = tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\ncat\n")
    trap.chmod(0o755)
    project.shell("git clone -q . ../inner && git -c protocol.file.allow=always submodule -q add ../inner inner")
    project.shell("printf '* diff=d\\nlong.py filter=a=b\\n' | tee .gitattributes inner/.gitattributes")
    project.shell("git add -A && git commit -qm traps")
    keys = "diff.external diff.d.command diff.d.textconv core.fsmonitor core.pager filter.a=b.clean filter.a=b.process"
    for folder in (".", "inner"):
        project.shell(f"for key in {keys}; do git -C {folder} config $key {trap}; done")
    shutil.copy(trap, project.root / ".git/hooks/post-index-change")
    project.environment["GIT_EXTERNAL_DIFF"] = str(trap)

    project.looking.begin()
    project.act(EDIT, "echo decrypted >> long.py; echo x >> inner/long.py")
    before = snapshot(project.root)
    changes = project.seen()

    assert snapshot(project.root) == before
    assert not (tmp_path / "sprung").exists()
    assert told(changes) == CHANGE | {"long.py": ("modified", [], []), "inner/long.py": ("modified", [], ["x"])}
    project.shell("git diff")
    assert (tmp_path / "sprung").exists()


def test_a_read_only_git_folder(project):
    project.shell("chmod -R a-w .git")
    try:
        assert told(after(project, EDIT)) == CHANGE
    finally:
        project.shell("chmod -R u+w .git")


def test_an_enormous_diff_is_bounded_and_hides_no_other_file(project):
    changes = after(project, "seq 400000 >> long.py", EDIT, "mkdir build && cd build && seq 3000 | xargs touch")
    text = changes.text(1_000)
    assert count_text(text) <= 1_000
    assert changes.file("long.py").doubts
    assert all(part in text for part in ("--- long.py", "+    return list(parts)", "New files: build/1,", " more"))


def test_the_user_s_enormous_change_is_not_taken_for_the_agent_s(project):
    project.shell("seq 9000 >> long.py")
    assert told(after(project, "sed -i 1d long.py")) == {"long.py": ("modified", [], [])}


def test_the_agent_s_shell_is_left_as_it_was(project):
    def in_the_same_shell(command):
        state = "{ pwd; umask; trap; shopt -po; declare -p | grep -Ev ' (_|BASH\\w*|PIPESTATUS)='; }"
        output = project.shell(f"{state} >../a; {command}\n{state} >../b")
        assert output.startswith("swemem-look\n") and output.isascii()
        return output

    project.looking = Workspace(in_the_same_shell)
    assert told(after(project, EDIT)) == CHANGE
    assert project.shell("diff ../a ../b") == ""


def test_one_look_serves_until_the_history_grows(project):
    commands = []
    project.looking = Workspace(lambda command: commands.append(command) or project.shell(command))
    assert after(project, EDIT) is project.seen()
    project.act("true")
    assert (project.seen().step, len(commands)) == (2, 3)


def timing_out(command):
    raise subprocess.TimeoutExpired("sh", 1)


@pytest.mark.parametrize("fault", ["no repository", "no git", "timeout", "garbage", "cut", "lost later"])
def test_a_failed_look_falls_back_to_the_history_and_says_so(project, tmp_path, fault):
    for program in ("sh", "head", "base64"):
        (tmp_path / program).symlink_to(shutil.which(program))
    runners = {
        "no git": lambda command: project.shell(f"PATH={tmp_path}; {command}"),
        "timeout": timing_out,
        "garbage": lambda command: "swemem-look\n???a\nswemem-look",
        "cut": lambda command: project.shell(command)[:60],
    }
    workspace = Workspace(runners.get(fault, project.shell))
    project.shell("rm -rf .git" if fault == "no repository" else "true")
    workspace.begin()
    project.shell("rm -rf .git")
    project.act("cat shares.py", EDIT)
    changes = workspace.changes(project.view)
    assert (changes.looked, told(changes)) == (False, CHANGE)
    assert workspace.failure
    assert changes.text(500).startswith("## Changes up to step 2, inferred from your commands")


def test_a_look_corrects_what_the_history_implied(project):
    project.looking.begin()
    project.act("cat shares.py", EDIT)
    project.shell("sed -i 's/list(parts)/tuple(parts)/' shares.py")
    changes = project.seen()
    [excerpt] = project.looking.known(project.view, "shares.py")
    assert list(excerpt.lines) == (project.root / "shares.py").read_text().splitlines()
    assert [changes.is_gone("shares.py", f"return {name}(parts)") for name in ("sorted", "list", "tuple")] == [
        True,
        True,
        False,
    ]
