"""Models at work: loading a policy, turning messages into tokens and back, and sampling."""
