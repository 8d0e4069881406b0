//! Summaries of past state runs, and what changed between them.
