//! The fleet's status in Prometheus's text format. It holds ids and counts, and nothing that a minion said.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::text::encode_registry;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::history::{FleetStatus, MinionVerdict, cause_id};
use crate::salt::text::is_control;

#[derive(Debug)]
pub struct Metrics {
    /// None until a collector has read the job cache, or while it cannot ask the history.
    pub status: Option<Arc<FleetStatus>>,
    pub is_current: bool,
    /// By receiver. Only the collector that sends alerts has these.
    pub alerts_waiting: Vec<(&'static str, usize)>,
}

impl Metrics {
    pub fn text(self, master: &str) -> String {
        let mut registry = Registry::with_labels([("master".into(), label(master).into_owned().into())].into_iter());
        registry.register_collector(Box::new(self));
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode_registry(&mut text, &registry);
        text
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = "1 if the master answers and every job has been read, so that the other metrics can be trusted.";
        gauge(&mut encoder, "saltdeck_current", help)?.encode_gauge(&i64::from(self.is_current))?;
        if !self.alerts_waiting.is_empty() {
            let mut waiting = gauge(&mut encoder, "saltdeck_alerts_waiting", "Alerts that are not delivered yet.")?;
            for (receiver, count) in &self.alerts_waiting {
                waiting.encode_family(&[("receiver", *receiver)])?.encode_gauge(count)?;
            }
        }
        match &self.status {
            Some(status) => encode_status(status, &mut encoder),
            None => Ok(()),
        }
    }
}

fn encode_status(status: &FleetStatus, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let mut counts = gauge(encoder, "saltdeck_minions", "Accepted minions by their status, muted or not.")?;
    for verdict in status.verdicts() {
        let count = status.minions.values().filter(|minion| minion.condition == verdict).count();
        counts.encode_family(&[("status", name(verdict))])?.encode_gauge(&count)?;
    }

    let mut statuses = gauge(encoder, "saltdeck_minion_status", "1, with the status that the minion has.")?;
    for (id, minion) in &status.minions {
        statuses.encode_family(&[("minion", &*label(id)), ("status", name(minion.condition))])?.encode_gauge(&1)?;
    }

    let mut runs = gauge(encoder, "saltdeck_minion_last_run_timestamp_seconds", "When the minion last ran states.")?;
    for (id, minion) in &status.minions {
        if let Some(time) = minion.last_run {
            runs.encode_family(&[("minion", label(id))])?.encode_gauge(&time.as_second())?;
        }
    }

    let mut mutes = gauge(encoder, "saltdeck_minion_muted", "1 for each minion that is muted.")?;
    for (id, minion) in &status.minions {
        if minion.muted.is_some() {
            mutes.encode_family(&[("minion", label(id))])?.encode_gauge(&1)?;
        }
    }

    let mut causes = gauge(encoder, "saltdeck_cause_minions", "Minions that fail for the cause with this id.")?;
    for cause in &status.causes {
        let labels = [("cause", cause_id(cause)), ("muted", status.mute_of(cause).is_some().to_string())];
        causes.encode_family(&labels)?.encode_gauge(&cause.minions.len())?;
    }
    Ok(())
}

fn gauge<'a>(encoder: &'a mut DescriptorEncoder, name: &'a str, help: &str) -> Result<MetricEncoder<'a>, fmt::Error> {
    encoder.encode_descriptor(name, help, None, MetricType::Gauge)
}

/// As in JSON.
fn name(verdict: MinionVerdict) -> &'static str {
    match verdict {
        MinionVerdict::Failed => "failed",
        MinionVerdict::NoResponse => "no_response",
        MinionVerdict::Stale => "stale",
        MinionVerdict::Unknown => "unknown",
        MinionVerdict::Drifting => "drifting",
        MinionVerdict::Ok => "ok",
    }
}

/// Control codes are spelled out and not dropped, since two ids must not become one series.
fn label(id: &str) -> Cow<'_, str> {
    if id.contains(is_control) { id.escape_default().to_string().into() } else { id.into() }
}
