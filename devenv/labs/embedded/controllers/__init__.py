"""The controllers as supervised processes of an embedded lab."""
