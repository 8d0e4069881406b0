//! What is planted in the demo: the faults of its minions, and the SLS files that show them.

/// An SLS outside the highstate that succeeds everywhere, with changes the first time.
pub const CHANGES_ONCE_SLS: &str = "motd";
/// An SLS outside the highstate that makes the same change on every minion but the [`Quirk::HandEdited`] one.
pub const ODD_ONE_OUT_SLS: &str = "logrotate";
/// An SLS outside the highstate with five states of about two seconds each.
pub const SLOW_SLS: &str = "backup";
/// The orchestration: four steps on the first web servers, of which the third meets [`MISSING_SOURCE`].
pub const ORCHESTRATION_SLS: &str = "orch.deploy";

/// One of the reasons why the demo's highstate fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PlantedCause {
    /// The minions that have it.
    pub quirk: Quirk,
    /// The state that fails first-hand; none where nothing renders.
    pub state: Option<&'static str>,
    /// Words that are in the failure on each of those minions.
    pub text: &'static str,
}

/// The `kernelrelease` grain of exactly the minions that have [`MISSING_SOURCE`].
pub const NEW_KERNEL: &str = "6.1.0-28-amd64";
/// It blocks three more states, and the `staging` environment has the file.
pub const MISSING_SOURCE: PlantedCause =
    PlantedCause { quirk: Quirk::NewKernel, state: Some("nginx-tuning"), text: "not found in saltenv 'base'" };
/// Transient: it fails on a minion's first real attempt only.
pub const MIGRATION_LOCK: PlantedCause =
    PlantedCause { quirk: Quirk::LockedOut, state: Some("app-migrate"), text: "could not obtain the migration lock" };
/// Inline pillar with `redis:maxmemory` cures it.
pub const RENDER_ERROR: PlantedCause =
    PlantedCause { quirk: Quirk::MissingPillar, state: None, text: "has no attribute 'maxmemory'" };
pub const PLANTED_CAUSES: [PlantedCause; 3] = [MISSING_SOURCE, MIGRATION_LOCK, RENDER_ERROR];

/// The states that every minion has, and those of its role.
pub const FEWEST_STATES: usize = 16;

/// What sets a minion apart. Each has at most one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    NewKernel,
    LockedOut,
    MissingPillar,
    /// Its files were edited by hand, so it is the odd one out.
    HandEdited,
    /// Its state runs take six times as long; it answers everything else at once.
    Slow,
    Dead,
    /// Its key is accepted, and the master has nothing else of it.
    NeverSeen,
    NewerThanMaster,
    /// Its pillar sets a `mine_interval` that it ignores.
    IgnoredInterval,
    /// Its pillar names a mine function that it lacks.
    EmptyMine,
    /// Its pillar failed to render when it last fetched it. A refresh cures that.
    BrokenPillar,
    FastClock,
    /// A command has hung on it for hours.
    HungJob,
    /// Its schedule and beacons were disabled and forgotten.
    Frozen,
    /// Its key waits to be accepted.
    Pending,
}

/// What tells one machine from another.
pub struct Host {
    /// Its position in the order of making.
    pub place: usize,
    pub role: &'static str,
    pub address: String,
    pub quirk: Option<Quirk>,
}
