# SWE-MeM's set-up: the compress tool alone, in 32,768 tokens.
model:
  model_class: swemem_plugin.harness.mini.Model
  swemem:
    mode: tool
    budget: 32768
    recall: false
    workspace: false
