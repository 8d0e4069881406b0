"""print_run.py CONFIG_DIR FILE OUTPUTTER FOLDER: prints each minion of a saved run to a file, as `salt` would."""

import json
import sys
from pathlib import Path

import salt.config  # type: ignore[import-not-found]
import salt.output  # type: ignore[import-not-found]

config_dir, file, outputter, folder = sys.argv[1:]
options = salt.config.master_config(str(Path(config_dir) / "master"))
options["color"] = False
printer = salt.output.get_printout(outputter, options)
for minion, states in json.loads(Path(file).read_bytes()).items():
    (Path(folder) / minion).write_text(printer({minion: states}).rstrip() + "\n")
