"""Explaining: is this host fit for this lab, why is this node stuck, and everything a bug report needs."""
