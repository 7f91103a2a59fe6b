"""Turn an open model and your own material into a better multi-turn agent."""

import os

__version__ = "0.1.0"

# The Hugging Face libraries read this once, on import, and TRL's trainers report usage unless it is set.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
