extends: spiral
summary: >-
  One model speaks for every participant, each with its own goal. GAE runs over a role's turns, and then within each.
systems: [OMAR]
family: Several roles
basis: abstract
departs: There are two participants, in a game. A critic reads each one's own context.
annotate: {critic: {use: critic}}
credit: {estimator: {use: bilevel_gae}}
adjust: [{use: whiten}]
