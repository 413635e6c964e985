"""Turns Kubernetes objects into events.

bytes -> records (JSON or YAML) -> sightings (watch, list, audit) -> observations -> changes -> events
"""
