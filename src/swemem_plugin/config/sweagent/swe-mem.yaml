# SWE-MeM's set-up: the compress tool alone, in 32,768 tokens.
agent:
  swemem:
    mode: tool
    budget: 32768
    recall: false
    workspace: false
