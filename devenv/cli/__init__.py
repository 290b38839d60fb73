"""The commands and their output. No decisions are made here."""
