//! The hooks that the table generates, and the other forms of the same calls.

use crate::call::enums::*;
use crate::call::rules::*;
use crate::call::table::with_calls;
use crate::call::value::Value;
use crate::call::{Floats, GlCall};
use crate::number::Number;
use crate::stream::record;

macro_rules! argument {
    ($number:ident) => {
        $number
    };
    ($pointer:ident $count:expr) => {
        floats($pointer, $count, Number::plain)
    };
}

macro_rules! define_hooks {
    (plain {$(
        $opcode:literal $name:ident($($argument:ident: $type:ty $([$count:expr])?),*)
            $(if $rule:expr)?;
    )*} $($other_sections:tt)*) => {$(
        hook!(["gl", stringify!($name)]($($argument: <$type as Value>::Raw),*) {
            record(GlCall::$name($(argument!($argument $($count)?)),*))
        });
    )*};
}

with_calls!(define_hooks);

/// # Safety
/// `count` values are readable at `values`.
unsafe fn floats<T: Copy>(values: *const T, count: usize, convert: fn(T) -> f32) -> Floats {
    // SAFETY: the caller's promise.
    Floats::from_fn(count, |index| convert(unsafe { values.add(index).read_unaligned() }))
}

/// Of the parameters that are given as integers, only colours are scaled.
fn integer_conversion(name: u32, count: usize) -> fn(i32) -> f32 {
    let is_color = count == 4 && !matches!(name, POSITION | OBJECT_PLANE | EYE_PLANE);
    if is_color { Number::scaled } else { Number::plain }
}

/// Hooks the `f`, `i` and `iv` forms of calls whose `fv` form is in the table.
macro_rules! parameters {
    ($($stem:literal $call:ident($($target:ident)?; $name:ident) $count:expr;)*) => {$(
        hook!([$stem, "f"]($($target: u32,)? $name: u32, value: f32) {
            record(GlCall::$call($($target,)? $name, [value].into()))
        });
        hook!([$stem, "i"]($($target: u32,)? $name: u32, value: i32) {
            record(GlCall::$call($($target,)? $name, [value.plain()].into()))
        });
        hook!([$stem, "iv"]($($target: u32,)? $name: u32, values: *const i32) {
            let values = floats(values, $count, integer_conversion($name, $count));
            record(GlCall::$call($($target,)? $name, values))
        });
    )*};
}

parameters! {
    "glLight" Lightfv(light; name) light_values(name);
    "glLightModel" LightModelfv(; name) light_model_values(name);
    "glMaterial" Materialfv(face; name) material_values(name);
    "glFog" Fogfv(; name) fog_values(name);
    "glTexParameter" TexParameterfv(target; name) texture_values(name);
    "glTexEnv" TexEnvfv(target; name) environment_values(target, name);
    "glTexGen" TexGenfv(axis; name) generation_values(name);
}

hook!("glTexGend"(axis: u32, name: u32, value: f64) {
    record(GlCall::TexGenfv(axis, name, [value.plain()].into()))
});
hook!("glTexGendv"(axis: u32, name: u32, values: *const f64) {
    record(GlCall::TexGenfv(axis, name, floats(values, generation_values(name), Number::plain)))
});
hook!("glPixelTransferi"(name: u32, value: i32) {
    record(GlCall::PixelTransferf(name, value.plain()))
});

hook!("glRotated"(degrees: f64, x: f64, y: f64, z: f64) {
    record(GlCall::Rotatef(degrees.plain(), x.plain(), y.plain(), z.plain()))
});
hook!("glTranslated"(x: f64, y: f64, z: f64) {
    record(GlCall::Translatef(x.plain(), y.plain(), z.plain()))
});
hook!("glScaled"(x: f64, y: f64, z: f64) { record(GlCall::Scalef(x.plain(), y.plain(), z.plain())) });
hook!("glLoadMatrixd"(matrix: *const f64) {
    record(GlCall::LoadMatrixf(floats(matrix, 16, Number::plain)))
});
hook!("glMultMatrixd"(matrix: *const f64) {
    record(GlCall::MultMatrixf(floats(matrix, 16, Number::plain)))
});

macro_rules! transposed {
    ($($name:literal $call:ident $type:ty;)*) => {$(
        hook!($name(matrix: *const [[$type; 4]; 4]) {
            let rows = matrix.read();
            record(GlCall::$call(Floats::from_fn(16, |index| rows[index % 4][index / 4].plain())))
        });
    )*};
}

transposed! {
    "glLoadTransposeMatrixf" LoadMatrixf f32;
    "glLoadTransposeMatrixd" LoadMatrixf f64;
    "glMultTransposeMatrixf" MultMatrixf f32;
    "glMultTransposeMatrixd" MultMatrixf f64;
}

hook!("glClipPlane"(plane: u32, equation: *const [f64; 4]) {
    let [a, b, c, d] = equation.read();
    record(GlCall::ClipPlane(plane, a, b, c, d))
});
hook!("glDeleteTextures"(count: i32, textures: *const u32) {
    (0..count).for_each(|index| record(GlCall::DeleteTexture(*textures.add(index as usize))))
});

hook!("glNewList"(list: u32, mode: u32) { record(GlCall::NewList(list, mode)) });
hook!("glEndList"() { record(GlCall::EndList()) });
hook!("glCallList"(list: u32) { record(GlCall::CallList(list)) });
hook!("glDeleteLists"(first: u32, count: i32) {
    record(GlCall::DeleteLists(first, count.max(0) as u32))
});
hook!("glCallLists"(count: i32, element: u32, lists: *const u8) {
    for index in 0..count.max(0) as usize {
        let big_endian = |bytes| {
            (0..bytes).fold(0, |sum, byte| sum << 8 | u32::from(*lists.add(index * bytes + byte)))
        };
        record(GlCall::CallListAt(match element {
            BYTE => *lists.cast::<i8>().add(index) as u32,
            SHORT => *lists.cast::<i16>().add(index) as u32,
            UNSIGNED_SHORT => u32::from(*lists.cast::<u16>().add(index)),
            INT | UNSIGNED_INT => *lists.cast::<u32>().add(index),
            FLOAT => *lists.cast::<f32>().add(index) as i32 as u32,
            UNSIGNED_BYTE => big_endian(1),
            TWO_BYTES => big_endian(2),
            THREE_BYTES => big_endian(3),
            FOUR_BYTES => big_endian(4),
            _ => break,
        }));
    }
});
