//! Reads recorded poses: the TUM format, or CSV as loggers and spreadsheets write it.

use super::motion::Pose;

/// What the columns of a file with no header hold. The orientation is optional.
const COLUMN_NAMES: [&str; 8] = ["time", "x", "y", "z", "qx", "qy", "qz", "qw"];
const WITHOUT_ORIENTATION: usize = 4;
/// What headers put before an axis, once [`plain_name`] has been applied. `rs` is EuRoC's.
const POSITION_PREFIXES: [&str; 7] = ["", "t", "p", "pos", "position", "translation", "prsr"];
const ORIENTATION_PREFIXES: [&str; 7] =
    ["q", "quat", "quaternion", "rot", "rotation", "orientation", "qrs"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Recording {
    /// Seconds since the first pose, which always increase.
    pub(super) poses: Vec<(f64, Pose)>,
    /// The number of each line that was skipped, and what is wrong with it.
    pub(super) broken: Vec<(usize, String)>,
}

pub(super) fn parse(text: &str) -> Recording {
    let (mut header, mut rows, mut broken) = (None, Vec::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines()) {
        let fields = split(line.trim_start_matches(['#', '%', ' ']));
        let is_empty = fields.first().is_none_or(|_| is_comment(line));
        if let Some(found) = Header::recognise(&fields) {
            header = Some(found);
        } else if !(is_empty || rows.is_empty() && is_title(&fields)) {
            match read_row(&fields, header.as_ref()) {
                Ok((time, pose)) => rows.push((number, time, pose)),
                Err(problem) => broken.push((number, problem)),
            }
        }
    }
    let rows = keep_in_order(rows, &mut broken);
    broken.sort();
    let start = rows.first().map_or(0.0, |row| row.0);
    let unit = header.and_then(|header| header.seconds_per_unit).unwrap_or(unit_of_epoch(start));
    let poses = rows.into_iter().map(|(time, pose)| ((time - start) * unit, pose)).collect();
    Recording { poses, broken }
}

/// Drops a row whose time is not after the last, or that alone leaps past the next two.
fn keep_in_order(
    rows: Vec<(usize, f64, Pose)>,
    broken: &mut Vec<(usize, String)>,
) -> Vec<(f64, Pose)> {
    let mut kept: Vec<(f64, Pose)> = Vec::new();
    for (index, &(number, time, pose)) in rows.iter().enumerate() {
        let last = kept.last().map_or(f64::MIN, |row| row.0);
        let next_two = rows.get(index + 1..index + 3).unwrap_or_default();
        if time <= last {
            broken.push((number, format!("its time {time} is not after the one before, {last}")));
        } else if !next_two.is_empty() && next_two.iter().all(|row| last < row.1 && row.1 < time) {
            broken.push((number, format!("its time {time} is after those that follow")));
        } else {
            kept.push((time, pose));
        }
    }
    kept
}

/// Times since 1970 show their unit by their size. Others are taken as seconds.
fn unit_of_epoch(time: f64) -> f64 {
    match time {
        1e17.. => 1e-9,
        1e14.. => 1e-6,
        1e11.. => 1e-3,
        _ => 1.0,
    }
}

struct Header {
    /// Where each of [`COLUMN_NAMES`] is, with or without the orientation.
    columns: Vec<usize>,
    seconds_per_unit: Option<f64>,
}

impl Header {
    fn recognise(fields: &[String]) -> Option<Self> {
        let names: Vec<String> = fields.iter().map(|field| plain_name(field)).collect();
        let time = names.iter().position(|name| {
            matches!(name.as_str(), "t" | "ts" | "sec" | "secs" | "seconds" | "stamp")
                || name.starts_with("time")
        })?;
        let find = |prefixes: &[&str], axes: &str| -> Option<Vec<usize>> {
            let column = |axis: char| {
                let is_it = |name: &str| name.strip_suffix(axis).map(|p| prefixes.contains(&p));
                names.iter().position(|name| is_it(name) == Some(true))
            };
            axes.chars().map(column).collect()
        };
        let position = find(&POSITION_PREFIXES, "xyz")?;
        let orientation = find(&ORIENTATION_PREFIXES, "xyzw").unwrap_or_default();
        let unit = fields[time].rsplit(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        let seconds_per_unit = match unit?.to_lowercase().as_str() {
            "ns" => Some(1e-9),
            "us" | "µs" => Some(1e-6),
            "ms" => Some(1e-3),
            _ => None,
        };
        Some(Self { columns: [vec![time], position, orientation].concat(), seconds_per_unit })
    }
}

/// `Pos_X [m]` and `pose.position.x` become `posx` and `positionx`.
fn plain_name(field: &str) -> String {
    let name = field.split(['[', '(']).next().unwrap_or_default().to_lowercase();
    let name = name.trim_start_matches("field.").trim_start_matches("pose.");
    name.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// A spreadsheet's error begins like a comment, but marks a damaged row.
fn is_comment(line: &str) -> bool {
    let errors = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NAME?"];
    let line = line.trim_start();
    line.starts_with(['#', '%']) && !errors.iter().any(|error| line.starts_with(error))
}

/// Whether a line above the data is prose, as opposed to a damaged row.
fn is_title(fields: &[String]) -> bool {
    let numbers = fields.iter().filter(|field| number(field).is_some()).count();
    number(&fields[0]).is_none() && numbers < WITHOUT_ORIENTATION - 1
}

fn read_row(fields: &[String], header: Option<&Header>) -> Result<(f64, Pose), String> {
    let columns = match header {
        Some(header) => header.columns.clone(),
        None if [WITHOUT_ORIENTATION, COLUMN_NAMES.len()].contains(&fields.len()) => {
            (0..fields.len()).collect()
        }
        None => return Err(format!("it has {} columns, not 4 or 8", fields.len())),
    };
    let mut values = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];
    for ((value, name), column) in values.iter_mut().zip(COLUMN_NAMES).zip(columns) {
        let field = fields.get(column).ok_or_else(|| format!("its {name} is missing"))?;
        *value =
            number(field).ok_or_else(|| format!("its {name} is {field:.20?}, not a number"))?;
    }
    let [time, x, y, z, orientation @ ..] = values;
    let pose = Pose::new([x, y, z], orientation).ok_or("its quaternion is zero")?;
    Ok((time, pose))
}

fn number(field: &str) -> Option<f64> {
    let number: f64 = field.replace(',', ".").replace('−', "-").parse().ok()?;
    (number as f32).is_finite().then_some(number)
}

/// Splits at the separator that the line uses, outside quotes, and drops empty fields at its end.
fn split(line: &str) -> Vec<String> {
    let words = || line.split_whitespace();
    let is_spaced_with_decimal_commas = words().count() >= WITHOUT_ORIENTATION
        && words().all(|word| !word.ends_with(',') && number(word).is_some());
    let separator = [';', '\t', '|', ','].into_iter().find(|&c| line.trim_end().contains(c));
    let Some(separator) = separator.filter(|_| !is_spaced_with_decimal_commas) else {
        return words().map(|word| word.trim_matches('"').into()).collect();
    };
    let mut in_quotes = false;
    let fields = line.split(|c| {
        in_quotes ^= c == '"';
        c == separator && !in_quotes
    });
    let mut fields: Vec<String> =
        fields.map(|field| field.trim().trim_matches('"').trim().into()).collect();
    while fields.pop_if(|field| field.is_empty()).is_some() {}
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_poses() {
        let turned = Pose::new([1.5, -2.0, 3.0], [0.0, 0.0, 1.0, 0.0]).unwrap();
        let expected = [(0.0, Pose::new([0.0; 3], [0.0, 0.0, 0.0, 1.0]).unwrap()), (0.5, turned)];
        for text in [
            "# a comment\n# timestamp tx ty tz qx qy qz qw\n7 0 0 0 0 0 0 1\n\n7.5 1.5 -2 3 0 0 1 0",
            "7,0,0,0,0,0,0,1\n7.5, 1.5, -2, 3, 0, 0, 2, 0,\n,,,\n",
            "7 0 0 0 0 0 0 1\n7,5 1,5 −2 3 0 0 1 0",
            "Walk 3\nTime;X;Y;Z;QX;QY;QZ;QW\n7;0;0;0;0;0;0;1\n7,5;1,5;-2;3;0;0;1;0",
            "id\tz\ty\tx\tqw\tqx\tqy\tqz\ttime_ms\na\t0\t0\t0\t1\t0\t0\t0\t0\nb\t3\t-2\t1.5\t0\t0\t0\t1\t500",
            "\"t\",x,y,z,qx,qy,qz,qw\n7,0,0,0,0,0,0,1\n\"7,5\",\"1,5\",-2,3,0,0,1,0",
            "#timestamp [us], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], \
             q_RS_y [], q_RS_z [], v [m/s]\n0,0,0,0,1,0,0,0,9\n500000,1.5,-2,3,0,0,0,1,9",
            "1700000000000 0 0 0\n1700000000500 1.5 -2 3 0 0 1 0",
        ] {
            assert_eq!(parse(text), Recording { poses: expected.into(), broken: vec![] }, "{text}");
        }
    }

    #[test]
    fn broken_lines_are_named_and_the_rest_is_kept() {
        let text = "#N/A 0 0 0\n1 0 0 0\n2 0 0\n3 0 nan 0\n99 0 0 0\n4 0 0 0\n5 0 0 0\n5 0 0 0\n\
                    6 0 0 0 0 0 0 0\nthe end";
        let Recording { poses, broken } = parse(text);
        assert_eq!(poses.iter().map(|pose| pose.0).collect::<Vec<_>>(), [0.0, 3.0, 4.0]);
        assert_eq!(broken.iter().map(|line| line.0).collect::<Vec<_>>(), [1, 3, 4, 5, 8, 9, 10]);
        assert_eq!(broken[2].1, "its y is \"nan\", not a number");
    }
}
