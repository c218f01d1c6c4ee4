"""Ways of using sockets, for test-direct-linux.c. usage: direct-client.py WAY HOST PORT"""
import errno
import select
import signal
import socket
import struct
import sys

way, host, port = sys.argv[1], sys.argv[2], int(sys.argv[3])


def question(kind):
    name = b"".join(bytes([len(label)]) + label.encode() for label in host.split("."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + name + struct.pack("!BHH", 0, kind, 1)


def address_in(answer):
    if answer[3] & 15:
        sys.exit("no such name")
    return socket.inet_ntoa(answer[-4:])


def ask_unconnected(kind):
    """As musl does, which also insists on the answer's source."""
    server = (open("/etc/resolv.conf").read().split() or ["127.0.0.1"])[-1], 53
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.sendto(question(kind), server)
    answer, source = udp.recvfrom(512)
    assert source == server
    return answer


def resolve():
    if way == "sendto":
        six = ask_unconnected(28)
        assert six[6:8] == b"\0\0"
        return address_in(ask_unconnected(1))
    if way == "tcp-dns":
        tcp = socket.create_connection(("127.0.0.1", 53))
        tcp.sendall(struct.pack("!H", len(question(1))) + question(1))
        return address_in(tcp.recv(512)[2:])
    return socket.getaddrinfo(host, port)[0][4][0]


try:
    address = ("::ffff:" if way == "mapped" else "") + resolve(), port
    client = socket.socket(socket.AF_INET6 if way == "mapped" else socket.AF_INET)
    if way == "signals":
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    if way in ("non-blocking", "twice"):
        client.setblocking(False)
        try:
            client.connect(address)
        except BlockingIOError:
            select.select([], [client], [])
        if way == "twice":
            assert client.connect_ex(address) in (0, errno.EISCONN)
        client.setblocking(True)
    else:
        client.connect(address)
    lines = client.makefile()
    greeting = lines.readline()
    assert client.getpeername()[:2] == address
    client.sendall(b"echo\n")
    print(greeting + lines.readline(), end="")
except socket.gaierror:
    sys.exit("no such name")
except OSError as error:
    sys.exit(errno.errorcode[error.errno])
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
