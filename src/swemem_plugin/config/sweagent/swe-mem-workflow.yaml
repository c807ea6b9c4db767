# SWE-MeM's workflow-only set-up: the monitor, in 32,768 tokens.
agent:
  swemem:
    mode: monitor
    budget: 32768
    recall: false
    workspace: false
