"""Ironic in a host lab: as containers on the host, as a Deployment, or through its operator."""
