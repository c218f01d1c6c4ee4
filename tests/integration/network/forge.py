"""usage: forge.py DIRECTORY CERTIFICATE KEY

An upstream proxy on a loopback port that answers every CONNECT itself, as a git host and an npm
registry that accept anything. It dials nothing. Prints the port, and lists each request in
DIRECTORY/requests.
"""

import gzip
import http.server
import pathlib
import socketserver
import ssl
import subprocess
import sys
import urllib.parse

CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
CONTEXT.load_cert_chain(*sys.argv[2:])


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def answer(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def git(self, service, *args, request=b""):
        return subprocess.run(["git", service.removeprefix("git-"), "--stateless-rpc", *args],
                              input=request, stdout=subprocess.PIPE, check=True).stdout

    def serve(self):
        with open(sys.argv[1] + "/requests", "a") as log:
            print(self.command, self.path, file=log)
        url = urllib.parse.urlsplit(self.path)
        path = pathlib.Path(sys.argv[1] + urllib.parse.unquote(url.path))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        if url.query.startswith("service="):
            service = url.query.removeprefix("service=")
            line = f"# service={service}\n"
            self.answer(f"application/x-{service}-advertisement",
                        f"{len(line) + 4:04x}{line}0000".encode()
                        + self.git(service, "--advertise-refs", path.parents[1]))
        elif path.name.startswith("git-"):
            self.answer(f"application/x-{path.name}-result",
                        self.git(path.name, path.parent, request=body))
        elif self.command != "GET":
            self.answer("application/json", b"{}")
        elif path.is_file():
            self.answer("application/octet-stream", path.read_bytes())
        else:
            self.send_error(404)

    do_GET = do_POST = do_PUT = do_DELETE = serve


class Proxy(Site):
    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        with CONTEXT.wrap_socket(self.request, server_side=True) as inner:
            Site(inner, self.client_address, self.server)


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)
print(server.server_address[1], flush=True)
server.serve_forever()
