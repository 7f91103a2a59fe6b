# RAGEN's game, marks, rewards and clip. Its filter by the spread of rewards and its critic are not here.
extends: grpo
summary: Sokoban from the grid alone, with the game's own rewards, a higher upper clip, and no groups that all agree.
env: game
env_options: {game: sokoban, view: grid, spare_moves: 2}
rewards:
  verdict: null
  turn_cost: null
  return: {use: signal, name: return}
  illegal: {use: signal, name: illegal, weight: -0.1}  # Or a refused move would be cheaper than a real one.
select: [{use: mixed_outcomes}]
loss: {policy: {high: 0.28}}
