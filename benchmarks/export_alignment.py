"""How well the misalignment rule tells a summary of the right steps from one of other steps.

    python -m benchmarks.export_alignment CORPUS

The corpus holds no summaries, so the agent's own thoughts during ten steps stand in for one,
and are taken out of the steps. They hold few names, so the figures are also given for those that hold ten or more.
"""

import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from swemem_plugin.memory.actions import command_of, readable_text, split_action
from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.memory.policies.evidence import names_in
from swemem_plugin.runs.dataset.quality import Rules, is_misaligned
from swemem_plugin.runs.readers import find_trajectories, read_runs

SPAN = 10


def main(corpus):
    verdicts = defaultdict(list)
    for run in read_runs(find_trajectories([corpus]), sys.exit):
        steps = [run.history[start:end] for start, end in pairwise([0, *run.replies, len(run.history)])]
        if len(steps) <= 3 * SPAN:
            continue
        names = [names_in("\n".join(map(readable_text, steps[0])))]
        for reply, *results in steps[1 : 3 * SPAN + 1]:
            names.append(names_in("\n".join([command_of(reply), *map(readable_text, results)])))
        for written in range(1, 3 * SPAN, SPAN):
            summary = names_in("\n".join(split_action(text_of(step[0]))[0] for step in steps[written : written + SPAN]))
            for claimed in range(1, 3 * SPAN, SPAN):
                inside, outside = names[claimed : claimed + SPAN], names[1:claimed] + names[claimed + SPAN :]
                masked = is_misaligned(summary, names[0], inside, outside, Rules())
                title = "Its own range" if claimed == written else "Another range of the same run"
                verdicts[title].append(masked)
                if len(summary - names[0]) >= 10:
                    verdicts[f"{title}, ten names or more"].append(masked)
    for title, masks in sorted(verdicts.items()):
        print(f"{title}: {sum(masks)} of {len(masks)} masked ({sum(masks) / len(masks):.0%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "long")
