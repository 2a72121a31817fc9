//! Has the linker keep each optional feature's code together. Linux loads code 64 KB at a time, so a
//! bot would otherwise hold megabytes of what lies between the functions that it uses.

use std::env::var;

const SCRIPT: &str = "packaging/features.ld";

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let get = |name| var(name).unwrap_or_default();
    // Some linkers, such as mold, do not read scripts.
    let has_default_linker =
        get("RUSTC_LINKER").is_empty() && get("CARGO_ENCODED_RUSTFLAGS").is_empty();
    if get("PROFILE") == "release" && get("CARGO_CFG_TARGET_OS") == "linux" && has_default_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/{SCRIPT}", get("CARGO_MANIFEST_DIR"));
    }
}
