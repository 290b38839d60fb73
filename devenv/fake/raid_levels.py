"""How much a RAID level holds."""

# For each level: the fewest members that a controller takes.
FEWEST_MEMBERS = {"0": 1, "1": 2, "5": 3, "6": 4, "1+0": 4}


def data_members(level: str, members: int) -> float:
    """How many members' worth of an array is not redundancy."""
    return {"0": members, "1": 1, "5": members - 1, "6": members - 2, "1+0": members / 2}[level]
