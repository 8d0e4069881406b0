//! The minions that a question is about: a typed target, or those that the console has chosen.

use clap::Args;

use crate::document::words::{counted, folded};
use crate::lookup::Selection;
use crate::salt::MinionId;
use crate::salt::target::{Target, TargetKind};
use crate::session::{Context, Gap, Gathered};

const ID_COLUMNS: usize = 100;

#[derive(Debug, Clone, Default, Args)]
pub struct Minions {
    #[command(flatten)]
    pub kind: TargetFlags,
    /// A glob, unless an option says otherwise [default: every minion]
    pub target: Option<String>,
    /// These count where there is no target. With none of these either, every minion does.
    #[arg(skip)]
    pub shown: Vec<MinionId>,
}

impl Minions {
    pub fn listed(shown: Vec<MinionId>) -> Self {
        Self { shown, ..Self::default() }
    }

    pub fn target(&self) -> Target {
        self.kind.target(self.target.as_deref().unwrap_or("*"))
    }

    /// The accepted minions that are meant. The operator is told of those that the master's cache cannot decide.
    pub async fn select(&self, context: &Context) -> Gathered<Vec<MinionId>> {
        if self.target.is_some() {
            return self.matched(context, context.select(&self.target()).await?).await;
        }
        if self.shown.is_empty() {
            return Ok(context.fleet().await?.into_iter().map(|minion| minion.id).collect());
        }
        Ok(self.shown.clone())
    }

    /// As [`Minions::select`], among other ids than the accepted ones.
    pub async fn select_among(&self, context: &Context, ids: Vec<MinionId>) -> Gathered<Vec<MinionId>> {
        if self.target.is_none() {
            return Ok(ids);
        }
        self.matched(context, context.select_among(&self.target(), &ids).await?).await
    }

    async fn matched(&self, context: &Context, selection: Selection) -> Gathered<Vec<MinionId>> {
        let Selection { matched, undecided } = selection;
        if !undecided.is_empty() {
            let count = counted(undecided.len(), "minion");
            let ids = folded(&undecided, ID_COLUMNS);
            context.warn(format!("left out {count} that the master's cache cannot decide: {ids}")).await;
        }
        if matched.is_empty() {
            return Err(Gap::NoMatch(context.masker().target(&self.target().expression).into_owned()));
        }
        Ok(matched)
    }
}

// What kind of expression a target is, as for `salt`.
#[derive(Debug, Clone, Copy, Default, Args)]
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
