"""Compiles states and pillars with Salt's own classes, many in one process. It reads and prints JSON lists."""

import copy
import json
import logging
import sys
from typing import Any

import salt.config
import salt.loader
import salt.pillar
import salt.state

Case = dict[str, Any]
DEFAULTS: dict[str, Any] = salt.config.minion_config(None)


def options(case: Case) -> dict[str, Any]:
    opts = copy.deepcopy(DEFAULTS)
    opts.update(file_client="local", id=case["grains"]["id"], grains=case["grains"], fileserver_list_cache_time=0)
    opts.update(case["config"])
    opts.update(extension_modules=opts["cachedir"] + "/modules", log_file="/dev/null")
    return opts


def low_state(case: Case) -> list[dict[str, Any]] | None:
    with salt.state.HighState(options(case), initial_pillar=case["pillar"]) as highstate:
        highstate.push_active()
        chunks = highstate.compile_low_chunks()
        highstate.pop_active()
    return chunks if all(isinstance(chunk, dict) for chunk in chunks) else None


def ids_of_each_sls(case: Case) -> list[list[str] | None]:
    with salt.state.HighState(options(case), initial_pillar=case["pillar"]) as highstate:
        rendered = [highstate.render_state(name, "base", set(), {"base": []}) for name in case["names"]]
    return [None if errors else [str(id_) for id_ in high] for high, errors in rendered]


def pillar(case: Case) -> dict[str, Any]:
    opts = options(case)
    saltenv, pillarenv = case["saltenv"], case["pillarenv"]
    return salt.pillar.Pillar(opts, case["grains"], opts["id"], saltenv, pillarenv=pillarenv).compile_pillar()


logging.disable(logging.CRITICAL)
JUDGES = {"low_state": low_state, "ids_of_each_sls": ids_of_each_sls, "pillar": pillar}
json.dump([JUDGES[case["judge"]](case) for case in json.load(sys.stdin)], sys.stdout, default=str)
