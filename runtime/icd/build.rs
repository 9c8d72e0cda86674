//! Links the library so that it is never unloaded.

fn main() {
    // The library's threads outlive any `dlclose`.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
