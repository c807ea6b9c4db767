# SWE-MeM's span ablation: a monitor that chooses its span, against one that always replaces every step.
dataset: verified
shuffle: true
swemem: {mode: monitor, budget: 32768, recall: false, workspace: false}
arms:
  monitor:
  whole-history:
    swemem:
      monitor: {span: whole}
