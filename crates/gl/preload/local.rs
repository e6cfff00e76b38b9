//! Questions to the program's own OpenGL, which spare this library a copy of its state.
//!
//! They need a current context, outside `glBegin` and `glEnd`.

use std::borrow::Cow;
use std::ffi::c_void;

use crate::call::enums::*;

pub(crate) fn integer(name: u32) -> i32 {
    let mut value = 0;
    // SAFETY: every name that this library asks for has one value.
    unsafe { real!("glGetIntegerv"(name => u32, &mut value => *mut i32)) };
    value
}

pub(crate) fn pointer(name: u32) -> *const u8 {
    let mut value = std::ptr::null();
    // SAFETY: it writes one pointer.
    unsafe { real!("glGetPointerv"(name => u32, &mut value => *mut *const u8)) };
    value
}

/// The bytes that OpenGL would read at `pointer`, which is an offset if `buffer` is not zero.
/// A buffer object may give fewer, and so may a null pointer.
///
/// # Safety
/// With no buffer, `pointer` is null or `length` bytes are readable there.
pub(crate) unsafe fn read<'a>(buffer: i32, pointer: *const u8, length: usize) -> Cow<'a, [u8]> {
    if buffer != 0 {
        Cow::Owned(read_buffer(buffer, pointer as usize, length))
    } else if pointer.is_null() {
        Cow::Borrowed(&[])
    } else {
        // SAFETY: the caller's promise.
        Cow::Borrowed(unsafe { std::slice::from_raw_parts(pointer, length) })
    }
}

fn read_buffer(buffer: i32, offset: usize, length: usize) -> Vec<u8> {
    let bound = integer(ARRAY_BUFFER_BINDING);
    let mut size = 0;
    // SAFETY: `size` takes one integer, and `bytes` has the length that is asked for.
    unsafe {
        let bind = |buffer| real!("glBindBuffer"(ARRAY_BUFFER => u32, buffer => i32));
        bind(buffer);
        real!("glGetBufferParameteriv"(
            ARRAY_BUFFER => u32, BUFFER_SIZE => u32, &mut size => *mut i32
        ));
        let mut bytes = vec![0; length.min((size as usize).saturating_sub(offset))];
        if !bytes.is_empty() {
            real!("glGetBufferSubData"(
                ARRAY_BUFFER => u32, offset => usize, bytes.len() => usize,
                bytes.as_mut_ptr() => *mut u8
            ));
        }
        bind(bound);
        bytes
    }
}

/// The frame as RGB rows, the bottom one first.
pub(crate) fn pixels((width, height): (u32, u32)) -> Vec<u8> {
    let mut rgb = vec![0u8; width as usize * height as usize * 3];
    // SAFETY: with the packing that is set here, the rows fill `rgb` exactly.
    unsafe {
        real!("glPushClientAttrib"(CLIENT_PIXEL_STORE_BIT => u32));
        real!("glBindBuffer"(PIXEL_PACK_BUFFER => u32, 0 => u32));
        let packing =
            [(PACK_ALIGNMENT, 1), (PACK_ROW_LENGTH, 0), (PACK_SKIP_ROWS, 0), (PACK_SKIP_PIXELS, 0)];
        for (name, value) in packing {
            real!("glPixelStorei"(name => u32, value => i32));
        }
        real!("glReadPixels"(
            0 => i32, 0 => i32, width => u32, height => u32,
            RGB => u32, UNSIGNED_BYTE => u32, rgb.as_mut_ptr().cast() => *mut c_void
        ));
        real!("glPopClientAttrib"());
    }
    rgb
}
