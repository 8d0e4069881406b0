//! Minion ids and job ids.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// Most ids fit within the value itself, so a pass over the fleet follows no pointers to them.
macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(SmolStr);

        impl $name {
            pub fn new(text: impl AsRef<str>) -> Self {
                Self(text.as_ref().into())
            }
        }

        impl Deref for $name {
            type Target = str;

            #[inline]
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            #[inline]
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.pad(&self.0)
            }
        }
    };
}

text_id! {
    /// A minion chooses its own id, so it is untrusted text like any other.
    MinionId
}

text_id! {
    /// Twenty digits of time, followed by `_<pid>` where `unique_jid` is on.
    Jid
}

impl std::str::FromStr for Jid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("a job id is 20 digits, such as 20261225031402118934")
    }
}

impl Jid {
    pub fn at(time: Timestamp) -> Self {
        Self::new(format!("{}{:06}", time.strftime("%Y%m%d%H%M%S"), time.subsec_microsecond()))
    }

    pub fn is_valid(text: &str) -> bool {
        let (time, pid) = text.split_once('_').unwrap_or((text, "0"));
        time.len() == 20 && !pid.is_empty() && time.bytes().chain(pid.bytes()).all(|byte| byte.is_ascii_digit())
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::is_valid(text).then(|| Self::new(text))
    }

    /// When the job was made, by the clock of whoever made its id.
    pub fn time(&self) -> Option<Timestamp> {
        let second = DateTime::strptime("%Y%m%d%H%M%S", self.get(..14)?).ok()?;
        let micros: i32 = self.get(14..20)?.parse().ok()?;
        let time = second.with().subsec_nanosecond(micros * 1000).build().ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    }
}
