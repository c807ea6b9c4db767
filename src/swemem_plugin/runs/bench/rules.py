"""Each data set's own rules for grading: the commands that test a patch, and the verdict on their output.

SWE-smith needs swebench 4 and SWE-Gym is a fork of swebench 2, so neither installs beside swebench 5. This file is
therefore a script that any Python can run, and imports nothing of the plugin's.

    python rules.py MAKER

Each line of input is `["plan" or "judge", rows]` in JSON, and gets a line with the answer for each row. A row to judge
also has `log`, a path.
"""

import json
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

Row = dict[str, Any]
_GIT_APPLY = ["git apply --verbose", "git apply --verbose --reject", "patch --batch --fuzz=5 -p1 -i"]


def _plan(apply: list[str], script: str, seconds: int = 1_800, before: str = "true", after: str = "true") -> Row:
    """`apply` lists the ways to apply the file `$patch`, of which the first that succeeds counts."""
    ways = " || ".join(f'{{ {command} "$patch"; }}' for command in apply)
    return {"prepare": before, "apply": f"{{ {ways}; }} && {{ {after}; true; }}", "script": script, "seconds": seconds}


def _script(*lines: str) -> str:
    return "\n".join(["#!/bin/bash", "set -uxo pipefail", *lines, ""])


def _prediction(row: Row) -> Row:
    """The graders only ask whether there is a patch."""
    return {"instance_id": row["instance_id"], "model_patch": "applied"}


class SwebenchRules:
    """swebench 5, whose rows bring their scripts."""

    def __init__(self) -> None:
        from swebench.harness.grading import get_eval_report
        from swebench.harness.run_evaluation import GIT_APPLY_CMDS
        from swebench.harness.utils import make_test_spec

        self._report, self._apply, self._spec = get_eval_report, GIT_APPLY_CMDS, make_test_spec

    def plan(self, row: Row) -> Row:
        spec = self._spec(row)
        if spec.image_assets.get("test_patch") or spec.image_assets.get("patch"):
            raise ValueError("its tests need image_assets, which only `evaluation: docker` fetches")
        first, *others = self._apply
        retries = [f"git checkout -- . ; git clean -fd; {command}" for command in others]
        return _plan([first, *retries, "git apply --check --reverse"], spec.eval_script)

    def judge(self, row: Row) -> Row:
        return self._report(self._spec(row), _prediction(row), row["log"], True)[row["instance_id"]]


class RebenchRules:
    """SWE-rebench, whose rows name their commands and one of swebench's parsers. This follows its swebench fork."""

    def __init__(self) -> None:
        from swebench.harness import constants
        from swebench.harness.log_parsers import PARSER_REGISTRY
        from unidiff import PatchSet

        self._constants, self._parsers, self._files = constants, PARSER_REGISTRY, PatchSet

    def plan(self, row: Row) -> Row:
        config, files = row["install_config"], self._files(row["test_patch"])
        if config["log_parser"] not in self._parsers:
            raise ValueError(f"swebench has no parser named {config['log_parser']}")
        command = config["test_cmd"] if isinstance(config["test_cmd"], str) else " ".join(config["test_cmd"])
        existing = [file.source_file[2:] for file in files if file.source_file.startswith("a/")]
        kept = [file.path for file in files if not file.is_removed_file]
        tests = [path for path in kept if not path.endswith(tuple(self._constants.NON_TEST_EXTS))]
        if row["repo"] == "django/django":  # Its runner takes modules.
            tests = [path.removeprefix("tests/").removesuffix(".py").replace("/", ".") for path in tests]
        script = _script(
            # Later images keep conda in the first place.
            "source /opt/conda/etc/profile.d/conda.sh || source /opt/miniconda3/bin/activate",
            "conda activate testbed",
            "cd /testbed",
            *(config.get("eval_commands") or ()),
            "git config --global --add safe.directory /testbed",
            "" if row.get("image_name") else config.get("install") or "",  # As there, a named image is not rebuilt.
            shlex.join(["git", "checkout", row["base_commit"], *existing]),
            f"git apply -v - <<'END_OF_TEST_PATCH'\n{row['test_patch']}\nEND_OF_TEST_PATCH",
            f": '{self._constants.START_TEST_OUTPUT}'",
            f"{command} {shlex.join(tests)}",
            f": '{self._constants.END_TEST_OUTPUT}'",
        )
        return _plan(_GIT_APPLY, script)

    def judge(self, row: Row) -> Row:
        log = Path(row["log"]).read_text(encoding="utf-8")
        output = log.partition(self._constants.START_TEST_OUTPUT)[2].partition(self._constants.END_TEST_OUTPUT)[0]
        parsed = self._parsers[row["install_config"]["log_parser"]](output, None)
        statuses = {name.partition(" ")[0]: status for name, status in parsed.items()}  # The rows' names end there.
        wanted = row["FAIL_TO_PASS"] + row["PASS_TO_PASS"]
        return {"resolved": all(statuses.get(name, "FAILED") not in ("FAILED", "ERROR") for name in wanted)}


class SmithRules:
    """SWE-smith. A task is a branch whose last commit removes the failing tests."""

    def __init__(self) -> None:
        from swesmith import constants
        from swesmith.harness.grading import get_eval_report
        from swesmith.profiles import registry

        self._constants, self._report, self._profiles = constants, get_eval_report, registry

    def plan(self, row: Row) -> Row:
        profile = self._profiles.get_from_inst(row)
        failing, passing = profile.get_test_files(row)
        start, end = self._constants.TEST_OUTPUT_START, self._constants.TEST_OUTPUT_END
        script = _script("cd /testbed", f": '{start}'", profile.get_test_cmd(row)[0], f": '{end}'")
        restore = shlex.join(["git", "checkout", "--", *failing, *passing]) if failing or passing else "true"
        return _plan(self._constants.GIT_APPLY_CMDS, script, profile.timeout, "git checkout HEAD~1", restore)

    def judge(self, row: Row) -> Row:
        return self._report(_prediction(row), row, row["log"])


class GymRules:
    """SWE-Gym. Its `make_test_spec` is passed over, since that downloads what only building an image needs."""

    def __init__(self) -> None:
        from swebench.harness.constants import MAP_REPO_VERSION_TO_SPECS
        from swebench.harness.grading import get_eval_report
        from swebench.harness.test_spec import make_eval_script_list

        self._specs, self._report, self._lines = MAP_REPO_VERSION_TO_SPECS, get_eval_report, make_eval_script_list

    def plan(self, row: Row) -> Row:
        specs = self._specs[row["repo"].lower()][row["version"]]
        lines = self._lines(row, specs, "testbed", "/testbed", row["base_commit"], row["test_patch"])
        return _plan(["git apply --allow-empty -v", _GIT_APPLY[-1]], _script("set +u", *lines))

    def judge(self, row: Row) -> Row:
        return self._report(SimpleNamespace(**row), _prediction(row), row["log"], True)[row["instance_id"]]


def _answer(rule: Callable[[Row], Row], row: Row) -> Row:
    try:
        return rule(row)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}


def main(maker: str) -> None:
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # The makers' code prints.
        rules = {"swebench": SwebenchRules, "rebench": RebenchRules, "smith": SmithRules, "gym": GymRules}[maker]()
        for action, rows in map(json.loads, sys.stdin):
            print(json.dumps([_answer(getattr(rules, action), row) for row in rows]), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
