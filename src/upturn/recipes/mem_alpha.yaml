extends: grpo
summary: File a long history, piece by piece, in three stores. A frozen reader then answers from them.
systems: [Mem-alpha]
family: Context and memory
basis: abstract
departs: One question ends an episode. Entries are found by their words.
env: game
env_options: {game: recall}
min_turns: 7
min_reply_tokens: 40
agent: {use: stores}
roles: {agent: {use: frozen}}
rewards: {turn_cost: null}
