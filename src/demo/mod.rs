//! A simulated master and fleet that speak the real wire protocol.
