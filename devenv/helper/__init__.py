"""The only code that runs as root: packages, namespaces, links, and starting services inside the namespaces."""
