"""Whether reports, overviews and lists cost more than their input, on histories in which one thing is very large.

They are made in this process, as the service makes them, but with no limit on their time.
"""

from functools import partial

from history import asking, timed
from processes import generated, ingested
from queuewhy.explain.render.html import as_html

SIZES = {"waiting": 500, "strict": 200, "backlog": 200, "evicted": 200, "loop": 200, "wide": 120, "queues-list": 200}
QUESTIONS = {
    "tenant's report": lambda records: as_html(records.tenant("ours").report()),
    "tenant's overview": lambda records: as_html(records.tenant("ours").overview()),
    "list of 1,000": lambda records: records.tenant("ours").workloads(limit=1000),
    "administrator's report": lambda records: as_html(records.administrator().report()),
}


def measure(folder):
    print("Ten times the size, over that size (target: at most 12)")
    print(f"{'':44}{'CPU seconds':>24}{'wall seconds':>24}")
    for shape, size in SIZES.items():
        large, small = folder / "large.db", folder / "small.db"
        for db, scaled in (large, 10 * size), (small, size):
            ingested(generated(folder, shape, scaled, script="shaped"), db)
        for name, question in QUESTIONS.items():
            asking(question)(small)  # This loads the code and the templates.
            pairs = zip(*(timed(partial(asking(question), db)) for db in (large, small)), strict=True)
            cells = "".join(f"{above:9.2f} /{below:6.2f} ={above / below:5.1f}" for above, below in pairs)
            print(f"{f'{shape} {size}, {name}':44}{cells}", flush=True)
