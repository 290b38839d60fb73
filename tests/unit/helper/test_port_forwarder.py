import socket

from devenv.helper.port_forwarder import listen


def test_small_writes_to_a_client_are_not_held_back():
    with listen(0) as listener, socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
