"""Simulated nodes: a Redfish BMC and an agent for each, in one process. Run as `python -m devenv.fake CONFIG.json`.

Other parts of devenv import `config`, `kinds`, `faults` and `control`, none of which loads the server.
"""
