"""The parts and steps that embedded and host labs share."""
