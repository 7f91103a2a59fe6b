"""A trained policy in use: behind the gateway's APIs, and as a whole agent on a live source."""
