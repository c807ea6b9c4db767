# CoMem's comparison: the full context against its fixed schedule, and against this plugin's defaults.
# Serve the summarizer apart from the agent. The paper's k (every and lag) is 4 for GLM-4.7, and 2 for the others.
dataset: verified
shuffle: true
swemem:
  mode: background
  budget: 32768
  summarizer:
    model: hosted_vllm/Qwen/Qwen3-4B-Instruct-2507
    api_base: http://localhost:8001/v1
arms:
  full:
  comem:
    swemem:
      recall: false
      workspace: false
      background: {every: 4, lag: 4, reads: history, swap: at_once, max_tokens: 2048}
  background:
