"""Uses Unix sockets as programs do. usage: sockets.py SCENARIO [ARGUMENT...]

An address that starts with @ is abstract. A failure exits with 1 and the errno's name."""
import errno
import os
import signal
import socket
import sys
import threading

KINDS = {"stream": socket.SOCK_STREAM, "seqpacket": socket.SOCK_SEQPACKET,
         "datagram": socket.SOCK_DGRAM}


def address(name):
    return "\0" + name[1:] if name.startswith("@") else name


def unix(kind="stream"):
    return socket.socket(socket.AF_UNIX, KINDS[kind])


def listen(name, kind="stream", backlog=64):
    server = unix(kind)
    server.bind(address(name))
    if kind != "datagram":
        server.listen(backlog)
    return server


def in_threads(count, work):
    failures = []

    def guarded():
        try:
            work()
        except Exception as failure:
            failures.append(failure)

    threads = [threading.Thread(target=guarded) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]


def connect(name, kind="stream"):
    unix(kind).connect(address(name))


def connect_in_thread(name):
    in_threads(1, lambda: connect(name))


def connect_nonblocking(name):
    client = unix()
    client.setblocking(False)
    client.connect(address(name))


def connect_by_descriptor(name):
    connect(f"/proc/self/fd/{os.open(name, os.O_PATH)}")


def connect_beside_own(name):
    with listen(os.environ["TMPDIR"] + f"/own{os.getpid()}") as server:
        connect(server.getsockname())
        connect(name)


def connect_beside_twin(name, directory):
    """Binds in `directory` until its socket has the inode number of `name`."""
    own = f"{directory}/own{os.getpid()}"
    while True:
        server = listen(own)
        if os.stat(own).st_ino >= os.stat(name).st_ino:
            break
        server.close()
        os.unlink(own)
    print("twin" if os.stat(own).st_ino == os.stat(name).st_ino else "other", flush=True)
    with listen(own + "-next"):
        connect(own + "-next")
    print("own works", flush=True)
    connect(name)


def send(name):
    unix("datagram").sendto(b"x", address(name))


def send_message(name):
    unix("datagram").sendmsg([b"x"], [], 0, address(name))


def send_in_thread(name):
    in_threads(1, lambda: send(name))


def send_by_descriptor(name):
    send(f"/proc/self/fd/{os.open(name, os.O_PATH)}")


def send_connected(name):
    client = unix("datagram")
    client.connect(address(name))
    client.send(b"x")


def send_from_pair(name):
    ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    ends[0].sendto(b"x", address(name))


def connect_from_pair(name):
    ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    ends[0].connect(address(name))
    ends[0].send(b"x")


def connect_to_lent(lender, name, kind):
    with unix() as source:
        source.connect(lender)
        socket.recv_fds(source, 1, 1)
    with unix(kind) as client:
        client.connect(address(name))
        client.send(b"x")


def serve(name, kind="stream"):
    with listen(name, kind):
        print("listening", flush=True)
        sys.stdin.read()


def own(name, kind):
    """Clients in the first thread, in eight others and in a child process."""
    def client():
        with unix(kind) as connection:
            connection.connect(address(name))
            connection.send(b"x")

    with listen(name, kind) as server:
        client()
        in_threads(8, client)
        if os.fork() == 0:
            client()
            os._exit(0)
        os.wait()
        server.setblocking(False)
        print(b"".join(server.accept()[0].recv(8) for _ in range(10)).decode())


def own_datagrams(name):
    with listen(name, "datagram") as server:
        for way in (send, send_message, send_in_thread, send_connected):
            way(name)
        if os.fork() == 0:
            send(name)
            os._exit(0)
        os.wait()
        server.setblocking(False)
        print(b"".join(server.recv(8) for _ in range(5)).decode())


def pairs():
    for kind in ("seqpacket", "datagram"):
        left, right = socket.socketpair(socket.AF_UNIX, KINDS[kind])
        left.send(b"one")
        left.send(b"two")
        print(right.recv(16).decode(), right.recv(16).decode())
    left, right = socket.socketpair()
    socket.send_fds(left, [b"x"], [1])
    sys.stdout.flush()
    os.write(socket.recv_fds(right, 1, 1)[1][0], b"passed\n")


def outcome(action, *arguments):
    try:
        action(*arguments)
    except OSError as failure:
        return errno.errorcode[failure.errno]
    return "ok"


def errors():
    listen("dead").close()
    open("plain", "w").close()
    with listen("live"), listen("full", backlog=0), unix() as client:
        client.connect("live")
        connect("full")
        print(*(outcome(connect, name) for name in ("missing", "dead", "plain", "plain/x")),
              outcome(connect, "live", "seqpacket"), outcome(client.connect, "live"),
              outcome(connect_nonblocking, "full"))


def backlog():
    """A connect that must wait holds up no other, and a signal interrupts it."""
    def interrupt(*_):
        raise TimeoutError

    with listen("full", backlog=0) as full, listen("free"):
        connect("full")
        waiter = threading.Thread(target=connect, args=["full"])
        waiter.start()
        connect("free")
        signal.signal(signal.SIGALRM, interrupt)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            connect("full")
        except TimeoutError:
            print("interrupted")
        full.accept()
        waiter.join()
        print("connected")


def tcp():
    with socket.create_server(("127.0.0.1", 0)) as server:
        in_threads(1, lambda: socket.create_connection(server.getsockname()).send(b"tcp"))
        print(server.accept()[0].recv(8).decode())
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"udp", server.getsockname())
        print(server.recv(8).decode())


result = outcome(globals()[sys.argv[1]], *sys.argv[2:])
sys.exit(0 if result == "ok" else result)
