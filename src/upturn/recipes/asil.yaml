# On a shop's orders, in place of a desktop application.
extends: grpo
summary: See the whole state as JSON, change it with meaningful actions, and be judged on the final state.
systems: [ASIL]
env: service
env_options: {show_state: true}
