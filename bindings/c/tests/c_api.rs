//! Checks the header, then compiles the C tests and the manual's programs and runs them under
//! AddressSanitizer.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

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
fn run(source: &Path, library: &Path) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    std::os::unix::fs::symlink(library, folder.path().join("libfreshwire.so.0")).unwrap();
    succeed(compiler().arg(source).arg(library).args(STATIC_NEEDS).arg("-o").arg(&program));
    succeed(
        Command::new(program)
            .current_dir(&folder)
            .env("LD_LIBRARY_PATH", folder.path())
            .env("FRESHWIRE_DIR", folder.path().join("services")),
    )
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

/// The first program of the manual is also what tries the static library.
#[test]
fn the_manuals_code_compiles_and_its_first_program_runs() {
    let manual = fs::read_to_string(path("../../docs/c.md")).unwrap();
    let mut blocks = manual.split("```c\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("manual.c");

    fs::write(&source, blocks.next().unwrap()).unwrap();
    let printed = run(&source, &library("a"));
    assert!(!printed.is_empty() && manual.contains(&format!("`{}`", printed.trim())), "{printed}");

    let prelude = "#include <freshwire.h>\n#include <stdio.h>\n";
    fs::write(&source, [prelude].into_iter().chain(blocks).collect::<String>()).unwrap();
    succeed(compiler().arg("-fsyntax-only").arg(&source));
}

macro_rules! c_tests {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            run(&path(concat!("tests/", stringify!($name), ".c")), &library("so"));
        }
    )*};
}

c_tests!(messages, connecting, publishing, frames, misuse, threads, teleop);
