"""Upstream's own end-to-end suites, each on a lab that fits it."""
