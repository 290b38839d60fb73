"""Registering the hosts and taking them to `available`: through the Bare Metal Operator, or through Ironic itself."""
