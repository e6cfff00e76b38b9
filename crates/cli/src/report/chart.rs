//! Line charts in SVG.

use super::Tone;
use super::html::escape;

const WIDTH: f64 = 500.0;
const HEIGHT: f64 = 290.0;
const LEFT: f64 = 52.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 44.0;
/// Curves with more points than this get no dot on each.
const MOST_DOTS: usize = 16;

pub(crate) struct Chart {
    /// Names the vertical axis and its unit.
    pub(crate) title: String,
    pub(crate) x_label: &'static str,
    pub(crate) logarithmic: bool,
    pub(crate) series: Vec<Series>,
}

pub(crate) struct Series {
    name: String,
    tone: Tone,
    dashed: bool,
    points: Vec<(f64, f64)>,
}

impl Series {
    pub(crate) fn new(name: &str, tone: Tone, points: impl Iterator<Item = (f64, f64)>) -> Self {
        Self { name: name.into(), tone, dashed: false, points: points.collect() }
    }

    /// Lets a curve that lies under this one show through.
    pub(crate) fn dashed(self, dashed: bool) -> Self {
        Self { dashed, ..self }
    }

    fn legend(&self) -> String {
        let stroke = if self.dashed { "╍╍" } else { "━━" };
        format!("<span class=\"{}\">{stroke} {}</span> ", self.tone.class(), escape(&self.name))
    }

    fn svg(&self, x: &Axis, y: &Axis) -> String {
        let places = || self.points.iter().map(|point| (x.place(point.0), y.place(point.1)));
        let path: String = places().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        let dot = |(x, y): (f64, f64)| format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\"/>");
        let dots: String = places().filter(|_| self.points.len() <= MOST_DOTS).map(dot).collect();
        let (tone, stroke) = (self.tone.class(), if self.dashed { "dashed" } else { "solid" });
        format!("<g class=\"{tone}\"><polyline class=\"{stroke}\" points=\"{path}\"/>{dots}</g>\n")
    }
}

impl Chart {
    pub(super) fn html(&self) -> String {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x = Axis::linear(points().map(|point| point.0), LEFT, RIGHT);
        let y = match self.logarithmic {
            true => Axis::logarithmic(points().map(|point| point.1), BOTTOM, TOP),
            false => Axis::linear(points().map(|point| point.1), BOTTOM, TOP),
        };
        let legend: String = self.series.iter().map(Series::legend).collect();
        let curves: String = self.series.iter().map(|series| series.svg(&x, &y)).collect();
        format!(
            "<figure><figcaption><b>{}</b>{legend}</figcaption>\n\
             <svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\">\n{}{curves}</svg></figure>\n",
            escape(&self.title),
            self.grid(&x, &y),
        )
    }

    fn grid(&self, x: &Axis, y: &Axis) -> String {
        let text = |class: &str, x: f64, y: f64, text: &str| {
            format!("<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{text}</text>\n")
        };
        let mut svg = text("x", (LEFT + RIGHT) / 2.0, HEIGHT - 6.0, &escape(self.x_label));
        for &tick in &x.ticks {
            svg += &text("x", x.place(tick), BOTTOM + 18.0, &tick_label(tick));
        }
        for &tick in &y.ticks {
            let at = y.place(tick);
            svg += &format!("<line x1=\"{LEFT}\" x2=\"{RIGHT}\" y1=\"{at:.1}\" y2=\"{at:.1}\"/>");
            svg += &text("y", LEFT - 8.0, at, &tick_label(tick));
        }
        svg
    }
}

/// Maps the span from its first tick to its last onto pixels.
struct Axis {
    ticks: Vec<f64>,
    scale: fn(f64) -> f64,
    from_pixel: f64,
    to_pixel: f64,
}

impl Axis {
    /// Includes zero, and steps by 1, 2 or 5 times a power of ten.
    fn linear(values: impl Iterator<Item = f64>, from_pixel: f64, to_pixel: f64) -> Self {
        const MOST_STEPS: f64 = 7.0;
        let (low, high) = values.fold((0.0, 0.0), |(low, high), v| (v.min(low), v.max(high)));
        let high = if high > low { high } else { low + 1.0 };
        let least_step = (high - low) / MOST_STEPS;
        let power = 10_f64.powf(least_step.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = steps.find(|&step| step >= least_step).unwrap_or(10.0 * power);
        let multiples = (low / step).floor() as i32..=(high / step).ceil() as i32;
        let ticks = multiples.map(|multiple| f64::from(multiple) * step).collect();
        Self { ticks, scale: |value| value, from_pixel, to_pixel }
    }

    fn logarithmic(values: impl Iterator<Item = f64>, from_pixel: f64, to_pixel: f64) -> Self {
        let powers: Vec<i32> =
            values.filter(|&value| value > 0.0).map(|value| value.log10().floor() as i32).collect();
        let (low, high) = (powers.iter().min().unwrap_or(&0), powers.iter().max().unwrap_or(&0));
        let ticks = (*low..=high + 1).map(|power| 10_f64.powi(power)).collect();
        Self { ticks, scale: f64::log10, from_pixel, to_pixel }
    }

    fn place(&self, value: f64) -> f64 {
        let (first, last) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let [low, high, value] = [first, last, value.max(first)].map(self.scale);
        self.from_pixel + (value - low) / (high - low) * (self.to_pixel - self.from_pixel)
    }
}

/// Single precision hides the rounding error of a multiple such as 3 x 0.1.
fn tick_label(tick: f64) -> String {
    (tick as f32).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linear_axis_has_round_ticks_that_cover_the_values() {
        let axis = Axis::linear([-3.0, 17.0].into_iter(), 0.0, 100.0);
        assert_eq!(axis.ticks, [-5.0, 0.0, 5.0, 10.0, 15.0, 20.0]);
        assert_eq!(axis.place(0.0), 20.0);
    }

    #[test]
    fn a_logarithmic_axis_spans_whole_decades_and_puts_zero_on_the_floor() {
        let axis = Axis::logarithmic([0.0, 2.0, 900.0].into_iter(), 0.0, 300.0);
        assert_eq!(axis.ticks, [1.0, 10.0, 100.0, 1000.0]);
        assert_eq!((axis.place(0.0), axis.place(1000.0)), (0.0, 300.0));
    }

    #[test]
    fn a_flat_or_empty_chart_has_finite_coordinates() {
        for (logarithmic, points) in [(false, vec![(0.0, 0.0)]), (true, vec![]), (false, vec![])] {
            let series = vec![Series::new("flat", Tone::Plain, points.into_iter())];
            let svg = Chart { title: String::new(), x_label: "", logarithmic, series }.html();
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }
}
