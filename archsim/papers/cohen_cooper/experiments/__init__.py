"""Cohen and Cooper's experiments. A scenario is run once, however often it is asked about."""

from archsim.analysis.claims import Claim
from archsim.papers.cohen_cooper.experiments.savings import scratch, shared
from archsim.papers.cohen_cooper.experiments.targets import targets


def claims() -> list[Claim]:
    """Return each accuracy beside its target, and the paper's two claims about work."""
    return [
        *(c for target in targets() for c in target.claims),
        *scratch().claims,
        *shared().claims,
    ]
