fn main() -> std::process::ExitCode {
    lullbot::main()
}
