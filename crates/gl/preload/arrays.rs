//! Vertex arrays, in the program's memory or in buffer objects, streamed vertex by vertex.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::RangeInclusive;

use crate::attributes::{color, normal, texture_coordinate, vertex};
use crate::call::GlCall;
use crate::call::enums::*;
use crate::local::{self, integer};
use crate::number::Number;
use crate::stream::{record, warn};

/// The names by which OpenGL describes one array.
struct Kind {
    enabled: u32,
    components: fn() -> i32,
    element: Option<u32>,
    stride: u32,
    pointer: u32,
    buffer: u32,
    is_scaled: bool,
    record: fn(&[f32]),
}

/// The position comes last, as it completes a vertex.
const KINDS: [Kind; 5] = [
    Kind {
        enabled: EDGE_FLAG_ARRAY,
        components: || 1,
        element: None,
        stride: EDGE_FLAG_ARRAY_STRIDE,
        pointer: EDGE_FLAG_ARRAY_POINTER,
        buffer: EDGE_FLAG_ARRAY_BUFFER_BINDING,
        is_scaled: false,
        record: |flag| record(GlCall::EdgeFlag(flag[0] as u8)),
    },
    Kind {
        enabled: COLOR_ARRAY,
        components: || integer(COLOR_ARRAY_SIZE),
        element: Some(COLOR_ARRAY_TYPE),
        stride: COLOR_ARRAY_STRIDE,
        pointer: COLOR_ARRAY_POINTER,
        buffer: COLOR_ARRAY_BUFFER_BINDING,
        is_scaled: true,
        record: color,
    },
    Kind {
        enabled: NORMAL_ARRAY,
        components: || 3,
        element: Some(NORMAL_ARRAY_TYPE),
        stride: NORMAL_ARRAY_STRIDE,
        pointer: NORMAL_ARRAY_POINTER,
        buffer: NORMAL_ARRAY_BUFFER_BINDING,
        is_scaled: true,
        record: normal,
    },
    Kind {
        enabled: TEXTURE_COORD_ARRAY,
        components: || integer(TEXTURE_COORD_ARRAY_SIZE),
        element: Some(TEXTURE_COORD_ARRAY_TYPE),
        stride: TEXTURE_COORD_ARRAY_STRIDE,
        pointer: TEXTURE_COORD_ARRAY_POINTER,
        buffer: TEXTURE_COORD_ARRAY_BUFFER_BINDING,
        is_scaled: false,
        record: texture_coordinate,
    },
    Kind {
        enabled: VERTEX_ARRAY,
        components: || integer(VERTEX_ARRAY_SIZE),
        element: Some(VERTEX_ARRAY_TYPE),
        stride: VERTEX_ARRAY_STRIDE,
        pointer: VERTEX_ARRAY_POINTER,
        buffer: VERTEX_ARRAY_BUFFER_BINDING,
        is_scaled: false,
        record: vertex,
    },
];

/// The size of an element type, and how to read one.
type Reader = (usize, fn(&[u8], bool) -> f32);

fn reader(element: u32) -> Option<Reader> {
    macro_rules! of {
        ($type:ty) => {
            Some((size_of::<$type>(), |bytes, is_scaled| {
                let number = <$type>::from_ne_bytes(std::array::from_fn(|index| bytes[index]));
                if is_scaled { number.scaled() } else { number.plain() }
            }))
        };
    }
    match element {
        BYTE => of!(i8),
        UNSIGNED_BYTE => of!(u8),
        SHORT => of!(i16),
        UNSIGNED_SHORT => of!(u16),
        INT => of!(i32),
        UNSIGNED_INT => of!(u32),
        FLOAT => of!(f32),
        DOUBLE => of!(f64),
        _ => None,
    }
}

/// An array that is enabled.
#[derive(Clone, Copy)]
struct Array {
    kind: &'static Kind,
    components: usize,
    reader: Reader,
    stride: usize,
    pointer: *const u8,
    buffer: i32,
}

impl Array {
    fn enabled() -> [Option<Self>; KINDS.len()] {
        std::array::from_fn(|index| Self::describe(&KINDS[index]))
    }

    fn describe(kind: &'static Kind) -> Option<Self> {
        if integer(kind.enabled) == 0 {
            return None;
        }
        let components = (kind.components)() as usize;
        let element = kind.element.map_or(UNSIGNED_BYTE, |name| integer(name) as u32);
        let (1..=4, Some(reader)) = (components, reader(element)) else {
            warn("a vertex array of packed, half-float or BGRA elements");
            return None;
        };
        let stride = match integer(kind.stride) {
            0 => components * reader.0,
            stride => stride as usize,
        };
        let (pointer, buffer) = (local::pointer(kind.pointer), integer(kind.buffer));
        Some(Self { kind, components, reader, stride, pointer, buffer })
    }

    /// # Safety
    /// The array has these elements.
    unsafe fn read<'a>(&self, range: RangeInclusive<usize>) -> Cow<'a, [u8]> {
        let length = (range.end() - range.start()) * self.stride + self.components * self.reader.0;
        let start = self.pointer.wrapping_add(range.start() * self.stride);
        // SAFETY: the caller's promise.
        unsafe { local::read(self.buffer, start, length) }
    }

    fn record(&self, bytes: &[u8], index: usize) {
        let (size, read) = self.reader;
        let start = index * self.stride;
        let Some(bytes) = bytes.get(start..start + self.components * size) else { return };
        let mut values = [0.0; 4];
        for (value, bytes) in values.iter_mut().zip(bytes.chunks(size)) {
            *value = read(bytes, self.kind.is_scaled);
        }
        (self.kind.record)(&values[..self.components]);
    }
}

/// # Safety
/// The enabled arrays have these elements.
unsafe fn draw(mode: u32, indices: impl Iterator<Item = usize> + Clone) {
    let (Some(first), Some(last)) = (indices.clone().min(), indices.clone().max()) else { return };
    let arrays = Array::enabled();
    if mode > POLYGON {
        return warn("a primitive with adjacency, or a patch");
    }
    if let [.., None] = arrays {
        return;
    }
    // SAFETY: the caller's promise.
    let arrays =
        arrays.map(|array| array.map(|array| (array, unsafe { array.read(first..=last) })));
    record(GlCall::Begin(mode));
    for index in indices {
        arrays.iter().flatten().for_each(|(array, bytes)| array.record(bytes, index - first));
    }
    record(GlCall::End());
}

unsafe fn draw_arrays(mode: u32, first: i32, count: i32) {
    if let (Ok(first), Ok(count)) = (usize::try_from(first), usize::try_from(count)) {
        // SAFETY: the contract of glDrawArrays.
        unsafe { draw(mode, first..first + count) }
    }
}

unsafe fn draw_elements(mode: u32, count: i32, element: u32, indices: *const u8) {
    let (size, index): (usize, fn(&[u8]) -> usize) = match element {
        UNSIGNED_BYTE => (1, |bytes| bytes[0].into()),
        UNSIGNED_SHORT => (2, |bytes| u16::from_ne_bytes([bytes[0], bytes[1]]).into()),
        UNSIGNED_INT => {
            (4, |bytes| u32::from_ne_bytes(std::array::from_fn(|at| bytes[at])) as usize)
        }
        _ => return,
    };
    let buffer = integer(ELEMENT_ARRAY_BUFFER_BINDING);
    // SAFETY: the contract of glDrawElements.
    unsafe {
        let indices = local::read(buffer, indices, count.max(0) as usize * size);
        draw(mode, indices.chunks_exact(size).map(index));
    }
}

hook!("glDrawArrays"(mode: u32, first: i32, count: i32) { draw_arrays(mode, first, count) });
hook!("glDrawElements"(mode: u32, count: i32, element: u32, indices: *const u8) {
    draw_elements(mode, count, element, indices)
});
hook!("glDrawRangeElements"(
    mode: u32, low: u32, high: u32, count: i32, element: u32, indices: *const u8
) {
    draw_elements(mode, count, element, indices)
});
hook!("glMultiDrawArrays"(mode: u32, firsts: *const i32, counts: *const i32, draws: i32) {
    (0..draws.max(0) as usize).for_each(|at| draw_arrays(mode, *firsts.add(at), *counts.add(at)))
});
hook!("glMultiDrawElements"(
    mode: u32, counts: *const i32, element: u32, indices: *const *const u8, draws: i32
) {
    (0..draws.max(0) as usize)
        .for_each(|at| draw_elements(mode, *counts.add(at), element, *indices.add(at)))
});

thread_local! {
    /// For `glArrayElement`: after `glBegin`, OpenGL answers no questions.
    static AT_BEGIN: Cell<[Option<Array>; KINDS.len()]> = const { Cell::new([None; KINDS.len()]) };
    /// Spares programs that use no arrays those questions.
    static USES_ARRAYS: Cell<bool> = const { Cell::new(false) };
}

hook!("glEnableClientState"(array: u32) { USES_ARRAYS.set(true) });
hook!("glInterleavedArrays"(format: u32, stride: i32, pointer: *const u8) {
    USES_ARRAYS.set(true)
});

#[unsafe(no_mangle)]
unsafe extern "C" fn glBegin(mode: u32) {
    if USES_ARRAYS.get() {
        AT_BEGIN.set(Array::enabled());
    }
    // SAFETY: it takes any number.
    unsafe { real!("glBegin"(mode => u32)) };
    record(GlCall::Begin(mode));
}

hook!("glArrayElement"(index: i32) {
    for array in AT_BEGIN.get().iter().flatten() {
        match usize::try_from(index) {
            Ok(_) if array.buffer != 0 => warn("glArrayElement from a buffer object"),
            Ok(index) => array.record(&array.read(index..=index), 0),
            Err(_) => {}
        }
    }
});
