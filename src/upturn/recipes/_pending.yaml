# Systems that have no recipe, for the page of methods.
systems:
  - systems: [POPE]
    family: Selection and curricula
    summary: For tasks that are never solved, put the start of a reference solution in the prompt.
    pending: Episodes that start from a guide's turns.
  - systems: [T2PO]
    family: Selection and curricula
    summary: Cut thinking short once its uncertainty settles, and sample a turn again if it is no surer than the last.
    pending: Forcing tokens, and sampling a turn again before the environment sees it.
  - systems: [ReVeal]
    family: Rewards
    summary: Alternate writing code and writing tests for it, with a reward for each kind of turn.
    pending: A solver and a verifier as roles in one episode.
  - systems: [CoSineVerifier]
    family: Rewards
    summary: Train a checker of answers that can run code, and serve it as a reward.
    departs: A checker that needs no tools can be a [judge or a reward model](rewards.md#judges) today.
    pending: Training a verifier as a side model, and serving an agent with its tools.
  - systems: [LMRL-Gym]
    family: Environments
    summary: Games and dialogues for comparing offline and value-based methods.
    departs: "`dialogue_games` has such games, and `archer` learns values off-policy."
    pending: Offline training, which is its point.
  - systems: [Interleaved long-term memory benchmark]
    family: Benchmarks and studies
    summary: Several tasks interleaved in one long conversation, to test memory.
    pending: Chains of tasks in one conversation, and memory outside the context.
