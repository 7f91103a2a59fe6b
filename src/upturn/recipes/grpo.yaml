summary: Compare the episodes of a task with each other, and take a clipped policy-gradient step (Shao et al., 2024).
systems: [GRPO]
family: Episode credit
basis: others
departs: A group of one is not trained on. Format and turn cost are small rewards beside the verdict. The KL term is off.
env: sql
curriculum: {use: shuffled}
agent: {use: tool_loop}
explorer: {use: independent}
rewards:
  verdict: {use: verdict, weight: 1.0}
  format: {use: format, weight: 0.1}
  turn_cost: {use: turn_cost, weight: 0.02}
credit: {use: group}
loss:
  policy: {use: clipped, low: 0.2, high: 0.2, reduce: episode}
  kl: {use: kl, weight: 0.0, reduce: episode}
update: {use: policy_gradient}
