"""The lab's links and VLANs."""
