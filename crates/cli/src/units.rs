//! Quantities on the command line. Each but a size needs its unit, because any guess would be wrong for
//! somebody: `--loss 1` is 1% to one tool and 100% to another.

use std::time::Duration;

/// Longer than any run, and far from overflowing a clock.
const MAX_SECONDS: f64 = 1e9;

/// `250us`, `20ms`, `1.5s`, `2min`, `1h` or `7d`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let seconds = scaled(text, "a time, such as 20ms or 1.5s", |unit| match unit {
        "us" | "µs" => Some(1e-6),
        "ms" => Some(1e-3),
        "s" | "sec" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86_400.0),
        _ => None,
    })?;
    if seconds > MAX_SECONDS {
        return Err(format!("{text} is too long; the most is {MAX_SECONDS}s"));
    }
    Ok(Duration::from_nanos((seconds * 1e9).round() as u64))
}

/// A [`duration`] that is not zero.
pub(crate) fn some_time(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("expected a time above 0".into())
}

/// Bits a second, from `2mbit`, `2Mbit/s`, `2Mbps` or `2M`; a capital B, as in `250kB/s`, is bytes.
pub(crate) fn rate(text: &str) -> Result<u64, String> {
    let bits = scaled(text, "a rate, such as 2mbit or 250kB/s", |unit| {
        let (factor, rest) = split_prefix(unit);
        match rest.strip_suffix("/s").or(rest.strip_suffix("ps")).unwrap_or(rest) {
            "B" => Some(factor * 8.0),
            "b" => Some(factor),
            "" if factor > 1.0 => Some(factor),
            bit => bit.eq_ignore_ascii_case("bit").then_some(factor),
        }
    })?;
    if bits > 0.0 && bits < 1.0 {
        return Err(format!("{text} is less than one bit a second"));
    }
    Ok(bits.round() as u64)
}

/// Bytes, from `65536`, `64KiB` or `2MB`. A bare `64K` could mean either, and is refused.
pub(crate) fn bytes(text: &str) -> Result<usize, String> {
    const WANTED: &str = "a whole number of bytes, such as 65536, 64KiB or 2MB";
    if let Ok(bytes) = text.trim().parse() {
        return Ok(bytes);
    }
    let bytes = scaled(text, WANTED, |unit| match unit {
        "B" => Some(1.0),
        "KiB" => Some(1024.0),
        "MiB" => Some(1024.0 * 1024.0),
        "GiB" => Some(1024.0 * 1024.0 * 1024.0),
        "kB" | "KB" | "MB" | "GB" => Some(split_prefix(unit).0),
        _ => None,
    })?;
    Ok(bytes.round() as usize)
}

/// A share from 0 to 1, from `5%`.
pub(crate) fn share(text: &str) -> Result<f64, String> {
    let percent = scaled(text, "a percentage, such as 5%", |unit| (unit == "%").then_some(1.0))?;
    if percent > 100.0 {
        return Err(format!("{text} is more than 100%"));
    }
    Ok(percent / 100.0)
}

/// A number that is not negative, times its unit's factor. Zero needs no unit.
fn scaled(text: &str, wanted: &str, factor: impl Fn(&str) -> Option<f64>) -> Result<f64, String> {
    let text = text.trim();
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    match (number.parse::<f64>(), unit.trim_start()) {
        (Ok(0.0), "") => Ok(0.0),
        (Ok(_), "") => Err(format!("{text} has no unit; give {wanted}")),
        (Ok(number), unit) if number.is_finite() => {
            factor(unit).map(|factor| number * factor).ok_or_else(|| format!("expected {wanted}"))
        }
        _ => Err(format!("expected {wanted}")),
    }
}

fn split_prefix(unit: &str) -> (f64, &str) {
    [(['k', 'K'], 1e3), (['m', 'M'], 1e6), (['g', 'G'], 1e9)]
        .into_iter()
        .find_map(|(letters, factor)| Some((factor, unit.strip_prefix(letters)?)))
        .unwrap_or((1.0, unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read() {
        for text in ["2mbit", "2 Mbit/s", "2Mbps", "2M", "2000kbit", "250kB/s", "0.002Gbit"] {
            assert_eq!(rate(text), Ok(2_000_000), "{text}");
        }
        for text in ["1.5s", "1500ms", "1500000us", " 0.025 min"] {
            assert_eq!(duration(text), Ok(Duration::from_millis(1500)), "{text}");
        }
        for text in ["2048000", "2048000B", "2000KiB", "2.048 MB", "2048kB"] {
            assert_eq!(bytes(text), Ok(2_048_000), "{text}");
        }
        assert_eq!((share("2.5%"), share("0"), rate("0")), (Ok(0.025), Ok(0.0), Ok(0)));
    }

    #[test]
    fn a_bare_number_is_refused_with_an_example() {
        assert_eq!(share("1").unwrap_err(), "1 has no unit; give a percentage, such as 5%");
        assert!(duration("20").unwrap_err().contains("20ms"));
        assert!(rate("1000").unwrap_err().contains("2mbit"));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "-1s", "NaNs", "1,5s", "1.2.3s", "5 days", "99999999999h", "ms"] {
            assert!(duration(text).is_err(), "{text}");
        }
        assert!(["64K", "2Mb", "1.5", "-1", ""].into_iter().all(|text| bytes(text).is_err()));
        assert!(share("101%").is_err() && rate("0.1bit").is_err() && rate("5ms").is_err());
    }
}
