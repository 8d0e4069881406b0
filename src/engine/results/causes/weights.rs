//! How much each feature counts. No feature knows of any one program. `docs/triage.md` gives the score of these weights.

/// What may be true of one line of a failure's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LineFeature {
    /// It has an error of the system, of TLS or of HTTP.
    SystemError,
    /// That error is of the whole machine, and so accounts for others.
    OfMachine,
    /// It complains, and names something that the command was given.
    OfArgument,
    /// It says that something with a name is not there.
    Absence,
    Reason,
    Negation,
    Alarm,
    Inability,
    /// It is the reason for an error around it, as after `Caused by:`.
    Inner,
    /// It complains, and names a thing.
    Subject,
    FirstAlarm,
    /// It is on stdout, and stderr gives a reason.
    BesideErrors,
    /// Salt gives its reason first, and advice after it.
    OpensComment,
    /// It complains in words that any failure could use.
    Vague,
    /// It tells what came of an error, such as an exit status.
    Consequence,
    /// It is an error at a line of a file.
    Place,
    /// It is such an error, and not the first.
    LaterError,
    /// The program or the script went on after it.
    Survived,
    Advice,
    Warning,
    /// It is a stack frame, quoted source or a field of a dumped object.
    Quoted,
}

impl LineFeature {
    pub fn weight(self) -> i32 {
        match self {
            Self::SystemError => 7,
            Self::OfMachine => 3,
            Self::OfArgument => 1,
            Self::Absence => 3,
            Self::Reason => 4,
            Self::Negation => 3,
            Self::Alarm => 3,
            Self::Inability => 2,
            Self::Inner => 5,
            Self::Subject => 1,
            Self::FirstAlarm => 1,
            Self::BesideErrors => -6,
            Self::OpensComment => 3,
            Self::Vague => -1,
            Self::Consequence => -4,
            Self::Place => 2,
            Self::LaterError => -7,
            Self::Survived => -10,
            Self::Advice => -12,
            Self::Warning => -16,
            Self::Quoted => -24,
        }
    }
}

/// What may be true of two failures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PairFeature {
    /// They are about one path, server or name, or about a missing folder and something in it.
    SameSubject,
    /// One has no subject of its own, and its output or its command names the other's.
    NamesSubject,
    /// It does so in its own complaints.
    InItsWords,
    /// Their subjects are in one folder or on one host.
    NearSubject,
    /// The subject is a word or a relative path, which can mean two things.
    CommonSubject,
    SameTrouble,
    /// The innermost reason has the same words, under whatever prefix.
    SamePhrase,
    /// That phrase has rare words, or is about the same files, or comes from the same command.
    TellingPhrase,
    /// Their phrases differ, and end alike.
    SameEnding,
    /// One program says nearly the same of the same things.
    Reworded,
    /// In different words, they name one path or identifier.
    SharedName,
    /// And they have one word for what is wrong with it, such as "expired".
    SameFault,
    /// One says what failed and not why, or the other's trouble accounts for what it says.
    NoReason,
    /// The other is a fault of the whole machine.
    OfMachine,
    /// One is a download of Salt's, which does not name its server.
    UnnamedServer,
    /// One fails only on minions that have the other.
    SameMinions,
    /// One program said two different things of one file.
    SameProgram,
    /// They are said of different things, files or servers. Such a pair is never one cause.
    OtherCircumstances,
    /// They have different troubles or subjects. Nor is such a pair.
    Conflict,
}

impl PairFeature {
    pub fn weight(self) -> i32 {
        match self {
            Self::SameSubject => 7,
            Self::NamesSubject => 6,
            Self::InItsWords => 1,
            Self::NearSubject => 4,
            Self::CommonSubject => -4,
            Self::SameTrouble => 4,
            Self::SamePhrase => 4,
            Self::TellingPhrase => 6,
            Self::SameEnding => 3,
            Self::Reworded => 6,
            Self::SharedName => 6,
            Self::SameFault => 2,
            Self::NoReason => 2,
            Self::OfMachine => 2,
            Self::UnnamedServer => 4,
            Self::SameMinions => 2,
            Self::SameProgram => -4,
            Self::OtherCircumstances => -1,
            Self::Conflict => -4,
        }
    }
}

/// From this score on, two failures are one cause.
pub(super) const ONE_FIX: i32 = 10;
/// From this score on, two causes are related.
pub(super) const PERHAPS_ONE_FIX: i32 = 5;
