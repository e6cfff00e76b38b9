//! Pictures as PNG files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use freshwire_gl::Pixels;

/// The numbered pictures in a folder.
pub(super) struct Files<'a> {
    folder: &'a Path,
    last: u64,
}

impl<'a> Files<'a> {
    /// It numbers on from the pictures that are there, and so overwrites none.
    pub(super) fn open(folder: &'a Path) -> Result<Self> {
        let unusable = || format!("cannot write pictures to {}", folder.display());
        fs::create_dir_all(folder).with_context(unusable)?;
        tempfile::tempfile_in(folder).with_context(unusable)?;
        let numbers = fs::read_dir(folder).with_context(unusable)?.flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            name.strip_prefix("frame-")?.strip_suffix(".png")?.parse::<u32>().ok()
        });
        Ok(Self { folder, last: numbers.max().unwrap_or(0).into() })
    }

    /// A replay mends the last picture, and takes its file.
    pub(super) fn write(&mut self, pixels: &Pixels, is_replay: bool) -> Result<()> {
        self.last += u64::from(!is_replay);
        write_png(&self.folder.join(format!("frame-{:06}.png", self.last)), pixels)
    }
}

/// The file appears whole, so another program can watch the folder.
fn write_png(path: &Path, pixels: &Pixels) -> Result<()> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, pixels.width, pixels.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fastest);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels.rgb)?;
    writer.finish()?;
    let partial = path.with_extension("part");
    let written = fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}
