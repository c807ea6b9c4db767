# SWE-MeM's trigger ablation: a monitor that also compresses proactively, against one driven only by the budget.
dataset: verified
shuffle: true
swemem: {mode: monitor, budget: 32768, recall: false, workspace: false}
arms:
  monitor:
  threshold-only:
    swemem:
      monitor: {judge_share: 0}
