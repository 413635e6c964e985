"""The typed answers. Text, JSON and HTML are three views of these values."""
