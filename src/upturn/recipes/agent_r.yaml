extends: expert_iteration
summary: >-
  Search a tree, splice a bad path's first mistake to a reflection and a good path, and fine-tune without the mistake.
systems: [Agent-R]
family: Cold starts and phases
basis: code
departs: The environment's errors find the mistake, and not the policy. A splice is played again, and must succeed.
explorer: {use: recovering}
