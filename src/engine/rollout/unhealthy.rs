//! Says in one line why a minion did not pass a health check. A journal keeps these words, so they are masked first.

use super::health::exit_status;
use crate::data;
use crate::engine::results::{Expect, FailedCheck, Results, WaveStep};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;
use crate::salt::{Call, Data, Return, Value, yaml};

const LONGEST_REASON: usize = 300;
const MOST_ANSWER_LINES: usize = 16;

/// Words the failures of one health call.
pub struct Explainer<'a> {
    call: &'a Call,
    /// The health call as it was typed, and masked.
    line: String,
    masker: Masker,
}

impl<'a> Explainer<'a> {
    /// `masker` must know the secrets of the run's own call, which a check can echo.
    pub fn new(call: &'a Call, line: String, masker: &Masker) -> Self {
        Self { call, line, masker: masker.for_call(call) }
    }

    pub fn silent(&self) -> FailedCheck {
        self.failure("no answer", Vec::new())
    }

    pub fn not_asked(&self, why: &str) -> FailedCheck {
        self.failure(&format!("it could not be sent: {}", self.masker.text(why)), Vec::new())
    }

    pub fn answered(&self, answer: &Return) -> FailedCheck {
        let masked = Return { value: self.masker.returned(Some(self.call), answer.value.value()), ..answer.clone() };
        let value = masked.value.value();
        if self.call.runs_states() {
            let mut results = Results::new(Expect::Preview);
            results.record(&masked);
            if let Some(cause) = results.causes().first() {
                return self.failure(&cause.summary, cause.detail.clone());
            }
        }
        if let Some(output) = self.command_output(&masked) {
            let [exit, stdout, stderr] = output.value().pick(["retcode", "stdout", "stderr"]);
            if stdout.text().trim().is_empty() && stderr.text().trim().is_empty() {
                let typed = self.line.split(' ').next().unwrap_or_default();
                return self.failure(&format!("{typed} exited with {} and no output", exit.text()), Vec::new());
            }
            let found = FailedCheck::of_output(output.value());
            return self.failure(&found.reason, found.detail);
        }
        if value.as_str().is_some_and(|text| !text.trim().is_empty()) {
            let found = FailedCheck::of_output(value);
            return self.failure(&found.reason, found.detail);
        }
        let mut lines = if value.is_map() || value.is_list() { yaml::lines(value) } else { Vec::new() };
        lines.truncate(MOST_ANSWER_LINES);
        self.failure(&format!("{} answered with {}", self.call.function, self.trouble_in(value)), lines)
    }

    /// The answer of a command, in the shape that `cmd.run_all` gives it.
    fn command_output(&self, answer: &Return) -> Option<Data> {
        let name = self.call.function.strip_prefix("cmd.")?;
        let exit = exit_status(name, answer).filter(|exit| *exit != 0)?;
        let value = answer.value.value();
        if let Some(text) = value.as_str() {
            return Some(data!({"retcode": exit, "stdout": text, "stderr": ""}));
        }
        let [stdout, stderr] = value.pick(["stdout", "stderr"]).map(|text| text.as_str().unwrap_or_default());
        value.is_map().then(|| data!({"retcode": exit, "stdout": stdout, "stderr": stderr}))
    }

    /// The part of an answer that made it fail.
    fn trouble_in(&self, value: Value) -> String {
        let is_error = |key: Value| matches!(&*key.text().to_lowercase(), "error" | "errors");
        if let Some((_, error)) = value.entries().find(|(key, error)| is_error(*key) && error.is_truthy()) {
            return format!("an error: {}", explaining_line(error));
        }
        if self.call.function.starts_with("http.")
            && let Some(status) = value.get("status").as_i64()
        {
            return format!("HTTP {status}");
        }
        let are_false = value.entries().filter(|(_, inner)| inner.as_bool() == Some(false));
        let names: Vec<_> = are_false.map(|(key, _)| key.text()).collect();
        if names.is_empty() {
            return if value.raw_text().is_some() { "an empty text".to_owned() } else { yaml::flow(value) };
        }
        let comment = value.pick(["comment", "message"]).into_iter().find(|text| text.is_truthy());
        match comment {
            Some(comment) => format!("false: {}", explaining_line(comment)),
            None => format!("false for {}", names.join(", ")),
        }
    }

    pub fn failure(&self, reason: &str, answer: Vec<String>) -> FailedCheck {
        let mut detail = vec![format!("Checked with {}", self.line)];
        detail.extend(answer);
        FailedCheck {
            step: WaveStep::Health,
            reason: shortened(reason),
            detail: detail.iter().map(|line| shortened(line)).collect(),
        }
    }
}

fn explaining_line(text: Value) -> String {
    if text.is_map() { yaml::flow(text) } else { FailedCheck::of_output(text).reason }
}

fn shortened(line: &str) -> String {
    let line = clean_line(line);
    match line.char_indices().nth(LONGEST_REASON) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::salt::MinionId;

    fn explain(call: &Call, value: Data, retcode: i64) -> FailedCheck {
        let answer = Return { retcode: Some(retcode), ..Return::new(MinionId::new("web01"), value) };
        let masker = Masker::default();
        Explainer::new(call, masker.call(call).typed_line(), &masker).answered(&answer)
    }

    #[test]
    fn each_kind_of_answer_gives_its_explaining_line() {
        let failed_state = json_state("The service is dead");
        let table = [
            ("service.status", data!(false), 0, "service.status answered with false"),
            ("service.status", data!({"a": true, "b": false}), 0, "service.status answered with false for b"),
            ("ps.pgrep", data!(null), 0, "ps.pgrep answered with null"),
            ("status.pid", data!(" \n"), 0, "status.pid answered with an empty text"),
            ("http.query", data!({"error": "Timeout"}), 0, "http.query answered with an error: Timeout"),
            ("http.query", data!({"status": 503, "body": "draining"}), 0, "http.query answered with HTTP 503"),
            ("net.up", data!({"result": false, "comment": "No route"}), 0, "net.up answered with false: No route"),
            ("nginx.status", data!("'nginx.status' is not available."), 254, "'nginx.status' is not available."),
            ("cmd.run", data!(""), 3, "cmd.run exited with 3 and no output"),
            ("cmd.run", data!("probing\nerror: web01 refused\ndone"), 1, "error: web01 refused (exit 1)"),
            ("cmd.run_all", data!({"retcode": 7, "stdout": "probing", "stderr": "HTTP 503"}), 0, "HTTP 503 (exit 7)"),
            ("cmd.retcode", data!(1), 0, "cmd.retcode answered with 1"),
            ("state.apply", failed_state, 2, "The service is dead"),
        ];
        for (function, value, retcode, reason) in table {
            assert_eq!(explain(&Call::new(function), value, retcode).reason, reason);
        }
    }

    #[test]
    fn a_secret_that_the_answer_echoes_is_masked_before_a_line_is_chosen() {
        let call = Call::new("cmd.run_all").arg("probe").kwarg("password", "Kestrel771");
        let failure = explain(&call, data!({"retcode": 1, "stdout": "", "stderr": "denied for Kestrel771"}), 1);
        assert!(!format!("{failure:?}").contains("Kestrel771"), "{failure:?}");
    }

    fn json_state(comment: &str) -> Data {
        data!({"test_|-x_|-x_|-nop": {"result": false, "comment": comment, "changes": {}, "__run_num__": 0}})
    }
}
