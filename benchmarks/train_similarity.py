"""How often the summarizer's reward ranks a near-identical command above an unrelated one.

    python -m benchmarks.train_similarity CORPUS

Every command is a recorded one. Near-identical: another command of the same run, not equal to it, whose characters
match by 90% or more (difflib, which the reward does not use). Unrelated: a command from a run on another repository
that matches by less than that. A tie counts as a miss.
"""

import random
import re
import sys
import time
from collections import defaultdict
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from swemem_plugin.memory.actions import command_of, reply_actions, script_actions
from swemem_plugin.memory.core.messages import calls_of
from swemem_plugin.runs.readers import find_trajectories, read_runs
from swemem_plugin.runs.train.similarity import similarity

LOOK_AHEAD = 15
LEADING_CD = re.compile(r"^cd \S+ && ")


def commands_of(run):
    """Shell commands and text-mode editor commands, without a leading cd."""
    for at in run.replies:
        reply = run.history[at]
        texts = [(call.arguments or {}).get("command", "") for call in calls_of(reply) if call.name == "bash"]
        for text in texts if reply.get("tool_calls") else [command_of(reply)]:
            if text and not text.startswith("{"):
                yield LEADING_CD.sub("", text)


@cache
def is_near(one, other):
    if 2 * min(len(one), len(other)) < 0.9 * (len(one) + len(other)):
        return False
    matcher = SequenceMatcher(None, one, other)
    return matcher.quick_ratio() >= 0.9 and matcher.ratio() >= 0.9


def triples(runs, same_program):
    rng, pools = random.Random(0), defaultdict(list)
    for repository, commands in runs:
        for command in commands:
            pools[command.split()[0] if same_program else ""].append((repository, command))
    for repository, commands in runs:
        for place, command in enumerate(commands):
            near = next((other for other in commands[place + 1 :][:LOOK_AHEAD] if is_near(command, other)), None)
            if not near:
                continue
            drawn = rng.choices(pools[command.split()[0] if same_program else ""], k=20)
            far = next((other for where, other in drawn if where != repository and not is_near(command, other)), None)
            if far:
                yield command, near, far


def main(corpus):
    recorded = list(read_runs(find_trajectories([corpus]), print))
    replies = [run.history[at] for run in recorded for at in run.replies]
    began = time.process_time()
    parsed = [actions for actions in map(reply_actions, replies) if actions]
    perfect = sum(similarity(actions, actions) > 0.999 for actions in parsed)
    each = (time.process_time() - began) / len(replies) * 1000
    print(f"{len(parsed):,} of {len(replies):,} replies have an action; {perfect:,} score 1 against themselves")
    print(f"{each:.2f} ms of CPU to parse and score one")

    runs = [(run.instance_id.partition("__")[0], list(dict.fromkeys(commands_of(run)))) for run in recorded]
    for same_program in (False, True):
        found = list(triples(runs, same_program))
        for prefix in ("", "cd /testbed && "):
            scores = [
                [similarity(script_actions(prefix + other), script_actions(prefix + command)) for other in others]
                for command, *others in found
            ]
            won = sum(near > far for near, far in scores) / len(scores)
            near, far = (sum(column) / len(column) for column in zip(*scores, strict=True))
            against = "the same program" if same_program else "any program"
            print(
                f"unrelated with {against:16} {prefix or 'no cd':15} {won:6.1%} of {len(found):,}; "
                f"mean score {near:.2f} near, {far:.2f} unrelated"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
