"""The controllers as pods of a host lab's cluster, or as processes beside it."""
