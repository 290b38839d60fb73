"""A throw-away machine for host labs, and the images that stand in for the published ones."""
