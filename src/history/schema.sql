-- Times are microseconds since 1970, in UTC. Every text is masked before it is stored.
-- A `digest` is of the row's own content, which is stored once however often it is seen.
-- Ids are never used twice, so that a process may remember a row that another has since pruned.

CREATE TABLE marks (name TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE minions (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- The newest job that it answered.
    heard INTEGER,
    -- What all its runs add up to, as JSON.
    standing TEXT NOT NULL DEFAULT '{}',
    -- Its states that have become slow, as JSON.
    slow TEXT NOT NULL DEFAULT '{}'
);

-- What only the writer reads of a minion, as JSON.
CREATE TABLE baselines (
    minion INTEGER PRIMARY KEY,
    -- What its pruned runs added up to.
    standing TEXT NOT NULL DEFAULT '{}',
    timings TEXT NOT NULL DEFAULT '{}'
);

-- Jobs that a minion was sent after the last that it answered. From `due` on, it counts as silent.
CREATE TABLE awaited (
    minion INTEGER NOT NULL,
    time INTEGER NOT NULL,
    due INTEGER NOT NULL,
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
    name TEXT NOT NULL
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
CREATE TABLE fact_keys (minion INTEGER NOT NULL, kind TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (minion, kind));

-- A key changed between `earliest` and `time`. Only a grain has its values here.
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

-- Recent jobs that we have in full, and need not ask a runner for again.
CREATE TABLE read_jobs (jid TEXT PRIMARY KEY) WITHOUT ROWID;
