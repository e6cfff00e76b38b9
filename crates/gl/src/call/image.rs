//! The formats and sizes of images.

use super::enums::*;

/// Enough for 4096 x 4096 pixels of RGBA.
pub(crate) const MAX_IMAGE_BYTES: usize = 64 << 20;
const MAX_SIDE: i32 = 16384;
const MAX_PICTURE_SIDE: u32 = 8192;
const MAX_PICTURE_PIXELS: u32 = 16 << 20;

/// The bytes of one pixel, and of one of its elements.
pub(crate) fn pixel_layout(format: u32, element: u32) -> Option<(usize, usize)> {
    let components = match format {
        RED | GREEN | BLUE | ALPHA | LUMINANCE | DEPTH_COMPONENT | STENCIL_INDEX => 1,
        LUMINANCE_ALPHA => 2,
        RGB | BGR => 3,
        RGBA | BGRA => 4,
        _ => return None,
    };
    let packed = |bytes, holds| (components == holds).then_some((bytes, bytes));
    match element {
        BYTE | UNSIGNED_BYTE => Some((components, 1)),
        SHORT | UNSIGNED_SHORT => Some((components * 2, 2)),
        INT | UNSIGNED_INT | FLOAT => Some((components * 4, 4)),
        UNSIGNED_BYTE_3_3_2 | UNSIGNED_BYTE_2_3_3_REV => packed(1, 3),
        UNSIGNED_SHORT_5_6_5 | UNSIGNED_SHORT_5_6_5_REV => packed(2, 3),
        UNSIGNED_SHORT_4_4_4_4 | UNSIGNED_SHORT_4_4_4_4_REV => packed(2, 4),
        UNSIGNED_SHORT_5_5_5_1 | UNSIGNED_SHORT_1_5_5_5_REV => packed(2, 4),
        UNSIGNED_INT_8_8_8_8 | UNSIGNED_INT_8_8_8_8_REV => packed(4, 4),
        UNSIGNED_INT_10_10_10_2 | UNSIGNED_INT_2_10_10_10_REV => packed(4, 4),
        _ => None,
    }
}

/// The most that a driver stores for one texel.
pub(crate) fn texel_bytes(internal_format: u32) -> Option<usize> {
    match internal_format {
        LUMINANCE12_ALPHA4..=LUMINANCE16_ALPHA16 | RGB10..=RGB16 | RGBA12 | RGBA16 => Some(8),
        1..=4 | ALPHA..=LUMINANCE_ALPHA | R3_G3_B2 | ALPHA4..=INTENSITY16 => Some(4),
        RGB4..=RGB8 | RGBA2..=RGB10_A2 | COMPRESSED_ALPHA..=COMPRESSED_RGBA => Some(4),
        DEPTH_COMPONENT | DEPTH_COMPONENT16..=DEPTH_COMPONENT32 => Some(4),
        _ => None,
    }
}

pub(crate) fn image_bytes(width: i32, height: i32, format: u32, element: u32) -> Option<usize> {
    let (pixel_bytes, _) = pixel_layout(format, element)?;
    let pixels = is_size(width, height).then(|| (width * height) as usize)?;
    pixels.checked_mul(pixel_bytes).filter(|&bytes| bytes <= MAX_IMAGE_BYTES)
}

pub(crate) fn bitmap_bytes(width: i32, height: i32) -> Option<usize> {
    is_size(width, height).then(|| (width as usize).div_ceil(8) * height as usize)
}

pub(crate) fn is_image(width: i32, height: i32, format: u32, element: u32, image: &[u8]) -> bool {
    image_bytes(width, height, format, element) == Some(image.len())
}

/// A texture may be made with no contents.
pub(crate) fn is_image_or_none(
    width: i32,
    height: i32,
    format: u32,
    element: u32,
    image: &[u8],
) -> bool {
    image_bytes(width, height, format, element)
        .is_some_and(|bytes| image.is_empty() || image.len() == bytes)
}

pub(crate) fn is_texture(level: i32, format: u32, width: i32, height: i32, border: i32) -> bool {
    is_level(level)
        && texel_bytes(format).is_some()
        && matches!(border, 0 | 1)
        && is_size(width, height)
        && width.max(height) - 2 * border <= MAX_SIDE >> level
}

pub(crate) fn is_level(level: i32) -> bool {
    (0..=MAX_SIDE.ilog2() as i32).contains(&level)
}

pub(crate) fn is_size(width: i32, height: i32) -> bool {
    [width, height].iter().all(|side| (0..=MAX_SIDE).contains(side))
}

/// Near enough that no driver overflows in adding a size to it.
pub(crate) fn is_place(x: i32, y: i32) -> bool {
    [x, y].iter().all(|offset| (-MAX_SIDE..=MAX_SIDE).contains(offset))
}

pub(crate) fn is_picture_size(width: u32, height: u32) -> bool {
    [width, height].iter().all(|side| (1..=MAX_PICTURE_SIDE).contains(side))
        && width * height <= MAX_PICTURE_PIXELS
}
