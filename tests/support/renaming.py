"""What one tenant must not learn of the others, and a recording in which all of that is different."""

import hashlib
import json
import re

_TOKEN = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")


def _of_volcano(recording):
    """Priorities are left out: these recordings have round ones, which all tenants share."""
    words, parents = {}, {}
    for found in (json.loads(line)["object"] for line in recording.lines()):
        metadata, spec = found["metadata"], found.get("spec", {})
        if found["kind"] == "Queue":
            parents[metadata["name"]] = spec.get("parent")
        elif found["kind"] in ("PodGroup", "Pod", "Job"):
            own = words.setdefault(metadata["namespace"], {metadata["namespace"]})
            own |= {metadata["name"], metadata["uid"]}
            queue = spec.get("queue")
            while queue:
                own.add(queue)
                queue = parents.get(queue)
    return words


def jobs(recording, namespace):
    if recording.scheduler == "kueue":
        return recording.expected["tenants"].get(namespace, {"jobs": []})["jobs"]
    objects = (json.loads(line)["object"] for line in recording.lines() if '"PodGroup"' in line)
    return sorted(
        {
            o["metadata"]["name"]
            for o in objects
            if (o["kind"], o["metadata"].get("namespace")) == ("PodGroup", namespace)
        }
    )


def _of_kueue(recording):
    words = {namespace: {namespace} for namespace in recording.expected["tenants"]}
    for namespace, tenant in recording.expected["tenants"].items():
        words[namespace] |= {*tenant["local_queues"], *tenant["local_queues"].values(), *tenant["jobs"]}
        words[namespace] |= {*tenant["priority_classes"], *map(str, tenant["priority_classes"].values())}
    for namespace, outsider in recording.expected.get("outsiders", {}).items():
        classes = outsider["priority_classes"]
        words[namespace] = {namespace, *outsider["apps"], *classes, *map(str, classes.values())}
    for line in recording.lines():
        found = json.loads(line)["object"]
        if found["kind"] == "Pod" and found["metadata"]["namespace"] in words:
            words[found["metadata"]["namespace"]] |= {found["metadata"]["name"], found["metadata"]["uid"]}
        if found["kind"] == "Workload":
            metadata = found["metadata"]
            owners = [owner["uid"] for owner in metadata.get("ownerReferences", [])]
            own = {metadata["name"], metadata["uid"], *owners, str(found["spec"].get("priority", 0))}
            words[metadata["namespace"]] |= own - {"0"}
    return words


def secrets(recording):
    """For each namespace, the names, UIDs and priorities that belong to the others alone."""
    words = (_of_kueue if recording.scheduler == "kueue" else _of_volcano)(recording)
    return {namespace: set().union(*words.values()) - own for namespace, own in words.items()}


def leaked(text, hidden):
    return hidden & set(_TOKEN.findall(text))


def renamed(lines, hidden):
    """UIDs and priorities keep their order. Names do not."""

    def other(word):
        digest = hashlib.sha256(word.encode()).hexdigest()
        if word.isdecimal():
            return str(int(word) + 1)
        return word[:24] + digest[:12] if re.fullmatch(r"[0-9a-f-]{36}", word) else f"x{digest[:9]}"

    names = {word: other(word) for word in hidden}
    return [_TOKEN.sub(lambda match: names.get(match[0], match[0]), line) for line in lines]
