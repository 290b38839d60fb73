"""The two kinds of lab. Each has an `assemble` that lists its parts, and neither knows the other."""
