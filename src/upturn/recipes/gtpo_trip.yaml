extends: grpo
summary: Normalise each constraint apart, and credit a turn with the change in how well they are met.
systems: [GTPO (TRIP-Bench)]
family: Turn credit
basis: abstract
departs: A shop's desk in place of the travel planner. Each reward is one constraint.
env: service
rewards:
  turn_cost: null
  format: {use: turn_signal, name: malformed, weight: -1.0}
  tools: {use: turn_signal, name: tool_error, weight: -1.0}
  user: {use: turn_signal, name: user_reward}
credit: {use: constraint_changes}
