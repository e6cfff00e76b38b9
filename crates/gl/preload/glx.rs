//! Contexts, the window's size, and the end of a frame.
//!
//! One context is streamed at a time: the first, and then whichever follows its destruction.

use std::ffi::c_ulong;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::call::GlCall;
use crate::call::enums::{DOUBLEBUFFER, DRAW_BUFFER, FRONT, FRONT_AND_BACK, FRONT_LEFT};
use crate::local;
use crate::lookup::Address;
use crate::stream::{self, IS_STREAMED, record, warn};

const GLX_WIDTH: i32 = 0x801D;
const GLX_HEIGHT: i32 = 0x801E;

struct Streamed {
    context: usize,
    size: (u32, u32),
}

fn streamed() -> MutexGuard<'static, Streamed> {
    static STREAMED: Mutex<Streamed> = Mutex::new(Streamed { context: 0, size: (0, 0) });
    STREAMED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn context_changed() {
    // SAFETY: it takes nothing.
    let context = unsafe { real!("glXGetCurrentContext"() -> usize) };
    let is_new = context != 0 && streamed().context == 0;
    if is_new {
        stream::connect();
        *streamed() = Streamed { context, size: (0, 0) };
    }
    IS_STREAMED.set(context != 0 && context == streamed().context);
    if is_new {
        record(GlCall::Reset());
    }
    follow_size();
}

fn follow_size() {
    if !IS_STREAMED.get() {
        return;
    }
    // SAFETY: a context is current, so it has a display; each attribute is one integer.
    let [width, height] = unsafe {
        let display = real!("glXGetCurrentDisplay"() -> Address);
        let drawable = real!("glXGetCurrentDrawable"() -> c_ulong);
        if drawable == 0 {
            return;
        }
        [GLX_WIDTH, GLX_HEIGHT].map(|name| {
            let mut value = 0;
            real!("glXQueryDrawable"(
                display => Address, drawable => c_ulong, name => i32, &mut value => *mut u32
            ));
            value
        })
    };
    if std::mem::replace(&mut streamed().size, (width, height)) != (width, height) {
        record(GlCall::Resize(width, height));
    }
}

fn end_frame() {
    if !IS_STREAMED.get() {
        return warn("a second OpenGL context");
    }
    let size = streamed().size;
    stream::swap(size, || local::pixels(size));
}

/// A program that draws straight to the screen never swaps.
fn end_frame_if_visible() {
    let is_visible = || {
        local::integer(DOUBLEBUFFER) == 0
            || matches!(local::integer(DRAW_BUFFER) as u32, FRONT | FRONT_LEFT | FRONT_AND_BACK)
    };
    if IS_STREAMED.get() && is_visible() {
        end_frame();
    }
}

hook!("glXMakeCurrent"(display: Address, drawable: c_ulong, context: usize) -> i32 {
    context_changed()
});
hook!("glXMakeContextCurrent"(
    display: Address, draw: c_ulong, read: c_ulong, context: usize
) -> i32 {
    context_changed()
});
hook!("glXDestroyContext"(display: Address, context: usize) {
    let mut streamed = streamed();
    if streamed.context == context {
        streamed.context = 0;
    }
});
hook!("glViewport"(x: i32, y: i32, width: i32, height: i32) {
    // This is how a program answers a change of its window.
    if (x, y) == (0, 0) && (width as u32, height as u32) != streamed().size {
        follow_size();
    }
    record(GlCall::Viewport(x, y, width, height))
});
hook!("glFlush"() { end_frame_if_visible() });
hook!("glFinish"() { end_frame_if_visible() });

#[unsafe(no_mangle)]
unsafe extern "C" fn glXSwapBuffers(display: Address, drawable: c_ulong) {
    end_frame();
    // SAFETY: the program keeps the function's contract.
    unsafe { real!("glXSwapBuffers"(display => Address, drawable => c_ulong)) };
    follow_size();
}

hook!("eglSwapBuffers"(display: Address, surface: Address) -> u32 {
    warn("EGL, in place of GLX,")
});
