//! A context's state, as the calls that would set it again, so that a frame can be drawn twice.
//!
//! `glPushAttrib` will not do: what it saves cannot be discarded. Textures, lists and the attribute
//! stack are not saved, which matters only to a frame that uses one and then changes it.

use super::driver::{Driver, Owner};
use crate::call::enums::*;
use crate::call::rules::*;
use crate::call::{Floats, GlCall};

/// For each mode, the names of its matrix and of its stack's depth.
const STACKS: [(u32, u32, u32); 3] = [
    (MODELVIEW, MODELVIEW_MATRIX, MODELVIEW_STACK_DEPTH),
    (PROJECTION, PROJECTION_MATRIX, PROJECTION_STACK_DEPTH),
    (TEXTURE, TEXTURE_MATRIX, TEXTURE_STACK_DEPTH),
];

pub(super) struct Checkpoint {
    calls: Vec<GlCall<'static>>,
}

impl Checkpoint {
    pub(super) fn save(driver: &Driver) -> Self {
        let mut calls = Vec::with_capacity(256);
        // A material can be set only while it does not follow the colour.
        calls.push(GlCall::Disable(COLOR_MATERIAL));
        save_parameters(driver, &mut calls);
        save_settings(driver, &mut calls);
        calls.extend(capabilities().map(|capability| match driver.integers(capability)[0] {
            0 => GlCall::Disable(capability),
            _ => GlCall::Enable(capability),
        }));
        let matrices = take_matrices(driver);
        matrices.iter().for_each(|&call| driver.call(call));
        calls.extend(matrices);
        Self { calls }
    }

    pub(super) fn restore(&self, driver: &Driver) {
        take_matrices(driver);
        // Lights and planes were saved in eye coordinates.
        driver.call(GlCall::MatrixMode(MODELVIEW));
        driver.call(GlCall::LoadIdentity());
        self.calls.iter().for_each(|&call| driver.call(call));
    }
}

/// Empties the matrix stacks, and returns the calls that fill them again.
fn take_matrices(driver: &Driver) -> Vec<GlCall<'static>> {
    let mut calls = vec![GlCall::MatrixMode(driver.integers(MATRIX_MODE)[0] as u32)];
    for (mode, matrix, depth) in STACKS {
        driver.call(GlCall::MatrixMode(mode));
        let top = || GlCall::LoadMatrixf(driver.floats(Owner::Context, matrix).into());
        for _ in 1..driver.integers(depth)[0] {
            calls.extend([top(), GlCall::PushMatrix()]);
            driver.call(GlCall::PopMatrix());
        }
        calls.extend([top(), GlCall::MatrixMode(mode)]);
    }
    calls.reverse();
    calls
}

/// The state that is set by the name of a parameter.
fn save_parameters(driver: &Driver, calls: &mut Vec<GlCall>) {
    let get = |owner, name, count| {
        let values = driver.floats(owner, name);
        Floats::from_fn(count, |index| values[index])
    };
    for light in LIGHT0..=LIGHT7 {
        calls.extend((AMBIENT..=QUADRATIC_ATTENUATION).map(|name| {
            GlCall::Lightfv(light, name, get(Owner::Light(light), name, light_values(name)))
        }));
    }
    for face in [FRONT, BACK] {
        calls.extend([AMBIENT, DIFFUSE, SPECULAR, EMISSION, SHININESS].map(|name| {
            GlCall::Materialfv(face, name, get(Owner::Material(face), name, material_values(name)))
        }));
    }
    for axis in S..=Q {
        calls.extend((TEXTURE_GEN_MODE..=EYE_PLANE).map(|name| {
            GlCall::TexGenfv(
                axis,
                name,
                get(Owner::Generation(axis), name, generation_values(name)),
            )
        }));
    }
    for name in (LIGHT_MODEL_LOCAL_VIEWER..=LIGHT_MODEL_AMBIENT).chain([LIGHT_MODEL_COLOR_CONTROL])
    {
        calls.push(GlCall::LightModelfv(name, get(Owner::Context, name, light_model_values(name))));
    }
    for name in FOG_DENSITY..=FOG_COLOR {
        calls.push(GlCall::Fogfv(name, get(Owner::Context, name, fog_values(name))));
    }
    let combining = [COMBINE_RGB..=RGB_SCALE, SOURCE0_RGB..=OPERAND2_ALPHA].into_iter().flatten();
    for name in combining.chain([TEXTURE_ENV_MODE, TEXTURE_ENV_COLOR, ALPHA_SCALE]) {
        if let count @ 1.. = environment_values(TEXTURE_ENV, name) {
            calls.push(GlCall::TexEnvfv(TEXTURE_ENV, name, get(Owner::Environment, name, count)));
        }
    }
    for name in (MAP_COLOR..=DEPTH_BIAS).filter(|&name| is_pixel_transfer(name)) {
        calls.push(GlCall::PixelTransferf(name, driver.floats(Owner::Context, name)[0]));
    }
    for plane in CLIP_PLANE0..=CLIP_PLANE5 {
        let [a, b, c, d] = driver.clip_plane(plane);
        calls.push(GlCall::ClipPlane(plane, a, b, c, d));
    }
}

/// The state that has a call of its own.
fn save_settings(driver: &Driver, calls: &mut Vec<GlCall>) {
    let floats = |name| driver.floats(Owner::Context, name);
    let float = |name| floats(name)[0];
    let integer = |name| driver.integers(name)[0];
    let word = |name| integer(name) as u32;
    let four_floats = |call: fn(f32, f32, f32, f32) -> GlCall<'static>, name| {
        let [a, b, c, d, ..] = floats(name);
        call(a, b, c, d)
    };
    let rectangle = |call: fn(i32, i32, i32, i32) -> GlCall<'static>, name| {
        let [x, y, width, height, ..] = driver.integers(name);
        call(x, y, width, height)
    };
    let [red, green, blue, alpha, ..] = driver.integers(COLOR_WRITEMASK).map(|bit| bit as u8);
    let [front_mode, back_mode, ..] = driver.integers(POLYGON_MODE).map(|mode| mode as u32);
    let [near, far, ..] = floats(DEPTH_RANGE).map(f64::from);
    let [normal_x, normal_y, normal_z, ..] = floats(CURRENT_NORMAL);
    let [raster_x, raster_y, raster_z, ..] = floats(CURRENT_RASTER_POSITION);
    calls.extend([
        rectangle(GlCall::Viewport, VIEWPORT),
        rectangle(GlCall::Scissor, SCISSOR_BOX),
        GlCall::DepthRange(near, far),
        four_floats(GlCall::ClearColor, COLOR_CLEAR_VALUE),
        GlCall::ClearDepth(float(DEPTH_CLEAR_VALUE).into()),
        GlCall::ClearStencil(integer(STENCIL_CLEAR_VALUE)),
        GlCall::AlphaFunc(word(ALPHA_TEST_FUNC), float(ALPHA_TEST_REF)),
        GlCall::BlendFuncSeparate(
            word(BLEND_SRC),
            word(BLEND_DST),
            word(BLEND_SRC_ALPHA),
            word(BLEND_DST_ALPHA),
        ),
        four_floats(GlCall::BlendColor, BLEND_COLOR),
        GlCall::BlendEquation(word(BLEND_EQUATION)),
        GlCall::LogicOp(word(LOGIC_OP_MODE)),
        GlCall::ColorMask(red, green, blue, alpha),
        GlCall::DepthFunc(word(DEPTH_FUNC)),
        GlCall::DepthMask(integer(DEPTH_WRITEMASK) as u8),
        GlCall::StencilFunc(word(STENCIL_FUNC), integer(STENCIL_REF), word(STENCIL_VALUE_MASK)),
        GlCall::StencilMask(word(STENCIL_WRITEMASK)),
        GlCall::StencilOp(
            word(STENCIL_FAIL),
            word(STENCIL_PASS_DEPTH_FAIL),
            word(STENCIL_PASS_DEPTH_PASS),
        ),
        GlCall::ShadeModel(word(SHADE_MODEL)),
        GlCall::CullFace(word(CULL_FACE_MODE)),
        GlCall::FrontFace(word(FRONT_FACE)),
        GlCall::PolygonMode(FRONT, front_mode),
        GlCall::PolygonMode(BACK, back_mode),
        GlCall::PolygonOffset(float(POLYGON_OFFSET_FACTOR), float(POLYGON_OFFSET_UNITS)),
        GlCall::LineWidth(float(LINE_WIDTH)),
        GlCall::LineStipple(integer(LINE_STIPPLE_REPEAT), integer(LINE_STIPPLE_PATTERN) as u16),
        GlCall::PointSize(float(POINT_SIZE)),
        GlCall::ColorMaterial(word(COLOR_MATERIAL_FACE), word(COLOR_MATERIAL_PARAMETER)),
        GlCall::BindTexture(TEXTURE_1D, word(TEXTURE_BINDING_1D)),
        GlCall::BindTexture(TEXTURE_2D, word(TEXTURE_BINDING_2D)),
        GlCall::PixelZoom(float(ZOOM_X), float(ZOOM_Y)),
        GlCall::ListBase(word(LIST_BASE)),
        GlCall::EdgeFlag(integer(EDGE_FLAG) as u8),
        // The raster position takes its colour from the current one.
        four_floats(GlCall::Color4f, CURRENT_RASTER_COLOR),
        GlCall::WindowPos3f(raster_x, raster_y, raster_z),
        four_floats(GlCall::Color4f, CURRENT_COLOR),
        GlCall::Normal3f(normal_x, normal_y, normal_z),
        four_floats(GlCall::TexCoord4f, CURRENT_TEXTURE_COORDS),
    ]);
}
