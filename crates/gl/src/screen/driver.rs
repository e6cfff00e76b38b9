//! The real OpenGL's functions, found at run time.

use std::ffi::c_void;

use super::ScreenError;
use crate::call::GlCall;
use crate::call::enums::*;
use crate::call::table::with_calls;
use crate::call::value::Value;
use crate::{Floats, Unit, Vertex};

/// Drivers merge small draws that come vertex by vertex, and read large ones faster from arrays.
const MIN_ARRAY_VERTICES: usize = 256;

/// Declares a struct of C functions, and `load`, which finds each by its name.
macro_rules! functions {
    ($struct:ident $prefix:literal {
        $($name:ident($($type:ty),*) $(-> $result:ty)?;)*
    }) => {
        #[allow(non_snake_case)]
        struct $struct {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        impl $struct {
            /// # Safety
            /// `find` gives, for a name that ends in NUL, the function of that name or null.
            unsafe fn load(
                find: &dyn Fn(&str) -> *mut c_void,
            ) -> Result<Self, ScreenError> {
                Ok(Self {$(
                    $name: match find(concat!($prefix, stringify!($name), "\0")) {
                        address if address.is_null() => {
                            return Err(ScreenError::NoLibrary(
                                concat!($prefix, stringify!($name), " is missing").into(),
                            ));
                        }
                        // SAFETY: the signature is the one in the library's header.
                        address => unsafe {
                            type Function = unsafe extern "C" fn($($type),*) $(-> $result)?;
                            std::mem::transmute::<*mut c_void, Function>(address)
                        },
                    },
                )*})
            }
        }
    };
}

pub(super) use functions;

macro_rules! define_driver {
    (plain { $($plain:tt)* } adapted { $($adapted:tt)* } own $own:tt) => {
        define_driver!(@rows $($plain)* $($adapted)*);
    };
    (@rows $(
        $opcode:literal $name:ident($($argument:ident: $type:ty $([$count:expr])?),*)
            $(if $rule:expr)?;
    )*) => {
        /// The C form of each call's arguments.
        #[allow(non_snake_case)]
        struct Replayed<'a> {
            $($name: unsafe extern "C" fn($(<$type as Value<'a>>::Raw),*),)*
            images: std::marker::PhantomData<&'a [u8]>,
        }

        impl Replayed<'_> {
            unsafe fn load(find: &dyn Fn(&str) -> *mut c_void) -> Result<Self, ScreenError> {
                let find = |name: &str| match find(name) {
                    address if address.is_null() => {
                        let name = name.trim_end_matches('\0');
                        Err(ScreenError::NoLibrary(format!("{name} is missing")))
                    }
                    address => Ok(address),
                };
                // SAFETY: the table has the signatures of OpenGL's header.
                unsafe {
                    Ok(Self {
                        $($name: std::mem::transmute_copy(
                            &find(concat!("gl", stringify!($name), "\0"))?,
                        ),)*
                        images: std::marker::PhantomData,
                    })
                }
            }

            unsafe fn call(&self, call: GlCall) {
                match call {
                    // SAFETY: a valid call has all the values that the function reads.
                    $(GlCall::$name($($argument),*) => unsafe {
                        (self.$name)($($argument.raw()),*)
                    },)*
                    _ => unreachable!("the replayer carries out {} itself", call.describe()),
                }
            }
        }
    };
}

with_calls!(define_driver);

functions!(Others "gl" {
    ClipPlane(u32, *const [f64; 4]);
    DeleteTextures(i32, *const u32);
    PixelStorei(u32, i32);
    Finish();
    ReadPixels(i32, i32, u32, u32, u32, u32, *mut u8);
    EnableClientState(u32);
    DisableClientState(u32);
    VertexPointer(i32, u32, i32, *const f32);
    ColorPointer(i32, u32, i32, *const f32);
    NormalPointer(u32, i32, *const f32);
    TexCoordPointer(i32, u32, i32, *const f32);
    DrawArrays(u32, i32, i32);
    GetIntegerv(u32, *mut [i32; 16]);
    GetFloatv(u32, *mut [f32; 16]);
    GetLightfv(u32, u32, *mut [f32; 16]);
    GetMaterialfv(u32, u32, *mut [f32; 16]);
    GetTexEnvfv(u32, u32, *mut [f32; 16]);
    GetTexGenfv(u32, u32, *mut [f32; 16]);
    GetClipPlane(u32, *mut [f64; 4]);
});

/// Where OpenGL keeps a parameter.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Context,
    Light(u32),
    Material(u32),
    Environment,
    Generation(u32),
}

/// Acts on the context that is current. Every context must first be given [`Driver::prepare`].
pub(super) struct Driver {
    replayed: Replayed<'static>,
    others: Others,
}

impl Driver {
    /// # Safety
    /// `find` gives, for a name that ends in NUL, OpenGL's function of that name or null.
    pub(super) unsafe fn load(find: &dyn Fn(&str) -> *mut c_void) -> Result<Self, ScreenError> {
        // SAFETY: the caller's promise.
        unsafe { Ok(Self { replayed: Replayed::load(find)?, others: Others::load(find)? }) }
    }

    /// Sets what no call can change, and what the sizes of images count on.
    pub(super) fn prepare(&self) {
        // SAFETY: these take only numbers.
        unsafe {
            (self.others.PixelStorei)(UNPACK_ALIGNMENT, 1);
            (self.others.PixelStorei)(UNPACK_SWAP_BYTES, cfg!(target_endian = "big").into());
            (self.others.PixelStorei)(PACK_ALIGNMENT, 1);
            (self.others.EnableClientState)(VERTEX_ARRAY);
        }
    }

    /// Does nothing with a call that is not valid.
    pub(super) fn call(&self, call: GlCall) {
        if !call.is_valid() {
            return;
        }
        // SAFETY: a valid call has all the values that the function reads.
        unsafe {
            match call {
                GlCall::ClipPlane(plane, a, b, c, d) => {
                    (self.others.ClipPlane)(plane, &[a, b, c, d])
                }
                GlCall::DeleteTexture(texture) => (self.others.DeleteTextures)(1, &texture),
                call => self.replayed.call(call),
            }
        }
    }

    pub(super) fn draw(&self, unit: &Unit) {
        if unit.vertices.len() < MIN_ARRAY_VERTICES {
            self.draw_each(unit)
        } else {
            self.draw_arrays(unit)
        }
    }

    /// An attribute that never changes is set once, before `glBegin`, as programs do. A driver
    /// rounds a constant differently from a value that it interpolates.
    fn draw_each(&self, Unit { mode, attributes, vertices, .. }: &Unit) {
        let Some(first) = vertices.first() else { return };
        let gl = &self.replayed;
        // SAFETY: these take only numbers.
        unsafe {
            let set = |vertex: &Vertex, last: Option<&Vertex>| {
                let Vertex {
                    color: [red, green, blue, alpha], normal: [x, y, z], tex_coord, ..
                } = *vertex;
                if attributes.color && last.is_none_or(|last| last.color != vertex.color) {
                    (gl.Color4f)(red, green, blue, alpha);
                }
                if attributes.normal && last.is_none_or(|last| last.normal != vertex.normal) {
                    (gl.Normal3f)(x, y, z);
                }
                if attributes.tex_coord && last.is_none_or(|last| last.tex_coord != tex_coord) {
                    match tex_coord {
                        [s, t, 0.0, 1.0] => (gl.TexCoord2f)(s, t),
                        [s, t, r, q] => (gl.TexCoord4f)(s, t, r, q),
                    }
                }
            };
            set(first, None);
            (gl.Begin)(*mode as u32);
            for (vertex, last) in vertices.iter().zip([first].into_iter().chain(vertices)) {
                set(vertex, Some(last));
                match vertex.position {
                    [x, y, z, 1.0] => (gl.Vertex3f)(x, y, z),
                    [x, y, z, w] => (gl.Vertex4f)(x, y, z, w),
                }
            }
            (gl.End)();
        }
    }

    fn draw_arrays(&self, unit: &Unit) {
        const STRIDE: i32 = size_of::<Vertex>() as i32;
        let Ok(count @ 1..) = i32::try_from(unit.vertices.len()) else { return };
        let (gl, first, carried) = (&self.others, unit.vertices.as_ptr(), unit.attributes);
        // SAFETY: every array that is enabled points into the `count` vertices, and no other call
        // reads arrays.
        unsafe {
            for (array, is_carried) in [
                (COLOR_ARRAY, carried.color),
                (NORMAL_ARRAY, carried.normal),
                (TEXTURE_COORD_ARRAY, carried.tex_coord),
            ] {
                (if is_carried { gl.EnableClientState } else { gl.DisableClientState })(array);
            }
            (gl.VertexPointer)(4, FLOAT, STRIDE, (&raw const (*first).position).cast());
            (gl.ColorPointer)(4, FLOAT, STRIDE, (&raw const (*first).color).cast());
            (gl.NormalPointer)(FLOAT, STRIDE, (&raw const (*first).normal).cast());
            (gl.TexCoordPointer)(4, FLOAT, STRIDE, (&raw const (*first).tex_coord).cast());
            (gl.DrawArrays)(unit.mode as u32, 0, count);
        }
    }

    pub(super) fn integers(&self, name: u32) -> [i32; 16] {
        let mut values = [0; 16];
        // SAFETY: no parameter that this crate names has more than 16 values.
        unsafe { (self.others.GetIntegerv)(name, &mut values) };
        values
    }

    pub(super) fn floats(&self, owner: Owner, name: u32) -> [f32; 16] {
        let (gl, mut values) = (&self.others, [0.0; 16]);
        // SAFETY: no parameter that this crate names has more than 16 values.
        unsafe {
            match owner {
                Owner::Context => (gl.GetFloatv)(name, &mut values),
                Owner::Light(light) => (gl.GetLightfv)(light, name, &mut values),
                Owner::Material(face) => (gl.GetMaterialfv)(face, name, &mut values),
                Owner::Environment => (gl.GetTexEnvfv)(TEXTURE_ENV, name, &mut values),
                Owner::Generation(axis) => (gl.GetTexGenfv)(axis, name, &mut values),
            }
        }
        values
    }

    pub(super) fn clip_plane(&self, plane: u32) -> [f64; 4] {
        let mut equation = [0.0; 4];
        // SAFETY: a plane has four values.
        unsafe { (self.others.GetClipPlane)(plane, &mut equation) };
        equation
    }

    /// Waits until all is drawn, which another context must before it draws on top.
    pub(super) fn finish(&self) {
        // SAFETY: it takes nothing.
        unsafe { (self.others.Finish)() }
    }

    /// RGB rows, the bottom one first.
    pub(super) fn read_pixels(&self, (width, height): (u32, u32)) -> Vec<u8> {
        let mut rgb = vec![0; width as usize * height as usize * 3];
        // SAFETY: after `prepare`, rows have no padding.
        unsafe {
            (self.others.ReadPixels)(0, 0, width, height, RGB, UNSIGNED_BYTE, rgb.as_mut_ptr())
        };
        rgb
    }
}
