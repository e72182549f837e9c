"""evrt beside its baselines. Every result is checked before it is timed."""
