"""Replays a period under Kueue's rules, as recorded and as proposed."""

from ....events.errors import QueuewhyError
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.script import script_of
from ....rules.kueue.lint import flaws
from ....rules.kueue.replay.script import Script
from ....rules.kueue.replay.simulation import replay
from ....rules.kueue.setup import Setup
from ....rules.terms import Progress
from ...answers.base import Note
from ...findings import from_flaws
from ...whatif.comparison import Trial
from ...whatif.proposal import Proposal
from ...wording import say
from .changes import Changes
from .tally import Tally

_STEPS = 4


def trial(
    history: KueueHistory, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress
) -> Trial:
    def step(number: int) -> Progress:
        return lambda done: progress((number + done) / _STEPS)

    last = history.settings.at_time(end)
    if history.log.watched_since(history.stream, history.workload_facts) is None:
        raise QueuewhyError("A replay needs a history, and a dump shows only a state. Record a watch or an audit log.")
    if not last.queues or not last.local_queues:
        raise QueuewhyError("A replay needs the ClusterQueues and LocalQueues, and those were not recorded.")
    changes = Changes(proposal.against(history.settings.specs_until(end)))
    script, recorded = script_of(history, start, end, step(0))
    proposed = changes.applied(script)
    tally = Tally(history, checkpoint)
    baseline = tally.course(script, replay(script, step(1)))
    changed = tally.course(proposed, replay(proposed, step(2))) if changes.described else baseline
    as_recorded, shaken = tally.figures(script, recorded), baseline
    if changes.described and baseline.total.by_reason != as_recorded.total.by_reason:
        shaken = tally.figures(script, replay(script._replace(reaction=script.reaction / 2), step(3)))
    known = set(flaws(last, (), script.hint))
    setup = changes.of(last)
    found = (each for each in flaws(setup, (), proposed.hint) if each not in known)
    return Trial(
        "replayed",
        changes.described,
        changes.is_hypothetical,
        as_recorded,
        baseline,
        changed,
        shaken,
        from_flaws("kueue/lint", found, setup.version),
        _assumptions(script, proposed),
    )


def _assumptions(script: Script, proposed: Script) -> list[Note]:
    setup, start = proposed.setups[-1][1], script.start
    shown = [found for job in script.jobs if (found := job.has_resumed) is not None]
    applying = {
        "resumes" if script.resumes else "starts-over": True,
        "never-finished": True,
        "as-recorded": True,
        "carried-over": any(
            (s.started or start) < start <= (s.ended or start) for j in script.jobs for s in j.recorded
        ),
        "same-requests": _counting(setup) != _counting(script.setups[-1][1]),
        "no-topology": any(flavor.topology for flavor in setup.flavors.values()),
        "no-checks": any(queue.checks for queue in setup.queues.values()),
        "no-admission-order": setup.options.admission_fair_sharing or setup.options.block_admission,
        "version-guessed": not script.setups[-1][1].version,
        "version-unsure": not setup.behaviours(proposed.hint)[0].well_known,
    }
    codes = (code for code, applies in applying.items() if applies)
    return [Note(code=code, message=say(f"kueue/whatif.{code}", sum(shown), len(shown))) for code in codes]


def _counting(setup: Setup) -> object:
    return setup.options.excluded_prefixes, setup.options.transformations
