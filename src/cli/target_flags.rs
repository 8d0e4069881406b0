//! The flags that say what kind of expression a target is, as for `salt`.

use clap::Args;

use crate::salt::target::{Target, TargetKind};

#[derive(Debug, Clone, Copy, Args)]
#[group(multiple = false)]
pub struct TargetFlags {
    /// TARGET is a comma-separated list of ids
    #[arg(short = 'L', long)]
    list: bool,
    /// TARGET is a regular expression on ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// TARGET is grain:glob
    #[arg(short = 'G', long)]
    grain: bool,
    /// TARGET is grain:regex
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// TARGET is pillar:glob
    #[arg(short = 'I', long)]
    pillar: bool,
    /// TARGET is pillar:regex
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// TARGET is a subnet or an address
    #[arg(short = 'S', long)]
    ipcidr: bool,
    /// TARGET is a nodegroup
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// TARGET is a compound expression
    #[arg(short = 'C', long)]
    compound: bool,
}

impl TargetFlags {
    pub fn target(self, expression: &str) -> Target {
        let chosen = [
            (self.list, TargetKind::List),
            (self.pcre, TargetKind::Pcre),
            (self.grain, TargetKind::Grain),
            (self.grain_pcre, TargetKind::GrainPcre),
            (self.pillar, TargetKind::Pillar),
            (self.pillar_pcre, TargetKind::PillarPcre),
            (self.ipcidr, TargetKind::Subnet),
            (self.nodegroup, TargetKind::Nodegroup),
            (self.compound, TargetKind::Compound),
        ];
        let kind = chosen.into_iter().find_map(|(set, kind)| set.then_some(kind)).unwrap_or(TargetKind::Glob);
        Target { kind, expression: expression.to_owned() }
    }
}
