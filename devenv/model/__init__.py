"""What a lab is: nodes, addresses, names and manifests. No input or output happens here."""
