//! The command line, and the headless commands.
pub fn main() -> std::process::ExitCode {
    todo!()
}
