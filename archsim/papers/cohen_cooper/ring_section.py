"""The section that a run on the pyramid adds to its report.

The ring is the stage of the method that the pyramid's cells compute. Setting its time beside the
rest shows how little of a whole run the cells can speed up.
"""

from archsim.analysis.bottlenecks import diagnose
from archsim.analysis.usage import Usage
from archsim.report.sections import Section
from archsim.report.tables import Share, Table
from archsim.report.text import seconds
from archsim.scenario.results import Result


def ring_section(result: Result) -> Section | None:
    """Divide the critical path between the ports, the ring and the controller.

    A run with another mapping, or one that kept no path, has no such section.
    """
    if result.workload["mapping"] != "pyramid" or not result.critical_path:
        return None
    usage = Usage(result)
    phases = usage.on_path("by_phase")
    ring = diagnose(usage).losses["cells"]
    # The wires into the read-out port are the ring's, though they are in that port's phase.
    cell_phases = {phase for bank in usage.banks for phase in bank["phases"]}
    last_wires = ring - sum(phases[phase] for phase in cell_phases)
    parts = {
        "loading": phases["load"],
        "subtracting the means": phases["centre"],
        "the ring": ring,
        "read-out": max(phases["read-out"] - last_wires, 0),
    }
    parts["the controller"] = result.seconds - sum(parts.values())
    rows = [(name, seconds(spent), Share(usage.share(spent))) for name, spent in parts.items()]
    return Section(
        title="The ring and its controller",
        text="The ring is all the levels of cells. This divides the critical path between it, the "
        "ports that feed it and subtract the means, and the controller, which decides the labels.",
        table=Table(("Part", "Time", "Share"), rows),
    )
