//! Checks the header, then compiles the C tests and the manual's programs and runs them under
//! AddressSanitizer.

use std::iter::repeat;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use base64::prelude::*;
use freshwire_world::{Hub, Map, Running};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FLAGS: &str = "-std=c11 -g -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -pthread \
                     -fsanitize=address,undefined -fno-sanitize-recover=all";
/// What Rust's standard library needs of the system.
const STATIC_NEEDS: [&str; 3] = ["-lm", "-ldl", "-lpthread"];

fn path(relative: &str) -> PathBuf {
    Path::new(ROOT).join(relative)
}

fn header() -> String {
    fs::read_to_string(path("include/freshwire.h")).unwrap()
}

/// Cargo builds the libraries beside this program.
fn library(extension: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name("libfreshwire_c").with_extension(extension)
}

fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().expect("cannot start the program");
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    assert!(status.success(), "{command:?}: {status}\n{stdout}{stderr}");
    stdout.into()
}

fn compiler() -> Command {
    let mut command = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    command.args(FLAGS.split_whitespace()).arg("-I").arg(path("include"));
    command
}

/// Builds a program against one of the libraries, runs it with services of its own, and returns
/// what it printed.
fn run(source: &Path, library: &Path, arguments: &[String]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    std::os::unix::fs::symlink(library, folder.path().join("libfreshwire.so.1")).unwrap();
    succeed(compiler().arg(source).arg(library).args(STATIC_NEEDS).arg("-o").arg(&program));
    succeed(
        Command::new(program)
            .args(arguments)
            .current_dir(&folder)
            .env("LD_LIBRARY_PATH", folder.path())
            .env("FRESHWIRE_DIR", folder.path().join("services")),
    )
}

/// The `.c` program of this name, with the shared library.
fn run_test(name: &str, arguments: &[String]) {
    run(&path(&format!("tests/{name}.c")), &library("so"), arguments);
}

fn hub() -> Running {
    Hub::builder(Map::building()).bind().unwrap().spawn().unwrap()
}

/// An authority, and a certificate from it for 127.0.0.1 with its key, all as PEM.
fn certificates() -> [String; 3] {
    let pem = |label, der: &[u8]| {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
    };
    let mut own = rcgen::CertificateParams::default();
    own.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    own.distinguished_name.push(rcgen::DnType::CommonName, "an authority");
    let new_key = || rcgen::KeyPair::generate().unwrap();
    let (issuer, key) = (rcgen::CertifiedIssuer::self_signed(own, new_key()).unwrap(), new_key());
    let host = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    [
        pem("CERTIFICATE", issuer.der()),
        pem("CERTIFICATE", host.signed_by(&key, &issuer).unwrap().der()),
        pem("PRIVATE KEY", key.serialized_der()),
    ]
}

#[test]
fn the_header_is_what_the_source_generates() {
    let config = cbindgen::Config::from_file(path("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(path("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(path("include/freshwire.h"), &generated).unwrap();
    }
    assert!(
        generated == header().as_bytes(),
        "freshwire.h has drifted; run `UPDATE_HEADER=1 cargo test -p freshwire-c generates`"
    );
}

#[test]
fn the_header_states_the_crates_version() {
    let parts = env!("CARGO_PKG_VERSION").split(['.', '-']).take(3);
    let number = parts.fold(0, |number, part| number * 1000 + part.parse::<u32>().unwrap());
    assert!(header().contains(&format!("#define FRESHWIRE_VERSION {number}\n")));
}

#[test]
fn no_struct_has_padding() {
    let flags = ["-Wpadded", "-fsyntax-only", "-xc"];
    succeed(compiler().args(flags).arg(path("include/freshwire.h")));
}

#[test]
fn every_function_has_a_threading_rule_and_a_test() {
    let sources = fs::read_dir(path("tests")).unwrap().map(|entry| entry.unwrap().path());
    let sources = sources.filter(|source| source.extension().is_some_and(|it| it == "c"));
    let tests: String = sources.map(|source| fs::read_to_string(source).unwrap()).collect();
    let header = header();
    let (_, functions) = header.split_once("#endif // __cplusplus\n\n").unwrap();
    let (functions, _) = functions.split_once("\n\n#ifdef __cplusplus").unwrap();
    for function in functions.split("\n\n") {
        let declaration = function.lines().find(|line| !line.starts_with("//")).unwrap();
        let name = declaration.split('(').next().unwrap().rsplit([' ', '*']).next().unwrap();
        assert!(function.contains("// Threads: "), "{name} has no threading rule");
        assert!(tests.contains(&format!("{name}(")), "no test calls {name}");
    }
}

/// The first program also tries the static library. The others are given a hub's ticket.
#[test]
fn the_manuals_code_compiles_and_its_programs_run() {
    let manual = fs::read_to_string(path("../../docs/c.md")).unwrap();
    let blocks = manual.split("```c\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (programs, parts): (Vec<_>, Vec<_>) = blocks.partition(|it| it.contains("int main("));
    let (folder, hub) = (tempfile::tempdir().unwrap(), hub());
    let source = folder.path().join("manual.c");

    for (program, kind) in std::iter::zip(programs, ["a"].into_iter().chain(repeat("so"))) {
        fs::write(&source, program).unwrap();
        let printed = run(&source, &library(kind), &[hub.ticket().to_string()]);
        let promise = format!("prints `{}`", printed.trim());
        assert!(manual.contains(&promise), "{printed}");
    }

    let prelude = "#include <freshwire.h>\n#include <stdio.h>\n";
    fs::write(&source, [prelude].into_iter().chain(parts).collect::<String>()).unwrap();
    succeed(compiler().arg("-fsyntax-only").arg(&source));
}

#[test]
fn world() {
    let hub = hub();
    run_test("world", &[hub.ticket().to_string()]);
}

#[test]
fn identity() {
    let ([other_authority, ..], own) = (certificates(), certificates());
    run_test("identity", &[&own[..], &[other_authority]].concat());
}

macro_rules! c_tests {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            run_test(stringify!($name), &[]);
        }
    )*};
}

c_tests!(messages, connecting, publishing, frames, misuse, threads, teleop, forking);
