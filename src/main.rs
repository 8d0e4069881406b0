fn main() -> std::process::ExitCode {
    saltdeck::cli::main()
}
