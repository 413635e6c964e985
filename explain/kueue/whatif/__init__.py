"""Replays a period under Kueue's rules, as recorded and as proposed."""

from ....events.errors import QueuewhyError
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.script import script_of
from ....rules.kueue.lint import flaws
from ....rules.kueue.replay.script import Script
from ....rules.kueue.setup import Setup
from ....rules.terms import Progress, part_of
from ...answers.base import Note
from ...findings import from_flaws
from ...whatif.outcomes import Outcomes, Scenarios
from ...whatif.proposal import Proposal
from ...wording import say
from .changes import Changes, differ
from .ensemble import ensembles, typical_runs
from .timelines import TimelineBuilder


def scenarios(
    history: KueueHistory, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress
) -> Scenarios:
    check_replayable(history, end)
    final_setup = history.settings.with_deleted(end)
    changes = Changes(proposal.against(history.settings.specs_until(end)))
    script, as_recorded = script_of(history, start, end, part_of(progress, 0, 0.1))
    proposed = changes.applied(script)
    scripts = [script, proposed] if differ(script, proposed) else [script]
    runs = ensembles(scripts, checkpoint, part_of(progress, 0.1, 0.9))
    builder = TimelineBuilder(history, checkpoint)
    timelines = list(map(builder.timeline, scripts, typical_runs(scripts, runs, part_of(progress, 0.9, 1))))
    changed_setup = changes.applied_to_setup(final_setup)
    existing_flaws = set(flaws(final_setup, (), script.hint))
    added_flaws = [flaw for flaw in flaws(changed_setup, (), proposed.hint) if flaw not in existing_flaws]
    return Scenarios(
        method="replayed",
        changes=changes.described if scripts[1:] else [],
        hypothetical=changes.is_hypothetical,
        outcomes=Outcomes(builder.outcome(script, as_recorded), runs[0], runs[-1]),
        baseline=timelines[0],
        changed=timelines[-1],
        workload=builder.workload,
        findings=from_flaws("kueue/lint", added_flaws, changed_setup.version),
        assumptions=_assumptions(script, final_setup, changed_setup, proposed.hint),
        not_replayed=_not_replayed(final_setup, changed_setup),
    )


def check_replayable(history: KueueHistory, end: int) -> None:
    setup = history.settings.with_deleted(end)
    if history.watched_since is None:
        raise QueuewhyError("A replay needs a history, and a dump shows only a state. Record a watch or an audit log.")
    if not setup.queues or not setup.local_queues:
        raise QueuewhyError("A replay needs the ClusterQueues and LocalQueues, and those were not recorded.")


def _assumptions(script: Script, recorded_setup: Setup, setup: Setup, hint: str | None) -> list[Note]:
    start = script.start
    runs = [run for job in script.jobs for run in job.recorded]
    usage_is_unknown = bool(setup.queues_by_usage) and not setup.options.usage_half_life
    lacks_nodes = bool(setup.topology_flavors) and not _knows_the_nodes(script, setup, hint)
    applies = {
        "resumes" if script.resumes else "starts-over": True,
        "never-finished": True,
        "timing": True,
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


def _not_replayed(recorded: Setup, changed: Setup) -> list[str]:
    """The parts of a change that may alter what Kueue does, and that alter nothing in a replay."""
    queues = [(queue, changed.queues[name]) for name, queue in recorded.queues.items() if name in changed.queues]
    is_changed = {
        "blockAdmission": recorded.options.block_admission != changed.options.block_admission,
        "how requests are counted": _request_options(recorded) != _request_options(changed),
        "admission checks": any(before.checks != after.checks for before, after in queues),
    }
    gates = sorted(set(recorded.unmodelled_gates) ^ set(changed.unmodelled_gates))
    return [*(f"the feature gate {gate}" for gate in gates), *(part for part in is_changed if is_changed[part])]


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
