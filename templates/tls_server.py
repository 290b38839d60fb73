"""tls_server.py FOLDER ADDRESS PORT CERTIFICATE KEY: serves boot files to an iPXE that was built with TLS."""

import functools
import http.server
import socket
import ssl
import sys

folder, address, port, certificate, key = sys.argv[1:]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
context.set_ciphers("ECDHE+AESGCM:RSA+AES")  # iPXE 1.21 has only the second kind.


class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in address else socket.AF_INET


server = Server((address, int(port)), functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder))
# The handshake is left to each request's thread, so that a node that is reset halfway holds up no other.
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
