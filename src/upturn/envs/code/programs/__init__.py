"""Single programs: functions under asserts, and scripts that turn an input into an output."""
