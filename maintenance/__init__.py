"""Programs for those who keep devenv. They are not installed with it."""
