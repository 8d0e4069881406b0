//! Has the linker put the code that starts a command in one place.
//!
//! Linux maps a program in pieces of 64 kB. Left where the compiler puts it, that code touches half of all pieces, and
//! those are most of a short command's memory.

fn main() {
    println!("cargo::rerun-if-changed=scripts/startup.ld");
    // Only the `dist` profile has this level. Other builds must also work with linkers that read no scripts.
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level == "3") {
        println!("cargo::rustc-link-arg-bins=-T{}/scripts/startup.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
