"""Build a Metal3 bare-metal lab with one command and remove it with another."""
