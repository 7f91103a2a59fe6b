extends: ragen
summary: RAGEN on Sokoban from the grid alone, with the game's own rewards for each turn.
family: Selection and curricula
departs: A refused move costs 0.1, and `*` stands for `√`.
env: game
env_options: {game: sokoban, view: grid, spare_moves: 2}
rewards:
  verdict: null
  turn_cost: null
  return: {use: turn_signal, name: reward}
  illegal: {use: turn_signal, name: tool_error, weight: -0.1}  # Or a refused move would be cheaper than a real one.
