//! What the header and the confirmations say of the source.

#[derive(Debug, Clone, Default)]
pub struct Label {
    pub name: String,
    /// The profile of the config that names this master, if one does.
    pub profile: Option<String>,
    pub demo: bool,
    pub read_only: bool,
    pub production: bool,
    /// The options that reach this source again, for the hints that we print.
    pub options: String,
}

impl Label {
    /// The master, as a confirmation names it.
    pub fn master(&self) -> String {
        let kind = if self.production {
            "PROD "
        } else if self.demo {
            "DEMO "
        } else {
            ""
        };
        match &self.profile {
            Some(profile) if *profile != self.name => format!("{kind}{profile} ({})", self.name),
            _ => format!("{kind}{}", self.name),
        }
    }
}
