fn main() -> std::process::ExitCode {
    olmcat::run(std::env::args_os())
}
