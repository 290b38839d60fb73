"""The Metal3 controllers, in whatever way a lab runs them: where they come from, and the hosts that BMO drives."""
