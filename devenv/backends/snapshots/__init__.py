"""Where snapshots are kept, and the file into which one is exported."""
