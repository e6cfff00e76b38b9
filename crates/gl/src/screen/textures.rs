//! Knows the size of every texture, to bound their memory and to keep updates inside them.

use std::collections::HashMap;

use super::replayer::{ReplayError, Target};
use crate::call::GlCall;
use crate::call::enums::*;
use crate::call::image::texel_bytes;

pub(super) const MAX_TEXTURES: usize = 1 << 16;
const MAX_TEXTURE_BYTES: usize = 512 << 20;

#[derive(Clone, Copy, Default)]
struct Level {
    width: i32,
    height: i32,
    border: i32,
    texel_bytes: usize,
}

impl Level {
    fn new(internal_format: u32, width: i32, height: i32, border: i32) -> Self {
        Self { width, height, border, texel_bytes: texel_bytes(internal_format).unwrap_or(0) }
    }

    fn bytes(&self) -> usize {
        self.width as usize * self.height as usize * self.texel_bytes
    }

    fn holds(&self, x: i32, y: i32, width: i32, height: i32) -> bool {
        x.min(y) >= -self.border
            && x + width <= self.width - self.border
            && y + height <= self.height
    }
}

#[derive(Default)]
struct Texture {
    levels: Vec<Level>,
}

impl Texture {
    /// From any one level, a driver may guess the whole pyramid and allocate it.
    fn bytes(&self) -> usize {
        let pyramid = |(number, level): (usize, &Level)| match level.width.min(level.height) {
            ..=1 => level.bytes() * 2,
            _ => (level.bytes() << (2 * number)) / 3 * 4,
        };
        let largest = self.levels.iter().enumerate().map(pyramid).max().unwrap_or(0);
        largest.max(self.levels.iter().map(Level::bytes).sum())
    }
}

#[derive(Default)]
pub(super) struct Textures {
    /// By target and name, as each target has a texture 0 of its own.
    textures: HashMap<(u32, u32), Texture>,
    bytes: usize,
}

impl Textures {
    /// Takes note of a valid call, and says whether the driver should see it.
    pub(super) fn admit(
        &mut self,
        context: &mut impl Target,
        call: GlCall,
    ) -> Result<bool, ReplayError> {
        match call {
            GlCall::BindTexture(target, name) => self.entry((target, name)).map(|_| true),
            GlCall::DeleteTexture(name @ 1..) => {
                for target in [TEXTURE_1D, TEXTURE_2D] {
                    self.bytes -=
                        self.textures.remove(&(target, name)).map_or(0, |old| old.bytes());
                }
                Ok(true)
            }
            GlCall::TexImage1D(target, level, format, width, border, ..) => {
                self.define(bound(context, target), level, Level::new(format, width, 1, border))
            }
            GlCall::TexImage2D(target, level, format, width, height, border, ..)
            | GlCall::CopyTexImage2D(target, level, format, _, _, width, height, border) => self
                .define(bound(context, target), level, Level::new(format, width, height, border)),
            GlCall::TexSubImage1D(target, level, x, width, ..) => {
                Ok(self.level(bound(context, target), level).holds(x, 0, width, 1))
            }
            GlCall::TexSubImage2D(target, level, x, y, width, height, ..)
            | GlCall::CopyTexSubImage2D(target, level, x, y, _, _, width, height) => {
                Ok(self.level(bound(context, target), level).holds(x, y, width, height))
            }
            _ => Ok(true),
        }
    }

    fn entry(&mut self, key: (u32, u32)) -> Result<&mut Texture, ReplayError> {
        if self.textures.len() >= MAX_TEXTURES && !self.textures.contains_key(&key) {
            return Err(ReplayError::TooMuch(MAX_TEXTURES, "textures"));
        }
        Ok(self.textures.entry(key).or_default())
    }

    /// A level that the program has not given may have been generated from the first.
    fn level(&self, key: (u32, u32), number: i32) -> Level {
        let levels = self.textures.get(&key).map_or(&[][..], |texture| &texture.levels);
        let generated = levels.first().map(|first| Level {
            width: (first.width >> number).max(1),
            height: (first.height >> number).max(1),
            ..*first
        });
        let given = levels.get(number as usize).filter(|level| level.texel_bytes > 0);
        given.copied().or(generated).unwrap_or_default()
    }

    fn define(&mut self, key: (u32, u32), number: i32, level: Level) -> Result<bool, ReplayError> {
        let texture = self.entry(key)?;
        let old_bytes = texture.bytes();
        texture.levels.resize(texture.levels.len().max(number as usize + 1), Level::default());
        texture.levels[number as usize] = level;
        let new_bytes = texture.bytes();
        self.bytes = self.bytes - old_bytes + new_bytes;
        match self.bytes {
            ..=MAX_TEXTURE_BYTES => Ok(true),
            _ => Err(ReplayError::TooMuch(MAX_TEXTURE_BYTES >> 20, "MiB of textures")),
        }
    }
}

fn bound(context: &mut impl Target, target: u32) -> (u32, u32) {
    let binding = if target == TEXTURE_1D { TEXTURE_BINDING_1D } else { TEXTURE_BINDING_2D };
    (target, context.integer(binding))
}
