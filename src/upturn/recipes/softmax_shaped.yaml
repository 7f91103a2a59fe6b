extends: grpo_shaped
summary: As grpo_shaped, with softmax credit, which keeps a small model from settling on one guess too soon.
family: Episode credit
credit: {use: softmax, scale: 0.25}
