extends: grpo
summary: See the whole state as JSON, change it with meaningful actions, and be judged on the final state.
systems: [ASIL]
family: Environments
basis: abstract
departs: A shop's orders, in place of desktop applications.
env: service
env_options: {show_state: true}
