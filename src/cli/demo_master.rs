//! `demo-master`: the demo as a master of its own, steered by lines on standard input.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result};

use super::output::print_text;
use crate::demo::{Demo, Options};

pub async fn serve(dir: &Path, options: Options) -> Result<u8> {
    let demo = Demo::start(dir, options).with_context(|| format!("cannot serve the demo in {}", dir.display()))?;
    print_text("ready\n")?;
    let (sender, mut lines) = tokio::sync::mpsc::channel(1);
    // A background job that reads its terminal is stopped by the shell.
    let in_background =
        std::io::stdin().is_terminal() && nix::unistd::tcgetpgrp(std::io::stdin()) != Ok(nix::unistd::getpgrp());
    if !in_background {
        std::thread::spawn(move || {
            for line in std::io::stdin().lines().map_while(Result::ok) {
                if sender.blocking_send(line).is_err() {
                    return;
                }
            }
        });
    }
    while let Some(line) = lines.recv().await {
        if !line.trim().is_empty() {
            print_text(&format!("{}\n", demo.command(&line).unwrap_or_else(|why| format!("error: {why}"))))?;
        }
    }
    std::future::pending().await
}
