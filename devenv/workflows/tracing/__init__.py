"""The pieces of `trace`: what a host is called, what the logs say of it, and what Kubernetes says."""
