"""Games of other libraries. They are played in a child process, and only `host` is imported outside it."""
