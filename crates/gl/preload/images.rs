//! Reads images as the pixel-store state says, and streams them with no padding.

use crate::call::GlCall;
use crate::call::enums::*;
use crate::call::image::{bitmap_bytes, image_bytes, pixel_layout};
use crate::local::{self, integer};
use crate::stream::{record, warn};

/// Where the rows of an image are, by the pixel-store state.
struct Rows {
    stride_bytes: usize,
    first_bit: usize,
    span_bytes: usize,
}

impl Rows {
    fn new(width: usize, height: usize, pixel_bits: usize) -> Self {
        let setting = |name| integer(name).max(0) as usize;
        let row_pixels = Some(setting(UNPACK_ROW_LENGTH)).filter(|&pixels| pixels > 0);
        let row_bytes = (row_pixels.unwrap_or(width) * pixel_bits).div_ceil(8);
        let stride_bytes = row_bytes.next_multiple_of(setting(UNPACK_ALIGNMENT).max(1));
        let first_bit =
            setting(UNPACK_SKIP_ROWS) * stride_bytes * 8 + setting(UNPACK_SKIP_PIXELS) * pixel_bits;
        let span_bytes = (height - 1) * stride_bytes + (first_bit + width * pixel_bits).div_ceil(8);
        Self { stride_bytes, first_bit, span_bytes }
    }
}

/// Empty if there is no image, or none that could be streamed.
///
/// # Safety
/// `pixels` is what OpenGL needs for such an image.
unsafe fn image(width: i32, height: i32, format: u32, element: u32, pixels: *const u8) -> Vec<u8> {
    let (Some(1..), Some((pixel_bytes, element_bytes))) =
        (image_bytes(width, height, format, element), pixel_layout(format, element))
    else {
        return Vec::new();
    };
    let (width, height) = (width as usize, height as usize);
    let rows = Rows::new(width, height, pixel_bytes * 8);
    // SAFETY: the span ends with the image's last pixel.
    let source =
        unsafe { local::read(integer(PIXEL_UNPACK_BUFFER_BINDING), pixels, rows.span_bytes) };
    if source.len() < rows.span_bytes {
        return Vec::new();
    }
    let mut image = Vec::with_capacity(width * height * pixel_bytes);
    for row in 0..height {
        let start = rows.first_bit / 8 + row * rows.stride_bytes;
        image.extend_from_slice(&source[start..][..width * pixel_bytes]);
    }
    if (integer(UNPACK_SWAP_BYTES) != 0) != cfg!(target_endian = "big") {
        image.chunks_mut(element_bytes).for_each(<[u8]>::reverse);
    }
    image
}

/// # Safety
/// `bits` is what OpenGL needs for such a bitmap.
unsafe fn bitmap(width: i32, height: i32, bits: *const u8) -> Vec<u8> {
    let Some(length @ 1..) = bitmap_bytes(width, height) else { return Vec::new() };
    let (width, height) = (width as usize, height as usize);
    let rows = Rows::new(width, height, 1);
    // SAFETY: the span ends with the bitmap's last bit.
    let source =
        unsafe { local::read(integer(PIXEL_UNPACK_BUFFER_BINDING), bits, rows.span_bytes) };
    let flip = if integer(UNPACK_LSB_FIRST) != 0 { 0 } else { 7 };
    let mut bitmap = vec![0; length];
    for (y, row) in bitmap.chunks_mut(width.div_ceil(8)).enumerate() {
        for x in 0..width {
            let bit = rows.first_bit + y * rows.stride_bytes * 8 + x;
            let byte = source.get(bit / 8).unwrap_or(&0);
            row[x / 8] |= (byte >> ((bit % 8) ^ flip) & 1) << (7 - x % 8);
        }
    }
    bitmap
}

// A proxy target only asks whether a texture would fit, which the local OpenGL answers.
hook!("glTexImage1D"(
    target: u32, level: i32, internal_format: u32, width: i32, border: i32,
    format: u32, element: u32, pixels: *const u8
) {
    if target != PROXY_TEXTURE_1D {
        let image = &image(width, 1, format, element, pixels);
        record(GlCall::TexImage1D(
            target, level, internal_format, width, border, format, element, image
        ));
    }
});

hook!("glTexImage2D"(
    target: u32, level: i32, internal_format: u32, width: i32, height: i32, border: i32,
    format: u32, element: u32, pixels: *const u8
) {
    match target {
        TEXTURE_2D => {
            let image = &image(width, height, format, element, pixels);
            record(GlCall::TexImage2D(
                target, level, internal_format, width, height, border, format, element, image,
            ));
        }
        PROXY_TEXTURE_2D => {}
        _ => warn("glTexImage2D of a cube map or a rectangle"),
    }
});

hook!("glTexSubImage1D"(
    target: u32, level: i32, x: i32, width: i32, format: u32, element: u32, pixels: *const u8
) {
    let image = &image(width, 1, format, element, pixels);
    record(GlCall::TexSubImage1D(target, level, x, width, format, element, image))
});

hook!("glTexSubImage2D"(
    target: u32, level: i32, x: i32, y: i32, width: i32, height: i32,
    format: u32, element: u32, pixels: *const u8
) {
    let image = &image(width, height, format, element, pixels);
    record(GlCall::TexSubImage2D(target, level, x, y, width, height, format, element, image))
});

hook!("glDrawPixels"(width: i32, height: i32, format: u32, element: u32, pixels: *const u8) {
    let image = &image(width, height, format, element, pixels);
    record(GlCall::DrawPixels(width, height, format, element, image))
});

hook!("glBitmap"(
    width: i32, height: i32, origin_x: f32, origin_y: f32, move_x: f32, move_y: f32, bits: *const u8
) {
    let bits = &bitmap(width, height, bits);
    record(GlCall::Bitmap(width, height, origin_x, origin_y, move_x, move_y, bits))
});

hook!("glPolygonStipple"(bits: *const u8) { record(GlCall::PolygonStipple(&bitmap(32, 32, bits))) });
