"""Turns Kubernetes objects into events. One watch line takes this way, which `files` drives:

1. `records` cuts a file into JSON records, whatever it was saved as.
2. `sightings` unwraps each into the objects that it shows, and `routing` finds the source of each.
3. That source (`cluster`, or a scheduler's folder) reads the allowed fields into an `Observation` of a state.
4. `timeline` compares that state with what the log holds of the object, and makes an event of each change.
5. `recorder` appends the events, and `listings` notes what a list left out.
"""
