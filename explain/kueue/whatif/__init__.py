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
from ...whatif.comparison import Scenarios
from ...whatif.proposal import Proposal
from ...wording import say
from .changes import Changes
from .timelines import TimelineBuilder

_STEPS = 4


def scenarios(
    history: KueueHistory, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress
) -> Scenarios:
    def step(number: int) -> Progress:
        return lambda done: progress((number + done) / _STEPS)

    final_setup = history.settings.with_deleted(end)
    if history.watched_since is None:
        raise QueuewhyError("A replay needs a history, and a dump shows only a state. Record a watch or an audit log.")
    if not final_setup.queues or not final_setup.local_queues:
        raise QueuewhyError("A replay needs the ClusterQueues and LocalQueues, and those were not recorded.")
    changes = Changes(proposal.against(history.settings.specs_until(end)))
    script, as_recorded = script_of(history, start, end, step(0))
    proposed = changes.applied(script)
    builder = TimelineBuilder(history, checkpoint)
    recorded = builder.totals(script, as_recorded)
    baseline = builder.timeline(script, replay(script, step(1)))
    changed = builder.timeline(proposed, replay(proposed, step(2))) if changes.described else baseline
    retimed = baseline
    # A baseline that has the recorded preemptions exactly needs no second opinion.
    if changes.described and baseline.total.by_reason != recorded.total.by_reason:
        quicker = script._replace(reaction=script.reaction / 2)
        retimed = builder.totals(script, replay(quicker, step(3)))
    changed_setup = changes.applied_to_setup(final_setup)
    existing_flaws = set(flaws(final_setup, (), script.hint))
    added_flaws = [flaw for flaw in flaws(changed_setup, (), proposed.hint) if flaw not in existing_flaws]
    return Scenarios(
        method="replayed",
        changes=changes.described,
        hypothetical=changes.is_hypothetical,
        recorded=recorded,
        baseline=baseline,
        changed=changed,
        retimed=retimed,
        findings=from_flaws("kueue/lint", added_flaws, changed_setup.version),
        assumptions=_assumptions(script, final_setup, changed_setup, proposed.hint),
    )


def _assumptions(script: Script, recorded_setup: Setup, setup: Setup, hint: str | None) -> list[Note]:
    start = script.start
    runs = [run for job in script.jobs for run in job.recorded]
    usage_is_unknown = bool(setup.queues_by_usage) and not setup.options.usage_half_life
    lacks_nodes = bool(setup.topology_flavors) and not _knows_the_nodes(script, setup, hint)
    applies = {
        "resumes" if script.resumes else "starts-over": True,
        "never-finished": True,
        "as-recorded": True,
        "carried-over": any((run.started or start) < start <= (run.ended or start) for run in runs),
        "same-requests": _request_options(setup) != _request_options(recorded_setup),
        "no-topology": lacks_nodes,
        "nodes-as-recorded": bool(setup.topology_flavors) and not lacks_nodes,
        "no-checks": any(queue.checks for queue in setup.queues.values()),
        "no-admission-order": setup.options.block_admission or usage_is_unknown,
        "unmodelled-gates": bool(setup.unmodelled_gates),
        "version-guessed": not recorded_setup.version,
        "version-unsure": not setup.behaviours(hint)[0].well_known,
    }
    resumed = [job.has_resumed for job in script.jobs if job.has_resumed is not None]
    codes = [code for code in applies if applies[code]]
    return [Note(code=code, message=say(f"kueue/whatif.{code}", sum(resumed), len(resumed))) for code in codes]


def _knows_the_nodes(script: Script, setup: Setup, hint: str | None) -> bool:
    """Those of each flavor with a topology, and with no admission check that may put off the placement."""
    if not script.nodes or not setup.behaviours(hint)[0].known_placement:
        return False
    _, last = script.nodes[-1]
    flavors = (setup.flavors[name] for name in setup.topology_flavors)
    return all(map(last.tree, flavors)) and not any(queue.checks for queue in setup.queues.values())


def _request_options(setup: Setup) -> object:
    """The options that decide how Kueue counts a workload's requests."""
    return setup.options.excluded_prefixes, setup.options.transformations
