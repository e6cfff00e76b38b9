//! OpenGL's numeric types, as the floats that are streamed.

pub(crate) trait Number: Copy {
    fn plain(self) -> f32;
    /// With the type's whole range mapped to 0..1 or -1..1, as for colours and normals.
    fn scaled(self) -> f32;
}

macro_rules! numbers {
    ($($($type:ty),* => |$value:ident| $scaled:expr;)*) => {$($(
        impl Number for $type {
            fn plain(self) -> f32 {
                self as f32
            }

            fn scaled(self) -> f32 {
                let $value = f64::from(self);
                ($scaled) as f32
            }
        }
    )*)*};
}

numbers! {
    u8, u16, u32 => |value| value / f64::from(Self::MAX);
    i8, i16, i32 => |value| (2.0 * value + 1.0) / (2.0 * f64::from(Self::MAX) + 1.0);
    f32, f64 => |value| value;
}
