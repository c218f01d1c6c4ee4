"""Serves a directory on the loopback as a static package registry.

usage: registry.py DIRECTORY PORT

Prints the server's process id and returns once it listens.
"""

import functools
import os
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        """An npm package's address is both a document and the parent of its tarballs."""
        found = super().translate_path(path)
        index = os.path.join(found, "index.json")
        return index if os.path.isfile(index) else found

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "public, max-age=86400")
        super().end_headers()


def main() -> None:
    directory, port = sys.argv[1:]
    handler = functools.partial(Handler, directory=directory)
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), handler)
    pid = os.fork()
    if pid:
        print(pid)
        return
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    server.serve_forever()


if __name__ == "__main__":
    main()
