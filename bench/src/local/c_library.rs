//! Freshwire from C: `c_library.c`, linked to the shared library and loaded into this program, so
//! that one loop times both languages.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, mem};

use anyhow::{Context, Result, ensure};

use super::{Bytes, Pipe, Role};

const BENCH: &str = env!("CARGO_MANIFEST_DIR");
const NANOS_PER_SECOND: i64 = 1_000_000_000;

fn beside_this_program(file: &str) -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name(file))
}

/// Builds the library as users do, and the C side against it.
pub fn build() -> Result<()> {
    let root = Path::new(BENCH).join("..");
    let target = env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), PathBuf::from);
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "-p", "freshwire-c", "--manifest-path"]);
    cargo.arg(root.join("Cargo.toml")).arg("--target-dir").arg(&target);
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the C library did not build");

    let library = beside_this_program("libfreshwire.so.1")?;
    fs::copy(target.join("release/libfreshwire_c.so"), &library)?;
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", "-I"]);
    cc.arg(root.join("bindings/c/include")).arg(Path::new(BENCH).join("src/local/c_library.c"));
    cc.arg(library).arg("-o").arg(beside_this_program("c_pipe.so")?);
    ensure!(cc.status().context("cannot run cc")?.success(), "the C side did not compile");
    Ok(())
}

/// # Safety
/// `F` is the type of the C function `name`.
unsafe fn function<F>(name: &CStr) -> Result<F> {
    let path = CString::new(beside_this_program("c_pipe.so")?.into_os_string().into_vec())?;
    // SAFETY: both texts end in a NUL, the library stays loaded, and the caller vouches for `F`.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        ensure!(!library.is_null(), "cannot load {path:?}");
        let symbol = libc::dlsym(library, name.as_ptr());
        ensure!(!symbol.is_null(), "the C side has no {name:?}");
        Ok(mem::transmute_copy::<*mut c_void, F>(&symbol))
    }
}

#[inline]
fn check(status: i32) -> Result<()> {
    ensure!(status == 0, "the C side failed with status {status}");
    Ok(())
}

pub struct FromC<const SPIN: bool> {
    send: extern "C" fn(&Bytes, usize) -> i32,
    recv: extern "C" fn(&mut Bytes, usize) -> i32,
    close: extern "C" fn(),
}

impl<const SPIN: bool> Pipe for FromC<SPIN> {
    fn open(place: &Path, role: Role) -> Result<Self> {
        let name = CString::new(format!("bench {}", place.display()))?;
        // SAFETY: the types are those in `c_library.c`.
        unsafe {
            let open: extern "C" fn(*const c_char, c_int, i64) -> i32 = function(c"pipe_open")?;
            let spin_ns = NANOS_PER_SECOND * i64::from(SPIN);
            check(open(name.as_ptr(), (role == Role::Lead).into(), spin_ns))?;
            let (send, recv) = (function(c"pipe_send")?, function(c"pipe_recv")?);
            Ok(Self { send, recv, close: function(c"pipe_close")? })
        }
    }

    #[inline]
    fn send(&mut self, message: &Bytes) -> Result<()> {
        check((self.send)(message, message.len()))
    }

    #[inline]
    fn recv(&mut self, message: &mut Bytes) -> Result<()> {
        check((self.recv)(message, size_of::<Bytes>()))
    }
}

impl<const SPIN: bool> Drop for FromC<SPIN> {
    fn drop(&mut self) {
        (self.close)();
    }
}
