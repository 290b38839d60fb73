"""Putting an image on a host, or a workload cluster on the lab, and taking it off again."""
