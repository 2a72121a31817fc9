//! `cargo bench --features bench [NAME]`. `docs/performance.md` has the method and the figures.

fn main() -> anyhow::Result<()> {
    lullbot::bench::run(env!("CARGO_BIN_EXE_lullbot"))
}
