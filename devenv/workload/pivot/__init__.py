"""Moving the objects of a management cluster to another one."""
