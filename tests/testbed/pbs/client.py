"""Every stand-in command: `client.py SOCKET NAME ARGUMENTS...` asks the server what to print."""

import json
import os
import socket
import sys

door, *command = sys.argv[1:]
request = {"command": command, "uid": os.getuid(), "cwd": os.getcwd(), "env": dict(os.environ)}
with socket.socket(socket.AF_UNIX) as server:
    server.connect(door)
    server.sendall(json.dumps(request).encode() + b"\n")
    status, output, errors = json.load(server.makefile())
sys.stdout.write(output)
sys.stderr.write(errors)
sys.exit(status)
