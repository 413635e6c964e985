"""What a what-if has in common for all schedulers: the proposal, and the comparison of its outcomes."""
