"""usage: token-server.py DIRECTORY CERTIFICATE KEY TOKEN_FILE

Serves files and git repositories over HTTPS on a loopback port, only to those who have the token.
Prints the port.
"""
import base64
import http.server
import pathlib
import socketserver
import ssl
import subprocess
import sys
import urllib.parse

TOKEN = pathlib.Path(sys.argv[4]).read_text().strip()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def has_token(self):
        scheme, _, given = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            given = base64.b64decode(given).decode().partition(":")[2]
        return TOKEN in (given, self.headers["X-Api-Key"], self.headers["X-Own"])

    def answer(self, status, kind, body):
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def git(self, service, *args, request=b""):
        return subprocess.run(["git", service.removeprefix("git-"), "--stateless-rpc", *args],
                              input=request, stdout=subprocess.PIPE, check=True).stdout

    def do_GET(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urllib.parse.urlsplit(self.path)
        path = pathlib.Path(sys.argv[1] + url.path)
        service = url.query.partition("service=")[2]
        if not self.has_token():
            self.answer(401, "text/plain", b"no\n")
        elif service:
            line = f"# service={service}\n"
            self.answer(200, f"application/x-{service}-advertisement",
                        f"{len(line) + 4:04x}{line}0000".encode()
                        + self.git(service, "--advertise-refs", path.parents[1]))
        elif self.command == "POST":
            self.answer(200, f"application/x-{path.name}-result",
                        self.git(path.name, path.parent, request=request))
        elif url.path == "/echo":
            self.answer(200, "text/plain", TOKEN.encode())
        elif path.is_dir():
            links = "".join(f'<a href="{each.name}">{each.name}</a>' for each in path.iterdir())
            self.answer(200, "text/html", links.encode())
        elif path.is_file():
            self.answer(200, "application/octet-stream", path.read_bytes())
        else:
            self.answer(404, "text/plain", b"")

    do_POST = do_GET


class Server(socketserver.ThreadingTCPServer):
    def handle_error(self, *args):
        pass


server = Server(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[2:4])
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_address[1], flush=True)
server.serve_forever()
