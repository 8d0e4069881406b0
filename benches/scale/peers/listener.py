"""listener.py CONFIG_DIR COUNT: takes that many progress events with Salt's listener, then prints the time."""

import sys
import time

import salt.config  # type: ignore[import-not-found]
import salt.utils.event  # type: ignore[import-not-found]

options = salt.config.client_config(f"{sys.argv[1]}/master")
left = int(sys.argv[2])
with salt.utils.event.get_master_event(options, options["sock_dir"], listen=True) as bus:
    bus.get_event(wait=0.5)
    print("listening", file=sys.stderr, flush=True)
    while left:
        event = bus.get_event(wait=60, full=True)
        if event is None:
            sys.exit(f"{left} events never came")
        left -= "/prog/" in event["tag"]
    print(time.time())
