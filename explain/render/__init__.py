"""Lays answers out. Nothing here computes a figure or decides what a viewer may see."""
