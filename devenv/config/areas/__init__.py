"""The settings, a file per area. A field is named as its variable, in lower case."""
