"""What the tests share: the recordings, builders of small clusters, and a way to run commands."""
