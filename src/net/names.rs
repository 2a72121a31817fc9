//! How a static build looks names up.

/// glibc would load the plug-ins that `/etc/nsswitch.conf` names. They are built for the machine's own glibc, and
/// can crash a program that brings another. This keeps it to what it has built in.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
pub fn without_plug_ins() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are static C strings, which glibc only reads.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

#[cfg(not(all(target_env = "gnu", target_feature = "crt-static")))]
pub fn without_plug_ins() {}
