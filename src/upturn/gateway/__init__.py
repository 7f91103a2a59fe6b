"""OpenAI's and Anthropic's APIs in front of a sampler, for programs that are trained and for `upturn serve`."""
