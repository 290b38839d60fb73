"""A module for each verb, which the command line and the Python API both call."""
