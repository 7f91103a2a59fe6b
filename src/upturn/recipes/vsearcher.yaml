extends: grpo
summary: Train one agent to look into images and to search text, on the questions that it only sometimes solves.
systems: [VSearcher]
family: Images and screens
basis: abstract
departs: >-
  Looking and searching are separate tasks here, a zoom stands in for image search, and a local corpus for the web.
  Questions are hardened by more hops.
env: mixture
env_options:
  mix:
    boards: {name: zoom, count: 12}
    pages: {name: search, hops: [2], pages: 200, walks: 100}
curriculum: {use: screened, tasks: 128}
