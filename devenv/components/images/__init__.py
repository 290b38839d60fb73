"""What nodes boot from, and the folder from which the lab serves it."""
