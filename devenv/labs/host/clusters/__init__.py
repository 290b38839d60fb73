"""The management cluster of a host lab."""
