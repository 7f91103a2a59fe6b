extends: grpo
summary: Follow several matters through one long conversation, with notes in place of the history.
systems: [Interleaved long-term memory benchmark]
family: Benchmarks and studies
basis: abstract
departs: Its kinds of test are one game, `recall`, whose length you set.
env: game
env_options: {game: recall}
min_turns: 7
agent: {use: summary, share: 0.0}
