//! X and GLX, loaded at run time: an off-screen picture, contexts that draw on it, and a window.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::ptr::{null, null_mut};
use std::rc::Rc;

use super::ScreenError;
use super::driver::{Driver, functions};

type Pointer = *mut c_void;
type Id = c_ulong;

/// The start of `XVisualInfo`.
#[repr(C)]
struct VisualInfo {
    visual: Pointer,
    id: Id,
    screen: c_int,
    depth: c_int,
}

/// `XSetWindowAttributes`.
#[derive(Default)]
#[repr(C)]
struct WindowAttributes {
    backgrounds_and_borders: [c_ulong; 4],
    gravities_and_backing: [c_int; 3],
    backing: [c_ulong; 2],
    save_under: c_int,
    event_mask: c_long,
    do_not_propagate_mask: c_long,
    override_redirect: c_int,
    colormap: Id,
    cursor: Id,
}

/// `XEvent`, of which only the type is read.
#[repr(C)]
struct Event {
    kind: c_int,
    rest: [c_long; 24],
}

functions!(Xlib "X" {
    OpenDisplay(*const c_char) -> Pointer;
    CloseDisplay(Pointer) -> c_int;
    SetErrorHandler(extern "C" fn(Pointer, Pointer) -> c_int) -> Pointer;
    DefaultScreen(Pointer) -> c_int;
    DefaultRootWindow(Pointer) -> Id;
    CreateColormap(Pointer, Id, Pointer, c_int) -> Id;
    CreateWindow(
        Pointer, Id, c_int, c_int, c_uint, c_uint, c_uint, c_int, c_uint, Pointer, c_ulong,
        *const WindowAttributes
    ) -> Id;
    StoreName(Pointer, Id, *const c_char) -> c_int;
    InternAtom(Pointer, *const c_char, c_int) -> Id;
    SetWMProtocols(Pointer, Id, *const Id, c_int) -> c_int;
    MapWindow(Pointer, Id) -> c_int;
    ResizeWindow(Pointer, Id, c_uint, c_uint) -> c_int;
    Pending(Pointer) -> c_int;
    NextEvent(Pointer, *mut Event) -> c_int;
    Sync(Pointer, c_int) -> c_int;
    Free(Pointer) -> c_int;
});

functions!(Glx "glX" {
    GetProcAddressARB(*const u8) -> Pointer;
    ChooseFBConfig(Pointer, c_int, *const c_int, *mut c_int) -> *mut Pointer;
    GetVisualFromFBConfig(Pointer, Pointer) -> *mut VisualInfo;
    CreatePbuffer(Pointer, Pointer, *const c_int) -> Id;
    DestroyPbuffer(Pointer, Id);
    CreateNewContext(Pointer, Pointer, c_int, Pointer, c_int) -> Pointer;
    DestroyContext(Pointer, Pointer);
    MakeContextCurrent(Pointer, Id, Id, Pointer) -> c_int;
    GetCurrentContext() -> Pointer;
    GetCurrentDrawable() -> Id;
    QueryDrawable(Pointer, Id, c_int, *mut c_uint);
    SwapBuffers(Pointer, Id);
});

const DESTROY_NOTIFY: c_int = 17;
const CLIENT_MESSAGE: c_int = 33;
const EXPOSURE_AND_STRUCTURE_EVENTS: c_long = 1 << 15 | 1 << 17;
const BORDER_EVENTS_AND_COLORMAP: c_ulong = 1 << 3 | 1 << 11 | 1 << 13;
const INPUT_OUTPUT: c_uint = 1;

const GLX_DOUBLEBUFFER: c_int = 5;
const GLX_RED_SIZE: c_int = 8;
const GLX_DEPTH_SIZE: c_int = 12;
const GLX_STENCIL_SIZE: c_int = 13;
const GLX_DRAWABLE_TYPE: c_int = 0x8010;
const GLX_WINDOW_AND_PBUFFER: c_int = 1 | 4;
const GLX_RGBA_TYPE: c_int = 0x8014;
const GLX_WIDTH: c_int = 0x801D;
const GLX_HEIGHT: c_int = 0x801E;
const GLX_PBUFFER_HEIGHT: c_int = 0x8040;
const GLX_PBUFFER_WIDTH: c_int = 0x8041;

thread_local! {
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// Xlib's own handler would end the process.
extern "C" fn note_error(_display: Pointer, _error: Pointer) -> c_int {
    HAS_FAILED.set(true);
    0
}

/// Loads a library for good, and returns how to find its functions.
fn library(file: &CStr) -> Result<impl Fn(&str) -> Pointer, ScreenError> {
    // SAFETY: `file` ends in NUL, as do dlerror's text and the names from `functions!`.
    unsafe {
        let library = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY);
        if library.is_null() {
            let cause = CStr::from_ptr(libc::dlerror());
            return Err(ScreenError::NoLibrary(cause.to_string_lossy().into()));
        }
        Ok(move |name: &str| libc::dlsym(library, name.as_ptr().cast()))
    }
}

/// What has happened to the window.
#[derive(PartialEq)]
pub(super) enum News {
    Nothing,
    NeedsDrawing,
    Closed,
}

/// The connection to X. Programs draw off screen, so no other window can cover their pixels.
pub(super) struct Display {
    pub(super) driver: Driver,
    x: Xlib,
    glx: Glx,
    display: Pointer,
    config: Pointer,
    picture: Cell<Id>,
    picture_size: Cell<(u32, u32)>,
    window: Option<Id>,
}

impl Display {
    pub(super) fn open(title: Option<&str>, size: (u32, u32)) -> Result<Rc<Self>, ScreenError> {
        // SAFETY: each library gives its own functions.
        let (x, glx, driver) = unsafe {
            let glx = Glx::load(&library(c"libGL.so.1")?)?;
            let driver = Driver::load(&|name| (glx.GetProcAddressARB)(name.as_ptr()))?;
            (Xlib::load(&library(c"libX11.so.6")?)?, glx, driver)
        };
        // SAFETY: null asks for the display in the environment.
        let display = unsafe {
            (x.SetErrorHandler)(note_error);
            (x.OpenDisplay)(null())
        };
        if display.is_null() {
            return Err(ScreenError::NoDisplay);
        }
        let (picture, picture_size) = Default::default();
        let mut this = Self {
            driver,
            x,
            glx,
            display,
            config: null_mut(),
            picture,
            picture_size,
            window: None,
        };
        this.config = this.choose_config()?;
        this.window = title.map(|title| this.open_window(title, size)).transpose()?;
        this.resize(size)?;
        Ok(Rc::new(this))
    }

    fn choose_config(&self) -> Result<Pointer, ScreenError> {
        let wanted = [
            [GLX_DRAWABLE_TYPE, GLX_WINDOW_AND_PBUFFER],
            [GLX_DOUBLEBUFFER, 1],
            [GLX_RED_SIZE, 8],
            [GLX_DEPTH_SIZE, 24],
            [GLX_STENCIL_SIZE, 8],
            [0, 0],
        ];
        let mut count = 0;
        // SAFETY: the list ends in zero, and the result holds `count` configurations, which
        // outlive it.
        unsafe {
            let screen = (self.x.DefaultScreen)(self.display);
            let configs =
                (self.glx.ChooseFBConfig)(self.display, screen, wanted.as_ptr().cast(), &mut count);
            if configs.is_null() || count < 1 {
                return Err(ScreenError::Refused("a true-colour picture with depth and stencil"));
            }
            let best = *configs;
            (self.x.Free)(configs.cast());
            Ok(best)
        }
    }

    fn open_window(&self, title: &str, (width, height): (u32, u32)) -> Result<Id, ScreenError> {
        let (x, display) = (&self.x, self.display);
        let title = CString::new(title.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the display is open, and `info` is checked, and freed after its last use.
        let window = unsafe {
            let info = (self.glx.GetVisualFromFBConfig)(display, self.config);
            let Some(&VisualInfo { visual, depth, .. }) = info.as_ref() else {
                return Err(ScreenError::Refused("a window"));
            };
            (x.Free)(info.cast());
            let root = (x.DefaultRootWindow)(display);
            let attributes = WindowAttributes {
                event_mask: EXPOSURE_AND_STRUCTURE_EVENTS,
                colormap: (x.CreateColormap)(display, root, visual, 0),
                ..Default::default()
            };
            let (class, given) = (INPUT_OUTPUT, BORDER_EVENTS_AND_COLORMAP);
            let window = (x.CreateWindow)(
                display,
                root,
                0,
                0,
                width,
                height,
                0,
                depth,
                class,
                visual,
                given,
                &attributes,
            );
            (x.StoreName)(display, window, title.as_ptr());
            let close = (x.InternAtom)(display, c"WM_DELETE_WINDOW".as_ptr(), 0);
            (x.SetWMProtocols)(display, window, &close, 1);
            (x.MapWindow)(display, window);
            window
        };
        self.confirm(true, "a window").map(|()| window)
    }

    /// X reports errors late, so this waits for them.
    fn confirm(&self, seems_made: bool, what: &'static str) -> Result<(), ScreenError> {
        // SAFETY: the display is open.
        unsafe { (self.x.Sync)(self.display, 0) };
        if !HAS_FAILED.take() && seems_made { Ok(()) } else { Err(ScreenError::Refused(what)) }
    }

    pub(super) fn picture_size(&self) -> (u32, u32) {
        self.picture_size.get()
    }

    /// Replaces the picture with one whose contents are undefined, and leaves no context current.
    pub(super) fn resize(&self, (width, height): (u32, u32)) -> Result<(), ScreenError> {
        let size = [GLX_PBUFFER_WIDTH, width as c_int, GLX_PBUFFER_HEIGHT, height as c_int, 0];
        HAS_FAILED.set(false);
        // SAFETY: the list ends in zero, and the old picture is no longer current when it goes.
        unsafe {
            let picture = (self.glx.CreatePbuffer)(self.display, self.config, size.as_ptr());
            self.confirm(picture != 0, "a picture of that size")?;
            self.release();
            if let old @ 1.. = self.picture.replace(picture) {
                (self.glx.DestroyPbuffer)(self.display, old);
            }
            if let Some(window) = self.window {
                (self.x.ResizeWindow)(self.display, window, width, height);
            }
        }
        self.picture_size.set((width, height));
        Ok(())
    }

    fn release(&self) {
        // SAFETY: the display is open.
        unsafe {
            if !(self.glx.GetCurrentContext)().is_null() {
                self.driver.finish();
                (self.glx.MakeContextCurrent)(self.display, 0, 0, null_mut());
            }
        }
    }

    pub(super) fn news(&self) -> News {
        let (mut news, mut event) = (News::Nothing, Event { kind: 0, rest: [0; 24] });
        // SAFETY: the display is open, and `event` is as large as any.
        unsafe {
            while (self.x.Pending)(self.display) > 0 {
                (self.x.NextEvent)(self.display, &mut event);
                // Closing is the only message that the window has asked for.
                if matches!(event.kind, CLIENT_MESSAGE | DESTROY_NOTIFY) {
                    return News::Closed;
                }
                news = News::NeedsDrawing;
            }
        }
        news
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // SAFETY: no context is left, as each holds the display. X frees the window.
        unsafe {
            if self.picture.get() != 0 {
                (self.glx.DestroyPbuffer)(self.display, self.picture.get());
            }
            (self.x.CloseDisplay)(self.display);
        }
    }
}

/// A set of OpenGL state and textures.
pub(super) struct Context {
    pub(super) display: Rc<Display>,
    context: Pointer,
}

impl Context {
    /// The new context is current.
    pub(super) fn new(display: &Rc<Display>) -> Result<Self, ScreenError> {
        let Display { glx, config, .. } = &**display;
        HAS_FAILED.set(false);
        // SAFETY: the display is open, and the configuration is its own.
        let context = unsafe {
            (glx.CreateNewContext)(display.display, *config, GLX_RGBA_TYPE, null_mut(), 1)
        };
        display.confirm(!context.is_null(), "an OpenGL context")?;
        let this = Self { display: display.clone(), context };
        this.draw_on_picture()?;
        display.driver.prepare();
        Ok(this)
    }

    pub(super) fn draw_on_picture(&self) -> Result<(), ScreenError> {
        self.draw_on(self.display.picture.get())
    }

    /// Reading is always from the picture.
    fn draw_on(&self, drawable: Id) -> Result<(), ScreenError> {
        let Display { glx, driver, display, picture, .. } = &*self.display;
        // SAFETY: the display, the context and both drawables are alive.
        unsafe {
            let current = (glx.GetCurrentContext)();
            if (current, (glx.GetCurrentDrawable)()) == (self.context, drawable) {
                return Ok(());
            } else if !current.is_null() {
                driver.finish();
            }
            match (glx.MakeContextCurrent)(*display, drawable, picture.get(), self.context) {
                0 => Err(ScreenError::Refused("an OpenGL context")),
                _ => Ok(()),
            }
        }
    }

    /// If there is a window, has `draw` fill it, given its size, and shows the result.
    pub(super) fn update_window(&self, draw: impl FnOnce((u32, u32))) -> Result<(), ScreenError> {
        let Display { glx, display, window: Some(window), .. } = &*self.display else {
            return Ok(());
        };
        self.draw_on(*window)?;
        let (mut width, mut height) = (0, 0);
        // SAFETY: the display is open, and each attribute is one integer.
        unsafe {
            (glx.QueryDrawable)(*display, *window, GLX_WIDTH, &mut width);
            (glx.QueryDrawable)(*display, *window, GLX_HEIGHT, &mut height);
            draw((width, height));
            (glx.SwapBuffers)(*display, *window);
        }
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let Display { glx, display, .. } = &*self.display;
        // SAFETY: the context is alive, and is not used again.
        unsafe {
            if (glx.GetCurrentContext)() == self.context {
                self.display.release();
            }
            (glx.DestroyContext)(*display, self.context);
        }
    }
}
