"""Whether a command's cost grows faster than its input, on histories in which one thing is very large."""

from processes import cost, generated, ingested

# Those of shaped.py. To import that would raise this process's memory, which counts as the least of each child's.
SHAPES = "waiting", "strict", "backlog", "evicted", "loop", "wide", "deep", "cycle", "waiting-list", "queues-list"
SIZES = dict.fromkeys(SHAPES, 200) | {"serial": 80, "growing": 80}  # and ten times that. The last two are quadratic.
QUESTIONS = {
    "audit": ("audit",),
    "why": ("why", "subject", "-n", "ours"),
    "evictions": ("evictions",),
    "stats": ("stats",),
    "state": ("state",),
    "report": ("report", "--out", "-"),
    "report -n": ("report", "--out", "-", "-n", "ours"),
    "whatif": ("whatif",),
}
_COLUMNS = "cpu_seconds", "seconds", "megabytes"


def measure(folder):
    print("Ten times the size over once (target: at most 12 times the time, and twice the memory)")
    print(f"{'':24}{'CPU seconds':>24}{'wall seconds':>24}{'megabytes':>24}")
    for shape, least in SIZES.items():
        large, small = (_costs(folder, shape, size) for size in (10 * least, least))
        for command in large:
            pairs = ((getattr(large[command], field), getattr(small[command], field)) for field in _COLUMNS)
            cells = "".join(f"{above:9.2f} /{below:6.2f} ={above / below:5.1f}" for above, below in pairs)
            print(f"{f'{shape}, {command}':24}{cells}", flush=True)


def _costs(folder, shape, size):
    db = folder / "shape.db"
    costs = {"ingest": ingested(generated(folder, shape, size, script="shaped"), db)}
    # A list has no history to replay. `audit` exits with 3 when it finds something.
    asked = {name: words for name, words in QUESTIONS.items() if name != "whatif" or not shape.endswith("-list")}
    return costs | {name: cost("queuewhy", *words, "--db", db, exit_codes=(0, 3)) for name, words in asked.items()}
