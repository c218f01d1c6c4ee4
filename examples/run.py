#!/usr/bin/env python3
"""Runs a command in the sandbox of a running sbxd: run.py make test"""

import base64
import json
import os
import socket
import sys
from typing import Any, Dict, List


def socket_path() -> str:
    if os.environ.get("SBX_SOCKET"):
        return os.environ["SBX_SOCKET"]
    if os.environ.get("XDG_RUNTIME_DIR"):
        return os.path.join(os.environ["XDG_RUNTIME_DIR"], "sbx/sbx.sock")
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support/sbx/sbx.sock")
    return f"/tmp/sbx-{os.getuid()}/sbx.sock"


def show(output: Dict[str, Any]) -> None:
    data: str = output["data"]
    stream = sys.stdout if output["stream"] == "stdout" else sys.stderr
    stream.buffer.write(base64.b64decode(data) if "encoding" in output else data.encode())
    stream.buffer.flush()


def run(command: List[str]) -> Dict[str, Any]:
    """Shows the output as it arrives, and returns the result."""
    params = {
        "mode": "workspace_write",
        "cwd": os.getcwd(),
        "command": command,
        "env": {"PATH": os.environ.get("PATH")},  # the daemon's own may not be the user's
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "exec", "params": params}
    path = socket_path()
    if os.lstat(os.path.dirname(path) or ".").st_uid not in (0, os.getuid()):
        raise PermissionError(f"another user owns the directory of {path}")
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect(path)
        daemon.sendall(json.dumps(request).encode() + b"\n")
        for line in daemon.makefile("rb"):
            message = json.loads(line)
            if "error" in message:
                raise RuntimeError(message["error"]["message"])
            if "result" in message:
                return dict(message["result"])
            if message["method"] == "output":
                show(message["params"])
    raise ConnectionError("sbxd closed the connection")


def main() -> int:
    try:
        result = run(sys.argv[1:])
    except (OSError, RuntimeError) as error:
        print(f"run.py: {error} (socket: {socket_path()})", file=sys.stderr)
        return 125
    if result["status"] == "exited":
        return int(result["exit_code"])
    return 124 if result["status"] == "timed_out" else 128 + int(result["signal"] or 15)


if __name__ == "__main__":
    sys.exit(main())
