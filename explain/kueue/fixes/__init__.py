"""Finds the change that cures a finding of the audit, by trying a few in the replay. Start at `search`."""
