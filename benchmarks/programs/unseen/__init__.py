"""Programs that were written after the last tuning of `accelerate`, and timed once."""
