//! Joins a source to the engine: tasks, the gate, reconnecting and shutdown.
