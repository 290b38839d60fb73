"""file_server.py FOLDER ADDRESS PORT: serves images and boot files.

iPXE reads a live ISO in byte ranges, which Python's own http.server does not offer.
"""

import logging
import sys

from aiohttp import web

folder, address, port = sys.argv[1:]
logging.basicConfig(level=logging.INFO, format="%(message)s")
application = web.Application()
application.router.add_static("/", folder, show_index=True, follow_symlinks=True)
web.run_app(application, host=address, port=int(port), shutdown_timeout=0, access_log_format='%a %t "%r" %s')
