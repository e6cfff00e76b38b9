//! The many forms of `glVertex`, `glColor` and their like, each reduced to one or two calls.

use crate::call::GlCall;
use crate::call::enums::POLYGON;
use crate::number::Number;
use crate::stream::record;

/// Fills in the components that a shorter form leaves out.
fn widen(values: &[f32]) -> [f32; 4] {
    let mut all = [0.0, 0.0, 0.0, 1.0];
    all[..values.len()].copy_from_slice(values);
    all
}

pub(crate) fn vertex(values: &[f32]) {
    record(match widen(values) {
        [x, y, z, 1.0] => GlCall::Vertex3f(x, y, z),
        [x, y, z, w] => GlCall::Vertex4f(x, y, z, w),
    });
}

pub(crate) fn color(values: &[f32]) {
    let [red, green, blue, alpha] = widen(values);
    record(GlCall::Color4f(red, green, blue, alpha));
}

pub(crate) fn normal(values: &[f32]) {
    let [x, y, z, _] = widen(values);
    record(GlCall::Normal3f(x, y, z));
}

pub(crate) fn texture_coordinate(values: &[f32]) {
    record(match widen(values) {
        [s, t, 0.0, 1.0] => GlCall::TexCoord2f(s, t),
        [s, t, r, q] => GlCall::TexCoord4f(s, t, r, q),
    });
}

fn raster_position(values: &[f32]) {
    let [x, y, z, w] = widen(values);
    record(GlCall::RasterPos4f(x, y, z, w));
}

fn window_position(values: &[f32]) {
    let [x, y, z, _] = widen(values);
    record(GlCall::WindowPos3f(x, y, z));
}

fn rectangle([left, bottom]: [f32; 2], [right, top]: [f32; 2]) {
    record(GlCall::Begin(POLYGON));
    for corner in [[left, bottom], [right, bottom], [right, top], [left, top]] {
        vertex(&corner);
    }
    record(GlCall::End());
}

/// Hooks the scalar and the vector form, for each count of components and each type.
macro_rules! forms {
    ($stem:literal $($count:literal $components:tt)+
        => $record:ident, $convert:ident, $types:tt) => {
        $(forms!(@types $stem $count $components $record $convert $types);)+
    };
    (@types $stem:literal $count:literal $components:tt $record:ident $convert:ident
        [$($suffix:literal $type:ty),*]) => {
        $(forms!(@one $stem $count $components $record $convert $suffix $type);)*
    };
    (@one $stem:literal $count:literal ($($component:ident)*) $record:ident $convert:ident
        $suffix:literal $type:ty) => {
        hook!([$stem, $count, $suffix]($($component: $type),*) {
            $record(&[$($component.$convert()),*])
        });
        hook!([$stem, $count, $suffix, "v"](values: *const [$type; $count]) {
            $record(&values.read_unaligned().map(Number::$convert))
        });
    };
}

forms!("glVertex" 2 (x y) 3 (x y z) 4 (x y z w) => vertex, plain,
    ["s" i16, "i" i32, "f" f32, "d" f64]);
forms!("glNormal" 3 (x y z) => normal, scaled, ["b" i8, "s" i16, "i" i32, "f" f32, "d" f64]);
forms!("glColor" 3 (r g b) 4 (r g b a) => color, scaled,
    ["b" i8, "s" i16, "i" i32, "ub" u8, "us" u16, "ui" u32, "f" f32, "d" f64]);
forms!("glTexCoord" 1 (s) 2 (s t) 3 (s t r) 4 (s t r q) => texture_coordinate, plain,
    ["s" i16, "i" i32, "f" f32, "d" f64]);
forms!("glRasterPos" 2 (x y) 3 (x y z) 4 (x y z w) => raster_position, plain,
    ["s" i16, "i" i32, "f" f32, "d" f64]);
forms!("glWindowPos" 2 (x y) 3 (x y z) => window_position, plain,
    ["s" i16, "i" i32, "f" f32, "d" f64]);

macro_rules! rectangles {
    ($($suffix:literal $type:ty),*) => {$(
        hook!(["glRect", $suffix](left: $type, bottom: $type, right: $type, top: $type) {
            rectangle([left, bottom].map(Number::plain), [right, top].map(Number::plain))
        });
        hook!(["glRect", $suffix, "v"](from: *const [$type; 2], to: *const [$type; 2]) {
            rectangle(from.read().map(Number::plain), to.read().map(Number::plain))
        });
    )*};
}

rectangles!("s" i16, "i" i32, "f" f32, "d" f64);

hook!("glEdgeFlagv"(is_edge: *const u8) { record(GlCall::EdgeFlag(*is_edge)) });
