"""Large libraries are imported when first used, which may be on any step's thread."""

import threading

# Two threads that enter one package by different modules can be handed it half made. docker and kubernetes both
# import requests and urllib3 that way.
IMPORTING = threading.Lock()
