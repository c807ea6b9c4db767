# CoMem's k-step-off schedule: the whole history, summarized every 4 steps and swapped in 4 steps later.
agent:
  swemem:
    mode: background
    budget: 32768
    recall: false
    workspace: false
    background:
      every: 4
      lag: 4
      reads: history
      max_tokens: 2048
      swap: at_once
