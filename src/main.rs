//! The `warploom` program.

/// It backs the heap with huge pages: every window goes through far more state than the host's TLB covers otherwise.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    warploom::cli::main(warploom::Policies::default())
}
