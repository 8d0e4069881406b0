-- Times are microseconds since 1970, in UTC. Every text is masked before it is stored.
-- A `digest` says which row a thing is, so that it is stored once however often it is seen. Where the thing has text,
-- the digest is of the real text, under our private key. Masking and cutting thus never make two things one.
-- Ids are never used twice, so that a process may remember a row that another has since pruned.

CREATE TABLE marks (name TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE minions (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- The newest job that it answered.
    heard INTEGER,
    -- What all its runs add up to, as JSON.
    latest TEXT NOT NULL DEFAULT '{}',
    -- Its states that have become slow, as JSON.
    slow TEXT NOT NULL DEFAULT '{}',
    -- How far the master's clock has been set back since it dated one of this minion's runs.
    clock_setback INTEGER NOT NULL DEFAULT 0,
    -- A digest of its accepted key.
    key INTEGER,
    -- When its key or its machine last changed.
    replaced INTEGER
);

-- What only the writer reads of a minion, as JSON.
CREATE TABLE baselines (
    minion INTEGER PRIMARY KEY,
    -- What its pruned runs added up to.
    latest TEXT NOT NULL DEFAULT '{}',
    timings TEXT NOT NULL DEFAULT '{}'
);

-- Jobs that a minion was sent after the last that it answered. From `due` on, it counts as silent.
CREATE TABLE awaited (
    minion INTEGER NOT NULL,
    time INTEGER NOT NULL,
    due INTEGER NOT NULL,
    PRIMARY KEY (minion, time)
) WITHOUT ROWID;

-- State runs that a minion was sent and has not returned. From `due` on, they count as lost.
CREATE TABLE unreturned (
    minion INTEGER NOT NULL,
    time INTEGER NOT NULL,
    scope INTEGER NOT NULL,
    due INTEGER NOT NULL,
    -- The minion has answered a later job, and has not said since that it still runs this one.
    is_overtaken INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (minion, time)
) WITHOUT ROWID;

-- What was asked, and by whom.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest INTEGER NOT NULL UNIQUE,
    json TEXT NOT NULL
);

CREATE TABLE commits (id INTEGER PRIMARY KEY AUTOINCREMENT, hash TEXT NOT NULL UNIQUE);

-- A job that runs no states is stored as one state with no id, whose name is its arguments.
CREATE TABLE states (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest INTEGER NOT NULL UNIQUE,
    sls TEXT NOT NULL,
    state TEXT NOT NULL,
    function TEXT NOT NULL,
    name TEXT NOT NULL,
    -- A digest of its SLS or, where it stands for a whole run, of that run's scope.
    source INTEGER NOT NULL DEFAULT 0
);

-- The states of a run in their order, as a JSON list.
CREATE TABLE rosters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest INTEGER NOT NULL UNIQUE,
    states TEXT NOT NULL
);

-- One state that changed or failed. `changes` is msgpack. `fault` tells known kinds of failure apart, within `scheme`.
CREATE TABLE outcomes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest INTEGER NOT NULL UNIQUE,
    state INTEGER NOT NULL,
    kind TEXT NOT NULL,
    scheme INTEGER NOT NULL,
    fault INTEGER,
    comment TEXT NOT NULL,
    changes BLOB NOT NULL
);

-- The outcomes of a run, as a JSON list.
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest INTEGER NOT NULL UNIQUE,
    outcomes TEXT NOT NULL
);

-- One minion's answer to one job. `time` and `pid` are the job id. A state in its roster and not in its result passed
-- with no change, so a run that repeats an earlier one costs this row alone.
CREATE TABLE runs (
    minion INTEGER NOT NULL,
    time INTEGER NOT NULL,
    pid TEXT,
    request INTEGER NOT NULL,
    tree_commit INTEGER,
    roster INTEGER,
    result INTEGER,
    preview INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    -- How long after `time` the return reached the master. Runs are ordered by that moment.
    lag_ms INTEGER NOT NULL DEFAULT 0,
    -- Orders the run in place of that moment, where the clock was wrong or the job cache does not tell.
    place INTEGER,
    -- When its first state began, after the minion's midnight. It is kept only where the job cache has no times.
    start_ms INTEGER,
    -- The return lacks the results of some states.
    is_cut INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (minion, time)
) WITHOUT ROWID;
CREATE INDEX runs_by_result ON runs (result, time, preview) WHERE result IS NOT NULL;

-- The days on which a state changed or failed, and in which results. A search by name reads the newest days only.
CREATE TABLE sightings (
    state INTEGER NOT NULL,
    day INTEGER NOT NULL,
    result INTEGER NOT NULL,
    PRIMARY KEY (state, day, result)
) WITHOUT ROWID;

-- A minion's grains or pillar as we last saw them: each key with a digest under our private key, as JSON.
CREATE TABLE facts (
    minion INTEGER NOT NULL,
    kind TEXT NOT NULL,
    time INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    PRIMARY KEY (minion, kind)
) WITHOUT ROWID;
-- The kind `schedule` holds what we know of its scheduled state runs that do not report.
CREATE TABLE fact_keys (minion INTEGER NOT NULL, kind TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (minion, kind));

-- A key changed between `earliest` and `time`. Only a grain has its values here. A row with no key says that the
-- minion had runs in that time whose grains or pillar we did not see.
CREATE TABLE fact_changes (
    minion INTEGER NOT NULL,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    earliest INTEGER NOT NULL,
    change TEXT NOT NULL,
    old_value TEXT,
    new_value TEXT,
    PRIMARY KEY (minion, time, kind, key)
) WITHOUT ROWID;

-- The stretches of time whose jobs we have. They do not overlap.
CREATE TABLE coverage (start INTEGER PRIMARY KEY, finish INTEGER NOT NULL);

-- The jobs that we have met in the job cache, by a digest of their id. A job is read again unless its folder is still
-- as it was `written`. That is null for a job that can get no more returns.
CREATE TABLE cached_jobs (key INTEGER PRIMARY KEY, time INTEGER NOT NULL, written INTEGER);

-- Jobs that may have run states by `time`, and that we could not read. Minion 0 stands for any minion.
CREATE TABLE unread (
    job TEXT NOT NULL,
    minion INTEGER NOT NULL,
    time INTEGER NOT NULL,
    why TEXT NOT NULL,
    PRIMARY KEY (job, minion)
) WITHOUT ROWID;
