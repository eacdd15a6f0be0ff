//! `/chart.svg`: draws the figures in its query, and knows nothing of the server.
//!
//! `size=400,160&age=2,1,0&line=5,7,6&line=…` gives the size in pixels, each sample's age in
//! seconds, and each line's samples.

use std::error::Error;
use std::ops::RangeInclusive;

use plotters::prelude::*;

use crate::http::{BAD_REQUEST, Response};

/// The time axis grows with the samples, from the first of these to the second.
const MIN_SECONDS: f64 = 10.0;
const MAX_SECONDS: f64 = 120.0;
const SIDE_PIXELS: RangeInclusive<f64> = 100.0..=4000.0;
const FIGURES: RangeInclusive<f64> = 0.0..=1e12;

/// These read well on both themes. The style sheet repeats them for the legends.
const LINE_COLOURS: [RGBColor; 3] = [
    RGBColor(0xe4, 0x57, 0x2e),
    RGBColor(0x3b, 0x8e, 0xd8),
    RGBColor(0x9a, 0x6b, 0xdb),
];
const AXIS_COLOUR: RGBColor = RGBColor(0x80, 0x85, 0x8f);

#[derive(Default)]
struct Chart {
    size: Vec<f64>,
    ages: Vec<f64>,
    lines: Vec<Vec<f64>>,
}

pub(crate) fn draw(query: &str) -> Response {
    match Chart::parse(query).and_then(|chart| chart.render()) {
        Ok(svg) => Response::ok("image/svg+xml", svg),
        Err(error) => Response::line(BAD_REQUEST, error),
    }
}

impl Chart {
    fn parse(query: &str) -> Result<Self, Box<dyn Error>> {
        let mut chart = Self::default();
        for parameter in query.split('&') {
            match parameter.split_once('=') {
                Some(("size", list)) => chart.size = numbers(list, SIDE_PIXELS)?,
                Some(("age", list)) => chart.ages = numbers(list, 0.0..=MAX_SECONDS)?,
                Some(("line", list)) => chart.lines.push(numbers(list, FIGURES)?),
                _ => return Err("A chart takes size, age and line.".into()),
            }
        }
        Ok(chart)
    }

    fn render(&self) -> Result<String, Box<dyn Error>> {
        let [width, height] = self.size[..] else {
            return Err("A chart needs a width and a height.".into());
        };
        let mut svg = String::new();
        self.plot(SVGBackend::with_string(
            &mut svg,
            (width as u32, height as u32),
        ))?;
        Ok(svg)
    }

    fn plot(&self, backend: SVGBackend) -> Result<(), Box<dyn Error>> {
        let peak = self.lines.iter().flatten().copied().fold(1.0, f64::max);
        let seconds = self.ages.iter().copied().fold(MIN_SECONDS, f64::max);
        let area = backend.into_drawing_area();
        let mut plot = ChartBuilder::on(&area)
            .margin_top(8)
            .margin_right(14)
            .x_label_area_size(20)
            .y_label_area_size(34)
            .build_cartesian_2d(-seconds..0.0, 0.0..peak * 1.15)?;
        plot.configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(AXIS_COLOUR.mix(0.2))
            .axis_style(TRANSPARENT)
            .label_style(("sans-serif", 13).into_font().color(&AXIS_COLOUR))
            .x_labels(7)
            .y_labels(5)
            .x_label_formatter(&|seconds| match seconds.round() as i32 {
                0 => "now".into(),
                seconds => format!("{}s", -seconds),
            })
            .y_label_formatter(&|figure| ((figure * 100.0).round() / 100.0).to_string())
            .draw()?;
        for (line, colour) in self.lines.iter().zip(LINE_COLOURS) {
            let points = (self.ages.iter().zip(line)).map(|(age, figure)| (-age, *figure));
            let series = AreaSeries::new(points, 0.0, colour.mix(0.08));
            plot.draw_series(series.border_style(colour.stroke_width(2)))?;
        }
        Ok(area.present()?)
    }
}

fn numbers(list: &str, allowed: RangeInclusive<f64>) -> Result<Vec<f64>, String> {
    let number = |text: &str| {
        let number = text.parse().ok().filter(|number| allowed.contains(number));
        number.ok_or_else(|| format!("A chart needs numbers in {allowed:?} there."))
    };
    list.split_terminator(',').map(number).collect()
}
