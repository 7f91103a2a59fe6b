extends: grpo
summary: A control, in which a group's rewards go to its episodes at random. What it gains is not learnt from rewards.
family: Benchmarks and studies
select: [{use: shuffled_rewards}]
