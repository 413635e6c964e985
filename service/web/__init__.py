"""The routes. Each parses, asks `access` for a viewer, calls `explain` and renders."""
