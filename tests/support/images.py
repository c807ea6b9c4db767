"""A tiny image with a real repository, and a task in it as each data set would publish it."""

import re
import shutil
import subprocess
from pathlib import Path

_PROGRAMS = ("bash", "sh", "git", "patch", "timeout", "base64", "cat", "sed", "sleep", "env")
# It reports as pytest does with -rA and --verbose.
_TESTS = ". ./calc.sh; for t in tests/*.sh; do . $t && is=PASSED || is=FAILED; echo $t $is; echo $is $t; done"
_FILES = {
    "etc/hosts": "",
    "testbed/calc.sh": "add() { echo $(($1 - $2)); }\n\nzero() { echo 0; }\n",
    "testbed/tests/old.sh": '[ "$(zero)" = 0 ]\n',
    "opt/miniconda3/bin/activate": "conda() { :; }\n",
    # Only the image's own PATH finds it. It needs `localhost`, and a variable that is meant for the agent stops it.
    "opt/own/bin/pytest": f"#!/bin/bash\n[[ $TQDM_DISABLE || $(</etc/hosts) != *localhost* ]] && exit\n{_TESTS}\n",
    ".singularity.d/env/10-docker2singularity.sh": 'export PATH="/opt/own/bin:/usr/bin"\n',
}
TEST_PATCH = """diff --git a/tests/new.sh b/tests/new.sh
new file mode 100644
--- /dev/null
+++ b/tests/new.sh
@@ -0,0 +1 @@
+[ "$(add 1 2)" = 3 ]
"""


def patch(add, zero="0", old="-"):
    lines = [f"-add() {{ echo $(($1 {old} $2)); }}", f"+add() {{ {add}; }}", " "]
    lines += ["-zero() { echo 0; }", f"+zero() {{ echo {zero}; }} # Kept."]
    return "\n".join(["--- a/calc.sh", "+++ b/calc.sh", "@@ -1,3 +1,3 @@", *lines, ""])


SMITH = "mewwts__addict.75284f95"
"""A repository that SWE-smith has a profile for."""
FIX = "echo $(($1 + $2))"
PATCHES = {
    "right": patch(FIX),
    "large": patch(FIX + "; : " + "é'$x'" * 40_000),
    "wrong": patch("echo $(($1 * $2))"),
    "breaking": patch(FIX, zero="1"),
    "stale": patch(FIX, old="/"),
    "empty": "",
}
VERDICTS = dict.fromkeys(PATCHES, "unresolved") | {"right": "resolved", "large": "resolved", "empty": "empty_patch"}


def unpack_image(root):
    """The few programs that grading needs, with their libraries."""
    programs = [shutil.which(name, path="/usr/bin:/bin") for name in _PROGRAMS]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    for source, target in [
        *((one, f"usr/bin/{Path(one).name}") for one in programs),
        *((one, one[1:]) for one in libraries),
    ]:
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / target)
    for path, text in _FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "opt/own/bin/pytest").chmod(0o755)
    (root / "bin").symlink_to("usr/bin")
    (root / "root").mkdir()
    commit = "git add -A; git -c user.name=a -c user.email=a@localhost commit -qm"
    history = f"git init -q -b main; {commit} Start; git checkout -qb smith; git apply; {commit} Tests; "
    history += (
        f"rm tests/new.sh; {commit} 'No tests'; for name in {' '.join(PATCHES)}; do git branch {SMITH}.$name; done"
    )
    subprocess.run(f"{history}; git checkout -q main", shell=True, cwd=root / "testbed", input=TEST_PATCH.encode())
    return root


def _row(instance_id):
    return {
        "instance_id": instance_id,
        "problem_statement": "add subtracts.",
        "repo": "demo/calc",
        "base_commit": "main",
        "version": "1.0",
        "test_patch": TEST_PATCH,
        "FAIL_TO_PASS": ["tests/new.sh"],
        "PASS_TO_PASS": ["tests/old.sh"],
    }


def swebench_task(instance_id):
    script = f"cd /testbed\ngit apply -v - <<'EOF'\n{TEST_PATCH}EOF\n"
    script += f": '>>>>> Start Test Output'\n{_TESTS}\n: '>>>>> End Test Output'\n"
    rules = {"eval_script": script, "log_parser": "parse_log_pytest", "eval_type": "pass_and_fail"}
    return _row(instance_id) | rules | {"image": "owner/calc:latest"}


def rebench_task(instance_id):
    config = {"install": "true", "test_cmd": "pytest", "log_parser": "parse_log_pytest", "eval_commands": None}
    return _row(instance_id) | {"install_config": config, "docker_image": "owner/calc", "image_name": "owner/calc"}


def gym_task(instance_id):
    return _row(f"facebookresearch__hydra-{instance_id}") | {"repo": "facebookresearch/hydra"}


def smith_task(instance_id):
    row = _row(f"{SMITH}.{instance_id}") | {"repo": f"swesmith/{SMITH}", "image_name": "owner/calc"}
    return {column: value for column, value in row.items() if column not in ("base_commit", "version", "test_patch")}
