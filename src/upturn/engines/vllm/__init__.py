"""vLLM as the sampler. It is a server in an environment of its own, since its pins would hold Prefect back."""
