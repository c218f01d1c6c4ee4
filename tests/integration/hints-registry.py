"""An upstream proxy that answers for an npm registry with the one package in argv[1]."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

VERSION = {"name": "ms", "version": "1.0.0", "dist": {"tarball": "http://registry.test/ms.tgz"}}
LISTING = {"name": "ms", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": VERSION}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def do_GET(self):
        packed = self.path.endswith(".tgz")
        body = Path(sys.argv[1]).read_bytes() if packed else json.dumps(LISTING).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, "ready", flush=True)
server.serve_forever()
