extends: ppo
summary: Move a pointer by offsets and click in one action, under randomised looks, and learn it by PPO after a cold start.
systems: [Player-1]
family: Images and screens
basis: abstract
departs: >-
  One simulated app in sixteen looks stands in for its sixteen games. No key is held, and only the pointer's place is
  randomised, not its speed.
env: gui
env_options: {pointer: true, looks: 16}
