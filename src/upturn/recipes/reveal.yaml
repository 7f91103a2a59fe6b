extends: pag
summary: Alternate writing code and testing it, with a reward for each kind of turn.
systems: [ReVeal]
family: Several roles
basis: abstract
departs: The checker tries programs of its own on the examples, and earns for a true word, not for each valid test.
env: code
agent: {attempts: 3, tests: 1}
rewards: {verdict: {bonus: 0.0}, outcome: {use: verdict}}
