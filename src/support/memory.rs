//! Has glibc return freed memory. Left alone, it keeps up to 64 MB for each thread that once had a large block.

#[cfg(target_env = "gnu")]
mod glibc {
    use std::ffi::c_int;

    pub const M_MMAP_THRESHOLD: c_int = -3;

    // SAFETY: these are the signatures in `malloc.h`. They take no pointer, and lock what they change.
    unsafe extern "C" {
        pub safe fn mallopt(option: c_int, value: c_int) -> c_int;
        pub safe fn malloc_trim(kept: usize) -> c_int;
    }
}

/// From now on, a block of a megabyte or more goes back as soon as it is freed.
pub fn keep_no_large_blocks() {
    #[cfg(target_env = "gnu")]
    glibc::mallopt(glibc::M_MMAP_THRESHOLD, 1 << 20);
}

/// For after bulk work, whose small freed blocks lie among those still in use.
pub fn give_back() {
    #[cfg(target_env = "gnu")]
    glibc::malloc_trim(0);
}
