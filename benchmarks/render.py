"""`python -m benchmarks.render`: `render` and `plan` take time in proportion to the number of nodes."""

import resource

from benchmarks.measuring import heading, row, scratch_lab, timed

SMALL, LARGE = 2500, 5000


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cost(lab, command, nodes):
    """In seconds of the clock, and of the processor."""
    before = cpu_seconds()
    seconds, _ = timed(lab.run, *command, "--nodes", str(nodes))
    return seconds, cpu_seconds() - before


def main():
    with scratch_lab(NODES_PLATFORM="fake") as lab:
        heading("Fake nodes, without a running lab")
        for command in ["render", "out"], ["plan"]:
            (_, empty), (_, small), (seconds, large) = (cost(lab, command, nodes) for nodes in (0, SMALL, LARGE))
            row(f"{command[0]}, {LARGE} nodes", seconds)
            row("  its CPU", large, f"that of {SMALL}, scaled", empty + (small - empty) * LARGE / SMALL, "1")


if __name__ == "__main__":
    main()
