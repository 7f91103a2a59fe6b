extends: grpo
summary: Cut thinking short once its uncertainty settles, and draw a turn again if it is as sure as the last.
systems: [T2PO]
family: Trees and other explorers
basis: code
departs: Uncertainty is the sampled tokens' surprise. That and the rule for thinking are readings.
explorer: {use: unsettling}
