fn main() -> std::process::ExitCode {
    chaintally::cli::main()
}
