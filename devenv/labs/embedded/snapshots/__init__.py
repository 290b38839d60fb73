"""Saving an embedded lab's state, and putting it back."""
