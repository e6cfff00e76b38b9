//! Compiles the preloaded library, whose bytes the crate embeds: an installed `freshwire` is one
//! file.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rerun-if-changed=src/call");
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let library = PathBuf::from(variable("OUT_DIR")).join("preload.so");
    if variable("CARGO_CFG_TARGET_ENV") != "gnu" {
        // It needs glibc's loader. The launcher says so when it finds the library empty.
        return std::fs::write(library, []).expect("OUT_DIR is writable");
    }

    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["preload/lib.rs", "--crate-name=freshwire_gl_preload", "--crate-type=cdylib"]);
    rustc.args(["--edition=2024", "--cap-lints=allow", "--target", &variable("TARGET")]);
    // Optimised in every profile: its `dlsym` depends on a tail call.
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols", "-o"]).arg(library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("cannot run rustc");
    assert!(status.success(), "cannot compile the preloaded library");
}
