"""The nodes of a host lab."""
