"""Runs the commands that it is sent, and answers with their output and their peak memory.

A child's peak starts from its parent's, so the parent has to be a process as small as this one.
"""

import json
import os
import subprocess
import sys

for request in sys.stdin:
    words, directory = json.loads(request)
    child = subprocess.Popen(
        words,
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([status, output, megabytes]), flush=True)
