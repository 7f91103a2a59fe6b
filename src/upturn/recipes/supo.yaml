extends: grpo
summary: When the context fills, write a summary and go on from it. Unfinished episodes are masked.
systems: [SUPO]
family: Context and memory
basis: others
departs: A turn that overflows the context follows the summary, and is not dropped.
env: search
agent: {use: summary, share: 0.95}
select: [{use: finished}]
loss: {policy: {high: 0.28, reduce: token}}
