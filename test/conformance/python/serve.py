"""Answers each line of JSON on stdin with one on stdout. The argument names the module that does the work."""

import asyncio
import importlib
import json
import sys

answers, sys.stdout = sys.stdout, sys.stderr
system = importlib.import_module(sys.argv[1])
for line in sys.stdin:
    method, *arguments = json.loads(line)
    print(json.dumps(asyncio.run(getattr(system, method)(*arguments))), file=answers, flush=True)
