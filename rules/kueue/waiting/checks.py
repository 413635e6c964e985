"""What an admission check said about a workload."""

import re

_LONGEST = 300
# A check may pass on Kueue's message about a preemption, which names the preemptor and its queue.
_PREEMPTION = re.compile(r"(?:Preempted|Evicted|Replaced) (?:to accommodate|workload )|\bUID: ")
_RESET = "Reset to Pending after eviction"  # Kueue writes this itself.


def check_message(text: str) -> str | None:
    """The part of a check's message that its workload's owner may read. None if it says nothing of its own."""
    if text.startswith(_RESET):
        return None
    own_words = _PREEMPTION.split(text, maxsplit=1)[0].strip(" :(")
    return (own_words if len(own_words) <= _LONGEST else f"{own_words[:_LONGEST]}...") or None
