/// Cloning and dropping parts of the state is mostly allocation, much of it across threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    evenhand::main()
}
