"""Situations that Kueue's users reported. The expected words come from the controller's log of each."""

from typing import NamedTuple

import pytest
from support.commands import read
from support.recordings import ALL, new, old


class Case(NamedTuple):
    job: str
    to_anyone: list[str]
    to_administrators: list[str]
    never: str


CASES = {
    old("case-borrower-on-second-flavor"): Case(
        "fraud-detection/card-velocity-hotfix",
        [
            "settled on a node type before it looked for victims",
            "It did not look on a100",
            "selector for the node type a100",
        ],
        ["(speech-research/diarization-eval)"],
        never="priority",
    ),
    old("case-fair-sharing-with-borrow-policy"): Case(
        "mapping-tiles/tile-cache-warm",
        [
            "InCohortReclaimWhileBorrowing",
            "overrides fair sharing",
            "5 times in a row",
            "preemption loop",
            "is running",
        ],
        ["adrank-cq would have 500", "mapping-cq has 166", "bid-shading-eval", "has not got its quota"],
        never="contradicted",
    ),
    old("case-oversized-job-ahead-of-preemptor"): Case(
        "protein-design/binder-screen-kinase",
        [
            "could push other jobs out",
            "short by 8 GPUs",
            "fold-diffusion-xl",
            "1 eviction made for it bought nothing",
        ],
        ["could preempt vfx-studio/denoise-reel-three"],
        never="cannot preempt",
    ),
    old("case-priority-sorting-off-with-borrow-policy"): Case(
        "seismic-imaging/salt-dome-migration",
        ["held 4 CPUs (on-demand): 1 of its own and 3 borrowed", "short by 3 CPUs", "more than the queue's own quota"],
        ["last-mile-solver in logistics-cq, priority 841967", "got its quota"],
        never="loop",
    ),
    new("case-borrower-on-second-flavor"): Case(
        "speech-research/diarization-eval",
        [
            "(a100): 0 of its own and 1 borrowed",
            "vocoder-tuning, which ran on h100, where the queue was within its own quota",
        ],
        ["card-velocity-hotfix in fraud-cq, priority 927561"],
        never="started last",
    ),
    new("case-evicted-but-holding-quota"): Case(
        "speech-research/nordic-asr-finetune",
        ["an evicted job has not released", "short by 8 GPUs (a100), of the 16"],
        ["bitext-distill-xl, with 40 GPUs", "17:20:07", "PodsReadyTimeout", "reclaimablePods"],
        never="webhook",
    ),
    new("case-fair-sharing-with-borrow-policy"): Case(
        "adrank-prod/bid-shading-eval",
        ["would have borrowed too much", "ignores it under fair sharing", "short by 0.05 CPUs", "(auction-replay)"],
        ["adrank-cq would have 500", "mapping-cq has 166.7, and 0 without the victim"],
        never="was preempted",
    ),
    new("case-larger-than-nominal-cannot-preempt"): Case(
        "quant-strategies/closing-risk-report",
        [
            "more than the queue's own quota",
            "not yet",
            "at 2 CPUs it would start",
            "borrowWithinCohort: LowerPriority",
        ],
        ["4 more needed"],
        never="never start",
    ),
    new("case-node-pod-slots-block-preemption"): Case(
        "robotics-sim/dexterous-hand-rl",
        ["quota and policy would let it in", "likely blocker is topology placement", "cannot verify"],
        ["could preempt grasp-policy-rollout"],
        never="cannot preempt",
    ),
    new("case-oversized-job-ahead-of-preemptor"): Case(
        "protein-design/fold-diffusion-xl",
        ["will never start as it is", "more GPUs than protein-cq can ever hold"],
        ["at most 8 GPUs"],
        never="loop",
    ),
    new("case-pod-preempted-outside-kueue"): Case(
        "mapping-tiles/aerial-segmentation",
        ["lost pods", "Kueue did not evict or preempt it", "may have been", "kube-scheduler"],
        ["holds 4 GPUs"],
        never="chargeback-model-retrain",
    ),
}


@pytest.mark.parametrize("recording", [each for each in ALL if each.name.startswith("case-")], ids=str)
def test_the_question_is_answered(recording, recorded):
    case = CASES[recording]
    namespace, job = case.job.split("/")
    for flags, wanted in (([], case.to_anyone), (["--admin"], case.to_anyone + case.to_administrators)):
        text = read(recorded(recording), "why", job, "-n", namespace, *flags)
        assert [words for words in wanted if words not in text] == []
        assert case.never not in text
