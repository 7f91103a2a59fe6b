# env.instruction and env.opponent_instruction prompt the two players apart.
extends: grpo_shaped
summary: Rock-paper-scissors and the prisoner's dilemma against a script or env.opponent_model, with move frequencies.
systems: [LLM repeated-games study]
family: Benchmarks and studies
basis: abstract
departs: The second player is a script until you set `env.opponent_model`.
env: game
env_options: {game: [rock_paper_scissors, prisoners_dilemma]}
