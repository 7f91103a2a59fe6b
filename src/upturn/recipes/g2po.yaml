extends: gigpo
summary: Value each observation by the episodes that pass through it, and credit a turn by the one that it leads to.
systems: [G2PO]
family: Turn credit
basis: code
departs: The end of an episode is worth its reward, so partial rewards count. `success_value` gives the authors' rule.
credit: {use: state_graph}
