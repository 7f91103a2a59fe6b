"""The retail domain of tau2-bench, from a folder that the user brings."""
