//! Reads the polygons, lines and points of a Wavefront OBJ file.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, anyhow, bail, ensure};

/// What the format has besides: grouping, materials, and attributes for renderers.
const IGNORED: &str = "vt vp g o s mg usemtl mtllib usemap maplib lod bevel c_interp d_interp \
    shadow_obj trace_obj ctech stech";
const FREE_FORM: &str = "cstype deg bmat step curv curv2 surf parm trim hole scrv sp end con";

/// Every index in it is in range.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Obj {
    pub(super) positions: Vec<[f64; 3]>,
    /// One for each position.
    pub(super) colors: Vec<Option<[f32; 3]>>,
    pub(super) normals: Vec<[f64; 3]>,
    pub(super) faces: Vec<Vec<Corner>>,
    pub(super) lines: Vec<Vec<Corner>>,
    pub(super) points: Vec<Corner>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Corner {
    pub(super) position: usize,
    pub(super) normal: Option<usize>,
}

#[derive(Default)]
struct Reader {
    obj: Obj,
    has_free_form: bool,
    /// Corners that named what was not yet defined, as a few exporters do, with their lines.
    forward: Vec<(usize, Corner)>,
}

pub(super) fn parse(text: &str) -> Result<Obj> {
    let mut reader = Reader::default();
    let mut lines = (1..).zip(text.lines().map(|line| line.split('#').next().unwrap_or_default()));
    while let Some((number, mut line)) = lines.next() {
        let mut words = Vec::new();
        while let Some(part) = line.trim_end().strip_suffix('\\') {
            words.extend(part.split_whitespace());
            line = lines.next().map_or("", |(_, next)| next);
        }
        words.extend(line.split_whitespace());
        if let [keyword, arguments @ ..] = &words[..] {
            reader
                .statement(number, keyword, arguments)
                .with_context(|| format!("line {number}"))?;
        }
    }
    reader.finish()
}

impl Reader {
    fn statement(&mut self, line: usize, keyword: &str, arguments: &[&str]) -> Result<()> {
        let is_among = |list: &str| list.split(' ').any(|known| known == keyword);
        match keyword {
            "v" => {
                let values = numbers(arguments, 3..=7, "a vertex is x y z, and perhaps r g b")?;
                let color = values.get(3..6).map(|rgb| [0, 1, 2].map(|at| rgb[at] as f32));
                self.obj.positions.push([values[0], values[1], values[2]]);
                self.obj.colors.push(color);
            }
            "vn" => {
                // Exporters write NaN for the normal of a face with no area.
                let is_nan = arguments.iter().any(|word| word.to_lowercase().contains("nan"));
                let values = if is_nan {
                    vec![0.0; 3]
                } else {
                    numbers(arguments, 3..=3, "a normal is x y z")?
                };
                self.obj.normals.push([values[0], values[1], values[2]]);
            }
            "f" | "fo" => {
                let face = self.corners(line, arguments, 3, "a face")?;
                self.obj.faces.push(face);
            }
            "l" => {
                let strip = self.corners(line, arguments, 2, "a line")?;
                self.obj.lines.push(strip);
            }
            "p" => {
                let points = self.corners(line, arguments, 1, "a list of points")?;
                self.obj.points.extend(points);
            }
            _ if is_among(IGNORED) => {}
            _ if is_among(FREE_FORM) => self.has_free_form = true,
            _ => {
                bail!("{} is no OBJ statement; export the model as Wavefront OBJ", quoted(keyword))
            }
        }
        Ok(())
    }

    fn corners(
        &mut self,
        line: usize,
        words: &[&str],
        least: usize,
        what: &str,
    ) -> Result<Vec<Corner>> {
        ensure!(words.len() >= least, "{what} needs {least} vertices or more, not {}", words.len());
        words.iter().map(|word| self.corner(line, word)).collect()
    }

    fn corner(&mut self, line: usize, word: &str) -> Result<Corner> {
        let malformed = || anyhow!("{} is not of the form 1, 1/2, 1//3 or 1/2/3", quoted(word));
        let mut parts = word.splitn(3, '/').map(|part| match part {
            "" => Ok(None),
            _ => part.parse::<isize>().map(Some).map_err(|_| malformed()),
        });
        let mut next = || parts.next().unwrap_or(Ok(None));
        let (position, _texture, normal) = (next()?.ok_or_else(malformed)?, next()?, next()?);
        let Obj { positions, normals, .. } = &self.obj;
        let corner = Corner {
            position: resolve(position, positions.len(), "vertex")?,
            normal: normal.map(|normal| resolve(normal, normals.len(), "normal")).transpose()?,
        };
        if self.check(corner).is_err() {
            self.forward.push((line, corner));
        }
        Ok(corner)
    }

    /// What the corner names and the file lacks: its kind, its index and how many there are.
    fn check(&self, corner: Corner) -> Result<(), (&'static str, usize, usize)> {
        let (positions, normals) = (self.obj.positions.len(), self.obj.normals.len());
        match corner {
            Corner { position, .. } if position >= positions => {
                Err(("vertex", position, positions))
            }
            Corner { normal: Some(normal), .. } if normal >= normals => {
                Err(("normal", normal, normals))
            }
            _ => Ok(()),
        }
    }

    fn finish(self) -> Result<Obj> {
        for &(line, corner) in &self.forward {
            if let Err((kind, index, count)) = self.check(corner) {
                bail!("line {line}: there is no {kind} {}; the file has {count}", index + 1);
            }
        }
        ensure!(!self.obj.positions.is_empty(), "it has no vertices; is it a Wavefront OBJ file?");
        ensure!(
            !self.has_free_form || !self.obj.faces.is_empty(),
            "it has only free-form curves and surfaces; export it as polygons"
        );
        Ok(self.obj)
    }
}

fn resolve(index: isize, so_far: usize, kind: &str) -> Result<usize> {
    match index {
        1.. => Ok(index as usize - 1),
        0 => bail!("there is no {kind} 0; they count from 1"),
        _ => so_far
            .checked_add_signed(index)
            .with_context(|| format!("there is no {kind} {index}; only {so_far} come before it")),
    }
}

fn numbers(words: &[&str], count: RangeInclusive<usize>, form: &str) -> Result<Vec<f64>> {
    ensure!(count.contains(&words.len()), "{form}, not {} values", words.len());
    let number = |word: &&str| {
        let hint = if word.contains(',') { "; write 0.5, with no comma" } else { "" };
        let value = word.parse().ok().filter(|value: &f64| (*value as f32).is_finite());
        value.with_context(|| format!("{} is not a finite number{hint}", quoted(word)))
    };
    words.iter().map(number).collect()
}

/// Short and printable, though the file be no text at all.
fn quoted(word: &str) -> String {
    format!("{:?}", word.chars().take(24).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CORNERS: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n";

    #[test]
    fn exporters_spell_one_quad_in_many_ways() {
        let plain = parse(&format!("{CORNERS}f 1 2 3 4")).unwrap();
        assert_eq!(Vec::from_iter(plain.faces[0].iter().map(|it| it.position)), [0, 1, 2, 3]);
        for text in [
            format!("{CORNERS}f -4 -3 -2 -1\n"),
            format!("mtllib a b.mtl\no Quad\n{CORNERS}vt 0 0\ns off\nf 1/1 2/1 3/1/ 4// # done"),
            format!("{CORNERS}\n\tf  1 2 \\\n 3\t4 \n").replace('\n', "\r\n"),
            format!("f 1 2 3 4\n{CORNERS}"),
            "v 0 0 0 1\nv +1. 0 0\nv 1e0 .1E+1 0\nv -0 1 0\nf 1 2 3 4".into(),
        ] {
            assert_eq!(parse(&text).unwrap(), plain, "{text}");
        }
    }

    #[test]
    fn negative_indices_count_back_from_their_own_line() {
        let obj =
            parse(&format!("{CORNERS}vn 0 0 1\nf -1//-1 1//1 2\nv 5 5 5 1 0 0\nvn 1 0 0")).unwrap();
        assert_eq!(obj.faces[0][0], Corner { position: 3, normal: Some(0) });
        assert_eq!(obj.colors[3..], [None, Some([1.0, 0.0, 0.0])]);
    }

    #[test]
    fn a_broken_file_is_reported_by_line() {
        for (line, complaint) in [
            ("f 1 2 9", "there is no vertex 9; the file has 4"),
            ("f 1 2 0", "there is no vertex 0"),
            ("f 1 2 -5", "there is no vertex -5"),
            ("f 1//1 2//1 3//1", "there is no normal 1"),
            ("f 1 2", "a face needs 3"),
            ("f 1 2 3/x", "\"3/x\" is not of the form"),
            ("v 1 2", "a vertex is x y z"),
            ("v 0,5 1 2", "\"0,5\" is not a finite number; write 0.5"),
            ("v nan 1 2", "\"nan\" is not a finite"),
            ("solid cube", "\"solid\" is no OBJ statement"),
        ] {
            let error = format!("{:#}", parse(&format!("{CORNERS}{line}\nf 1 2 3")).unwrap_err());
            assert!(error.starts_with(&format!("line 5: {complaint}")), "{error}");
        }
        assert!(parse("# nothing\n").unwrap_err().to_string().contains("no vertices"));
    }
}
