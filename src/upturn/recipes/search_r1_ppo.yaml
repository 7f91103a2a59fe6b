extends: search_r1
summary: The same with a critic, as in the paper's main table.
systems: [Search-R1]
family: Environments
basis: code
departs: The KL term is in the loss.
annotate: {critic: {use: critic}}
credit: {use: token_gae}
update: {mini_batches: 2}
adjust: [{use: whiten}]
