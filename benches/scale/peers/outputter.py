"""outputter.py CONFIG_DIR FILE: loads a saved run and prints it with Salt's highstate outputter."""

import json
import sys
from pathlib import Path

import salt.config  # type: ignore[import-not-found]
import salt.output  # type: ignore[import-not-found]

config_dir, file = map(Path, sys.argv[1:])
options = salt.config.master_config(str(config_dir / "master"))
options["color"] = False
printer = salt.output.get_printout("highstate", options)
print(printer(json.loads(file.read_bytes())))
