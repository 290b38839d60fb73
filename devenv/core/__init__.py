"""What every lab is built on: the context, the interface of its parts, the transport, and the declared names."""
