"""The embedded lab: every part is a supervised process in private namespaces."""
