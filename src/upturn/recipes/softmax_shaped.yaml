extends: grpo_shaped
summary: As grpo_shaped, with softmax credit, for tasks on which a small model settles on one guess too soon.
family: Episode credit
credit: {use: softmax, scale: 0.25}
