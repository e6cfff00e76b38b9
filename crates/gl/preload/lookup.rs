//! Defines hooks, finds the functions that they stand in for, and answers look-ups by name.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) type Address = *mut c_void;

/// Calls a function of the real OpenGL: `real!("glEnable"(capability => u32))`.
macro_rules! real {
    ($name:literal $($rest:tt)*) => { real!([$name] $($rest)*) };
    ([$($part:expr),+]($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {{
        static REAL: $crate::lookup::Real = $crate::lookup::Real::new(concat!($($part,)+ "\0"));
        type Function = unsafe extern "C" fn($($type),*) $(-> $result)?;
        std::mem::transmute::<$crate::lookup::Address, Function>(REAL.address())($($argument),*)
    }};
}

/// Exports a function that calls the real one of its name, and then runs `$body`. The body may
/// read through the arguments whatever OpenGL's specification says that the function reads.
macro_rules! hook {
    ($name:literal $($rest:tt)*) => { hook!([$name] $($rest)*); };
    ([$($part:expr),+]($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!($($part),+))]
            unsafe extern "C" fn hook($($argument: $type),*) $(-> $result)? {
                // SAFETY: the program keeps the contract of the function that it called.
                unsafe {
                    let result = real!([$($part),+]($($argument => $type),*) $(-> $result)?);
                    $body;
                    result
                }
            }
        };
    };
}

const RTLD_NEXT: Address = usize::MAX as Address;
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

#[repr(C)]
struct SymbolInfo {
    file: *const c_char,
    base: Address,
    name: *const c_char,
    address: Address,
}

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> Address;
    fn dlvsym(library: Address, name: *const c_char, version: *const c_char) -> Address;
    fn dladdr(address: *const c_void, info: *mut SymbolInfo) -> c_int;
    fn dlerror() -> *const c_char;
}

/// Finds an address once. Unlike a lock, this can be entered again while it is finding.
fn cached(slot: &AtomicPtr<c_void>, find: impl FnOnce() -> Address) -> Address {
    let mut address = slot.load(Relaxed);
    if address.is_null() {
        address = find();
        slot.store(address, Relaxed);
    }
    address
}

type Dlsym = unsafe extern "C" fn(Address, *const c_char) -> Address;

#[inline(never)]
fn real_dlsym() -> Dlsym {
    static DLSYM: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    let versions = [c"GLIBC_2.34", c"GLIBC_2.2.5", c"GLIBC_2.17", c"GLIBC_2.4", c"GLIBC_2.0"];
    // SAFETY: the strings end in NUL, and every version of dlsym has this signature.
    unsafe {
        let find = |version: &CStr| dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr());
        let address = cached(&DLSYM, || {
            let found = versions.into_iter().map(find).find(|address| !address.is_null());
            found.expect("the C library has no dlsym")
        });
        std::mem::transmute::<Address, Dlsym>(address)
    }
}

/// A function of the real OpenGL, found when it is first called.
pub(crate) struct Real {
    name_and_nul: &'static str,
    address: AtomicPtr<c_void>,
}

impl Real {
    pub(crate) const fn new(name_and_nul: &'static str) -> Self {
        Self { name_and_nul, address: AtomicPtr::new(null_mut()) }
    }

    #[inline]
    pub(crate) fn address(&self) -> Address {
        cached(&self.address, || self.find())
    }

    #[cold]
    fn find(&self) -> Address {
        let name: *const c_char = self.name_and_nul.as_ptr().cast();
        let is_egl = self.name_and_nul.starts_with("egl");
        let file = if is_egl { c"libEGL.so.1" } else { c"libGL.so.1" };
        // SAFETY: the strings end in NUL, and the signature is GLX's.
        unsafe {
            let library = dlopen(file.as_ptr(), RTLD_LAZY);
            assert!(!library.is_null(), "cannot load {file:?}");
            match real_dlsym()(library, name) {
                address if address.is_null() => {
                    real!("glXGetProcAddressARB"(name => *const c_char) -> Address)
                }
                address => address,
            }
        }
    }
}

/// This library's hook called `name`, if it has one and the real function was `found`.
unsafe fn prefer_hook(name: *const c_char, found: Address) -> Address {
    static THIS_LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    if found.is_null() {
        return found;
    }
    // SAFETY: `name` ends in NUL, and dladdr fills `info` for an address of a loaded library.
    unsafe {
        let library = cached(&THIS_LIBRARY, || {
            let mut info = std::mem::zeroed::<SymbolInfo>();
            dladdr((&raw const THIS_LIBRARY).cast(), &mut info);
            dlopen(info.file, RTLD_LAZY | RTLD_NOLOAD)
        });
        let hook = real_dlsym()(library, name);
        // The program must not see that this look-up failed.
        dlerror();
        if hook.is_null() { found } else { hook }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: Address, name: *const c_char) -> Address {
    // SAFETY: the caller keeps dlsym's contract.
    unsafe {
        let is_opengl = matches!(
            CStr::from_ptr(name).to_bytes(),
            [b'g', b'l', b'A'..=b'Z', ..] | b"eglSwapBuffers"
        );
        if is_opengl && library != RTLD_NEXT {
            return prefer_hook(name, real_dlsym()(library, name));
        }
        // This must compile to a jump: dlsym learns from its return address who is asking.
        real_dlsym()(library, name)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn glXGetProcAddressARB(name: *const c_char) -> Address {
    // SAFETY: the caller passes a C string.
    unsafe { prefer_hook(name, real!("glXGetProcAddressARB"(name => *const c_char) -> Address)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn glXGetProcAddress(name: *const c_char) -> Address {
    // SAFETY: the two have one contract.
    unsafe { glXGetProcAddressARB(name) }
}
