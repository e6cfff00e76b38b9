//! Results as a Markdown table, each row in ratio to a baseline.

use std::fmt;

use super::Samples;

/// What a table's figures are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    PerSecond,
    BitsPerSecond,
    ShareOfCore,
    Share,
}

/// One contender's result in one round.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    /// A median time, or a rate.
    pub value: f64,
    pub p99: Option<f64>,
}

impl From<Samples> for Figure {
    fn from(samples: Samples) -> Self {
        Self { value: samples.percentile(50.0), p99: Some(samples.percentile(99.0)) }
    }
}

impl From<f64> for Figure {
    fn from(value: f64) -> Self {
        Self { value, p99: None }
    }
}

/// Figures by contender and round. The first contender is the baseline.
pub struct Table {
    title: String,
    unit: Unit,
    rows: Vec<(String, Vec<Figure>)>,
}

impl Table {
    pub fn new(title: impl Into<String>, unit: Unit) -> Self {
        Self { title: title.into(), unit, rows: Vec::new() }
    }

    /// Adds a contender's next round.
    pub fn record(&mut self, contender: &str, figure: impl Into<Figure>) {
        match self.rows.iter_mut().find(|(name, _)| name == contender) {
            Some((_, figures)) => figures.push(figure.into()),
            None => self.rows.push((contender.into(), vec![figure.into()])),
        }
    }

    fn show(&self, values: impl Iterator<Item = f64>) -> String {
        match (self.unit, spread(values)) {
            (_, None) => String::new(),
            (Unit::Nanoseconds, Some([_, nanos @ ..1e3, _])) => format!("{nanos:.0} ns"),
            (Unit::Nanoseconds, Some([_, nanos, _])) => format!("{:.2} us", nanos / 1e3),
            (Unit::PerSecond, Some([_, rate @ ..1e6, _])) => format!("{:.1} k/s", rate / 1e3),
            (Unit::PerSecond, Some([_, rate, _])) => format!("{:.2} M/s", rate / 1e6),
            (Unit::BitsPerSecond, Some([_, rate, _])) => format!("{:.2} Gbit/s", rate / 1e9),
            (Unit::ShareOfCore, Some([_, share, _])) => format!("{:.2}% CPU", share * 100.0),
            (Unit::Share, Some([_, share, _])) => format!("{:.1}%", share * 100.0),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((_, baseline)) = self.rows.first() else { return Ok(()) };
        let width = self.rows.iter().map(|(name, _)| name.len()).fold(self.title.len(), usize::max);
        let has_p99 = self.unit == Unit::Nanoseconds;
        let mut line = |name: &str, [value, p99, ratio]: [&str; 3]| {
            let p99 = if has_p99 { format!(" {p99:>10} |") } else { String::new() };
            writeln!(f, "| {name:width$} | {value:>10} |{p99} {ratio:19} |")
        };
        line(&self.title, ["median", "p99", "ratio (range)"])?;
        line("---", ["---:", "---:", "---"])?;
        for (name, figures) in &self.rows {
            let ratios = figures.iter().zip(baseline).map(|(ours, base)| ours.value / base.value);
            let [low, ratio, high] = spread(ratios).unwrap_or_default();
            let value = self.show(figures.iter().map(|figure| figure.value));
            let p99 = self.show(figures.iter().filter_map(|figure| figure.p99));
            line(name, [&value, &p99, &format!("{ratio:.2} ({low:.2}-{high:.2})")])?;
        }
        Ok(())
    }
}

/// The least, the median and the greatest.
fn spread(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    Some([*values.first()?, values[values.len() / 2], *values.last()?])
}
