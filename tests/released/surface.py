"""A surface maps each subject, such as a flag or a JSON path, to a set of traits, such as `default=5`."""

from math import inf


def collect(described):
    surface = {}
    for subject, traits in described:
        surface.setdefault(subject, set()).update(traits)
    return surface


def write(path, surface):
    lines = [" ".join([f"{subject}:", *sorted(traits)]) for subject, traits in sorted(surface.items())]
    path.write_text("\n".join(lines) + "\n")


def read(path):
    lines = [f"{line} ".partition(": ") for line in path.read_text().splitlines()]
    return {subject: set(traits.split()) for subject, _, traits in lines}


def in_order(columns):
    return [f"{position:02}={column}" for position, column in enumerate(columns, 1)]


def breaks(released, present):
    """Says what a program that was written against the release would miss."""
    for subject, traits in released.items():
        if subject not in present:
            yield f"{subject} is gone"
            continue
        for trait in sorted(traits - present[subject]):
            if not trait.startswith(("required", "min=", "max=")):
                yield f"{subject} has lost {trait}"
        (old_min, old_max), (new_min, new_max) = _range(traits), _range(present[subject])
        if new_min > old_min or new_max < old_max:
            yield f"{subject} has a narrower range"
    for subject, traits in present.items():
        # A parameter's subject is that of its command, route or function, and one more word.
        owner = subject.rpartition(" ")[0]
        if "required" in traits and owner in released and "required" not in released.get(subject, ()):
            yield f"{subject} has become required"


def _range(traits):
    values = dict(trait.split("=", 1) for trait in traits if "=" in trait)
    return float(values.get("min", -inf)), float(values.get("max", inf))
