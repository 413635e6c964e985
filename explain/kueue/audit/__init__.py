"""The findings of `audit` about Kueue."""
