# These systems differ from GRPO in where the work runs, which the params say: see docs/scale.md.
extends: grpo
summary: >-
  Environments, the agent's loop and scoring are a service apart from the trainer, every episode goes at its own pace, and
  jobs share the hardware.
systems: [OpenTinker, ProRL Agent, RLinf, VerlTool]
family: Scale
basis: abstract
departs: >-
  The service is [Ray's actors](scale.md#a-cluster), and not HTTP. [Work pools](unattended.md#stages-on-workers) share
  machines among jobs. You choose whether sampler and trainer swap or run as a pipeline, where RLinf profiles them.
staleness: 1
rewards: {format: null, turn_cost: null}
