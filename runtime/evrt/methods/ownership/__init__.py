"""The ownership method."""
