extends: dpo
summary: DPO on whole episodes, in which earlier turns weigh more.
systems: [DMPO]
family: Offline data and preferences
basis: code
departs: The rewards say which of two episodes is better.
update: {discount: 0.7}
