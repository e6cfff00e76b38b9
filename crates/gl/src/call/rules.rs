//! Which enums each call takes, and how many values each parameter has: zero, if it is unknown.

use super::Floats;
use super::enums::*;

pub(crate) const BUFFER_BITS: u32 =
    COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT | ACCUM_BUFFER_BIT;

const SWITCHES: [u32; 28] = [
    ALPHA_TEST,
    AUTO_NORMAL,
    BLEND,
    COLOR_LOGIC_OP,
    COLOR_MATERIAL,
    COLOR_SUM,
    CULL_FACE,
    DEPTH_TEST,
    DITHER,
    FOG,
    INDEX_LOGIC_OP,
    LIGHTING,
    LINE_SMOOTH,
    LINE_STIPPLE,
    MULTISAMPLE,
    NORMALIZE,
    POINT_SMOOTH,
    POINT_SPRITE,
    POLYGON_OFFSET_FILL,
    POLYGON_OFFSET_LINE,
    POLYGON_OFFSET_POINT,
    POLYGON_SMOOTH,
    POLYGON_STIPPLE,
    RESCALE_NORMAL,
    SCISSOR_TEST,
    STENCIL_TEST,
    TEXTURE_1D,
    TEXTURE_2D,
];

/// All that `glEnable` takes.
pub(crate) fn capabilities() -> impl Iterator<Item = u32> {
    let numbered = [LIGHT0..=LIGHT7, CLIP_PLANE0..=CLIP_PLANE5, TEXTURE_GEN_S..=TEXTURE_GEN_Q];
    SWITCHES.into_iter().chain(numbered.into_iter().flatten())
}

pub(crate) fn is_capability(capability: u32) -> bool {
    capabilities().any(|known| known == capability)
}

pub(crate) fn is_hint(target: u32, mode: u32) -> bool {
    matches!(
        target,
        PERSPECTIVE_CORRECTION_HINT..=FOG_HINT | GENERATE_MIPMAP_HINT | TEXTURE_COMPRESSION_HINT
    ) && matches!(mode, DONT_CARE | FASTEST | NICEST)
}

pub(crate) fn is_comparison(test: u32) -> bool {
    matches!(test, NEVER..=ALWAYS)
}

pub(crate) fn is_factor(factor: u32) -> bool {
    matches!(
        factor,
        ZERO | ONE | SRC_COLOR..=SRC_ALPHA_SATURATE | CONSTANT_COLOR..=ONE_MINUS_CONSTANT_ALPHA
    )
}

pub(crate) fn is_stencil_action(action: u32) -> bool {
    matches!(action, ZERO | KEEP | REPLACE | INCR | DECR | INVERT | INCR_WRAP | DECR_WRAP)
}

pub(crate) fn is_face(face: u32) -> bool {
    matches!(face, FRONT | BACK | FRONT_AND_BACK)
}

pub(crate) fn is_texture_target(target: u32) -> bool {
    matches!(target, TEXTURE_1D | TEXTURE_2D)
}

pub(crate) fn is_pixel_transfer(name: u32) -> bool {
    matches!(name, MAP_COLOR..=RED_BIAS | GREEN_SCALE..=DEPTH_BIAS)
}

pub(crate) fn light_values(name: u32) -> usize {
    match name {
        AMBIENT | DIFFUSE | SPECULAR | POSITION => 4,
        SPOT_DIRECTION => 3,
        SPOT_EXPONENT | SPOT_CUTOFF => 1,
        CONSTANT_ATTENUATION | LINEAR_ATTENUATION | QUADRATIC_ATTENUATION => 1,
        _ => 0,
    }
}

pub(crate) fn light_model_values(name: u32) -> usize {
    match name {
        LIGHT_MODEL_AMBIENT => 4,
        LIGHT_MODEL_LOCAL_VIEWER | LIGHT_MODEL_TWO_SIDE | LIGHT_MODEL_COLOR_CONTROL => 1,
        _ => 0,
    }
}

pub(crate) fn material_values(name: u32) -> usize {
    match name {
        AMBIENT | DIFFUSE | SPECULAR | EMISSION | AMBIENT_AND_DIFFUSE => 4,
        SHININESS => 1,
        _ => 0,
    }
}

pub(crate) fn fog_values(name: u32) -> usize {
    match name {
        FOG_COLOR => 4,
        FOG_MODE | FOG_DENSITY | FOG_START | FOG_END => 1,
        _ => 0,
    }
}

pub(crate) fn texture_values(name: u32) -> usize {
    match name {
        TEXTURE_BORDER_COLOR => 4,
        TEXTURE_MIN_FILTER | TEXTURE_MAG_FILTER | TEXTURE_WRAP_S | TEXTURE_WRAP_T => 1,
        TEXTURE_MIN_LOD | TEXTURE_MAX_LOD | TEXTURE_BASE_LEVEL | TEXTURE_MAX_LEVEL => 1,
        TEXTURE_PRIORITY | TEXTURE_LOD_BIAS | TEXTURE_MAX_ANISOTROPY | GENERATE_MIPMAP => 1,
        _ => 0,
    }
}

pub(crate) fn environment_values(target: u32, name: u32) -> usize {
    match (target, name) {
        (TEXTURE_ENV, TEXTURE_ENV_COLOR) => 4,
        (TEXTURE_ENV, TEXTURE_ENV_MODE | COMBINE_RGB | COMBINE_ALPHA | RGB_SCALE | ALPHA_SCALE)
        | (TEXTURE_ENV, SOURCE0_RGB..=SOURCE2_RGB | SOURCE0_ALPHA..=SOURCE2_ALPHA)
        | (TEXTURE_ENV, OPERAND0_RGB..=OPERAND2_RGB | OPERAND0_ALPHA..=OPERAND2_ALPHA)
        | (TEXTURE_FILTER_CONTROL, TEXTURE_LOD_BIAS)
        | (POINT_SPRITE, COORD_REPLACE) => 1,
        _ => 0,
    }
}

pub(crate) fn generation_values(name: u32) -> usize {
    match name {
        OBJECT_PLANE | EYE_PLANE => 4,
        TEXTURE_GEN_MODE => 1,
        _ => 0,
    }
}

/// Checks the parameters whose value is itself an enum or a level.
pub(crate) fn is_setting(name: u32, values: Floats) -> bool {
    let value = values[0] as u32;
    let is_allowed = match name {
        LIGHT_MODEL_COLOR_CONTROL => matches!(value, SINGLE_COLOR | SEPARATE_SPECULAR_COLOR),
        FOG_MODE => matches!(value, LINEAR | EXP | EXP2),
        TEXTURE_MAG_FILTER => matches!(value, NEAREST | LINEAR),
        TEXTURE_MIN_FILTER => {
            matches!(value, NEAREST | LINEAR | NEAREST_MIPMAP_NEAREST..=LINEAR_MIPMAP_LINEAR)
        }
        TEXTURE_WRAP_S | TEXTURE_WRAP_T => {
            matches!(value, CLAMP | REPEAT | CLAMP_TO_EDGE | CLAMP_TO_BORDER | MIRRORED_REPEAT)
        }
        TEXTURE_BASE_LEVEL | TEXTURE_MAX_LEVEL => value <= 1000,
        TEXTURE_ENV_MODE => matches!(value, MODULATE | DECAL | BLEND | REPLACE | ADD | COMBINE),
        COMBINE_RGB | COMBINE_ALPHA => {
            matches!(value, REPLACE | MODULATE | ADD | ADD_SIGNED | INTERPOLATE | SUBTRACT)
                || name == COMBINE_RGB && matches!(value, DOT3_RGB | DOT3_RGBA)
        }
        SOURCE0_RGB..=SOURCE2_ALPHA => {
            matches!(value, TEXTURE | TEXTURE0 | CONSTANT | PRIMARY_COLOR | PREVIOUS)
        }
        OPERAND0_RGB..=OPERAND2_ALPHA => matches!(value, SRC_COLOR..=ONE_MINUS_SRC_ALPHA),
        TEXTURE_GEN_MODE => matches!(value, EYE_LINEAR..=SPHERE_MAP | NORMAL_MAP | REFLECTION_MAP),
        _ => return true,
    };
    is_allowed && value as f32 == values[0]
}
