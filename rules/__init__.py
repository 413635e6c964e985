"""Each scheduler's arithmetic and decisions, as pure functions over values. Nothing here is public."""
