"""How the helper is started."""

import sys

# -I keeps the caller's environment and folder out of root's Python; -B keeps root's bytecode out of the checkout.
HELPER = (sys.executable, "-I", "-B", "-m", "devenv.helper")
