# The rollouts of training_loop.sh, for `swemem bench`.
arms: [tool]
shuffle: true
rollouts: 8
workers: 32
round_size: 64 # All of a round's problems, so that workers wait for a slow rollout less often.
instance_cost_limit: 0 # One's own server has no price.
model:
  kwargs: {temperature: 1.0, top_p: 1.0} # Saved log-probs are the old policy only if sampling leaves them as they are.
swemem:
  budget: 32768
  save_token_ids: true
