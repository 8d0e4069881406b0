"""save_json.py JOB_FOLDER FILE: writes a cached job as `salt --out=json --static` prints it."""

import json
import sys
from pathlib import Path

import msgpack  # type: ignore[import-not-found]

job, file = map(Path, sys.argv[1:])
returns = {path.parent.name: msgpack.unpackb(path.read_bytes())["return"] for path in sorted(job.glob("*/return.p"))}
file.write_text(json.dumps(returns, indent=4) + "\n")
