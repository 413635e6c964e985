"""Kueue's answers, which extend the shared ones. Only those named `Admin...` can hold another tenant's affairs."""
