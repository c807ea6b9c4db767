# SWE-MeM's workflow-only set-up: the monitor, in 32,768 tokens.
model:
  model_class: swemem_plugin.harness.mini.Model
  swemem:
    mode: monitor
    budget: 32768
    recall: false
    workspace: false
