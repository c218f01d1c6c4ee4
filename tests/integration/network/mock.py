"""usage: mock.py DIRECTORY [CERTIFICATE KEY]

Serves files and git repositories on a loopback port. Prints the port, then each request. A file
is found by the URL's path alone, so this also stands in for an upstream proxy.
"""
import gzip
import http.server
import pathlib
import socketserver
import ssl
import subprocess
import sys
import urllib.parse


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        print(self.requestline, flush=True)

    def local_path(self):
        return pathlib.Path(sys.argv[1] + urllib.parse.urlsplit(self.path).path)

    def answer(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def upload_pack(self, *args, request=b""):
        return subprocess.run(["git", "upload-pack", "--stateless-rpc", *args], input=request,
                              stdout=subprocess.PIPE, check=True).stdout

    def do_GET(self):
        path = self.local_path()
        if self.path.endswith("?service=git-upload-pack"):
            refs = self.upload_pack("--advertise-refs", path.parents[1])
            self.answer("application/x-git-upload-pack-advertisement",
                        b"001e# service=git-upload-pack\n0000" + refs)
        elif path.is_file():
            self.answer("application/octet-stream", path.read_bytes())
        else:
            self.send_error(404)

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            request = gzip.decompress(request)
        self.answer("application/x-git-upload-pack-result",
                    self.upload_pack(self.local_path().parent, request=request))


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_address[1], flush=True)
server.serve_forever()
