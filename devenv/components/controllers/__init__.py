"""The Metal3 controllers, however a lab runs them: their sources, manifests, programs and processes."""
