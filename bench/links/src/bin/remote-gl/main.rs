//! Remote OpenGL beside the same commands over TCP. `docs/opengl.md` has the method.

mod cell;
mod knot;
mod testbed;
mod tunnel;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use tempfile::TempDir;

use crate::cell::{Cell, Figures, Link, Load, Program, Tools, Transport};

/// Measures frames a second and the share of primitives drawn, between two network namespaces.
///
/// Needs Linux, root, Xvfb and Mesa, and for the game chromium-bsu and xdotool.
#[derive(Parser)]
struct Args {
    /// An OBJ file to turn [default: a knot of 69,120 triangles]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Run only these programs; `model` is the quick look
    #[arg(long, value_delimiter = ',', default_value = "model,rings,game")]
    programs: Vec<Program>,
    /// Run only these links
    #[arg(long, value_delimiter = ',', default_value = "fast,slow,wireless")]
    links: Vec<Link>,
    /// Use the `freshwire` and `examples/rings` in this folder, and build nothing
    #[arg(long, value_name = "FOLDER")]
    built: Option<PathBuf>,
    /// Decides which packets are lost
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> Result<()> {
    let words: Vec<String> = env::args().skip(1).collect();
    if words.first().is_some_and(|first| first == tunnel::FLAG) {
        return tunnel::run(&words[1..]);
    }
    let args = Args::parse();
    let folder = TempDir::new()?;
    let model = args.model.clone().unwrap_or_else(|| folder.path().join("knot.obj"));
    if args.model.is_none() {
        fs::write(&model, knot::obj())?;
    }
    let tools =
        Tools { release: args.built.clone().map_or_else(build, Ok)?, model, seed: args.seed };

    let mut cells = Vec::new();
    for &program in &args.programs {
        for &link in &args.links {
            let transports = Transport::value_variants().iter();
            cells.extend(transports.map(|&transport| Cell { program, link, transport }));
        }
    }
    let results = measure(&cells, &tools)?;
    println!("{}\n", bad_links::sys::describe_machine());
    args.links.iter().for_each(|&link| print_table(link, &args.programs, &results));
    Ok(())
}

/// Returns the folder of the programs under test.
fn build() -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--release", "--target-dir", "target", "--bins", "--example", "rings"]);
    cargo.args(["-p", "freshwire-cli", "-p", "freshwire-gl"]);
    ensure!(cargo.current_dir(&root).status()?.success(), "cannot build the programs");
    Ok(root.join("target/release"))
}

fn measure(cells: &[Cell], tools: &Tools) -> Result<Vec<(Cell, Figures)>> {
    let of = |load| cells.iter().filter(move |cell| cell.load() == load);
    let perform = |cell: &Cell| cell.perform(tools).map(|figures| (*cell, figures));
    thread::scope(|scope| {
        let start = |load| Vec::from_iter(of(load).map(|cell| scope.spawn(|| perform(cell))));
        let join = |run: thread::ScopedJoinHandle<'_, _>| run.join().expect("it does not panic");
        let idle = start(Load::Idle);
        let mut results: Vec<_> = start(Load::Light).into_iter().map(join).collect();
        results.extend(of(Load::Heavy).map(perform));
        results.extend(idle.into_iter().map(join));
        results.into_iter().collect()
    })
}

fn print_table(link: Link, programs: &[Program], results: &[(Cell, Figures)]) {
    let find = |program, transport| {
        let wanted = Cell { program, link, transport };
        &results.iter().find(|(cell, _)| *cell == wanted).expect("every cell was run").1
    };
    let row = |name: &str, entry: &dyn Fn(Program) -> String| {
        let entries = Vec::from_iter(programs.iter().map(|&program| entry(program)));
        println!("| {name} | {} |", entries.join(" | "));
    };
    row(link.title(), &|program| format!("{program:?}"));
    row("---", &|_| "---:".into());
    for &transport in Transport::value_variants() {
        row(transport.title(), &|program| find(program, transport).to_string());
    }
    for (name, baseline) in [("Ratio to Cubic", Transport::Cubic), ("Ratio to BBR", Transport::Bbr)]
    {
        row(name, &|program| {
            let ratio = find(program, Transport::Lossy).rate / find(program, baseline).rate;
            if ratio.is_finite() { format!("{ratio:.2}") } else { "-".into() }
        });
    }
    println!();
}
