//! H.264 clips that ffmpeg makes, and ffmpeg's verdict on what arrived of them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const FPS: u32 = 30;
const SECONDS: u32 = 10;

pub struct Picture {
    pub bytes: Vec<u8>,
    pub is_key: bool,
    /// Of its decoded pixels.
    checksum: String,
}

/// Pictures that can be played in a loop, with a key frame twice a second.
pub struct Clip(Vec<Picture>);

impl Clip {
    /// Encodes one of ffmpeg's moving test patterns, with noise so that it needs its bit rate.
    pub fn make(pattern: &str, kilobits: u32, file: &Path) -> Result<Self> {
        let (key_every, buffer) = (FPS / 2, kilobits / 5);
        let encode = format!(
            "-y -f lavfi -i {pattern}=size=640x360:rate={FPS} -t {SECONDS} -vf noise=alls=12:allf=t \
             -pix_fmt yuv420p -c:v libx264 -preset veryfast -tune zerolatency -threads 1 \
             -g {key_every} -b:v {kilobits}k -maxrate {kilobits}k -bufsize {buffer}k -f h264"
        );
        run("ffmpeg", &encode, file, "")?;
        let packets = run("ffprobe", "-show_entries packet=size,flags -of csv=p=0", file, "")?;
        let all = fs::read(file)?;
        let mut rest = &all[..];
        let picture = |(packet, checksum): (&str, String)| {
            let (size, flags) = packet.split_once(',').context("ffprobe printed no flags")?;
            let bytes =
                rest.split_off(..size.parse()?).context("ffprobe counted too many bytes")?;
            Ok(Picture { bytes: bytes.into(), is_key: flags.starts_with('K'), checksum })
        };
        Ok(Self(packets.lines().zip(decode(file)?).map(picture).collect::<Result<_>>()?))
    }

    pub fn picture(&self, index: u64) -> &Picture {
        &self.0[index as usize % self.0.len()]
    }

    /// Fails unless `file` decodes with no complaint, to exactly the pictures of these indices.
    pub fn check(&self, file: &Path, indices: &[u64]) -> Result<()> {
        ensure!(!indices.is_empty(), "no picture arrived");
        let expected = indices.iter().map(|&index| &self.picture(index).checksum);
        ensure!(decode(file)?.iter().eq(expected), "what arrived decodes to other pictures");
        Ok(())
    }
}

/// Each picture's checksum.
fn decode(file: &Path) -> Result<Vec<String>> {
    let lines = run("ffmpeg", "-xerror -err_detect explode -f h264 -i", file, "-f framecrc -")?;
    let pictures = lines.lines().filter(|line| !line.starts_with('#'));
    Ok(pictures.filter_map(|line| line.rsplit(' ').next()).map(String::from).collect())
}

fn run(program: &str, before: &str, file: &Path, after: &str) -> Result<String> {
    let mut command = Command::new(program);
    command
        .args(["-v", "error"])
        .args(before.split_whitespace())
        .arg(file)
        .args(after.split_whitespace());
    let output =
        command.output().with_context(|| format!("cannot run {program}; install ffmpeg"))?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && complaints.is_empty(), "{program} failed: {complaints}");
    Ok(String::from_utf8(output.stdout)?)
}
