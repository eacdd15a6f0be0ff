//! A bar chart of ratios, as SVG.

const WIDTH: f64 = 760.0;
const LABEL_WIDTH: f64 = 250.0;
const BAR_WIDTH: f64 = 450.0;
const LINE: f64 = 20.0;
const TOP: f64 = 48.0;

/// Longer bars are cut here, so that one outlier does not flatten the rest.
const LONGEST_BAR: f64 = 6.0;

/// Draws named groups of named ratios.
pub fn draw(groups: &[(&str, Vec<(&str, f64)>)]) -> String {
    let x = |ratio: f64| LABEL_WIDTH + BAR_WIDTH * ratio.min(LONGEST_BAR) / LONGEST_BAR;
    let text = |x: f64, y: f64, style: &str, text: &str| {
        format!(r#"<text x="{x:.0}" y="{y}" {style}>{text}</text>"#)
    };
    let bold = r#"font-weight="bold""#;

    let mut shapes = vec![text(
        12.0,
        24.0,
        bold,
        "Commands for each second of server CPU, relative to the faster of Redis and Valkey",
    )];
    let mut y = TOP;
    for (group, bars) in groups {
        y += LINE / 2.0;
        shapes.push(text(12.0, y, bold, group));
        for &(name, ratio) in bars {
            y += LINE;
            let (top, width) = (y - 12.0, x(ratio) - LABEL_WIDTH);
            let colour = if ratio < 1.0 { "#8c959f" } else { "#d9480f" };
            shapes.extend([
                text(LABEL_WIDTH - 8.0, y, r#"text-anchor="end""#, name),
                format!(r#"<rect x="{LABEL_WIDTH}" y="{top}" width="{width:.0}" height="15" fill="{colour}"/>"#),
                text(x(ratio) + 6.0, y, "", &format!("{ratio:.1}x")),
            ]);
        }
        y += LINE;
    }
    let (even, height) = (x(1.0), y + LINE);
    shapes.push(format!(
        r##"<path d="M{even} {TOP}V{}" stroke="#24292f" stroke-dasharray="3"/>"##,
        y - LINE / 2.0
    ));
    shapes.push(text(
        even,
        y + 4.0,
        r#"text-anchor="middle""#,
        "the faster peer",
    ));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>\n",
        shapes.join("\n")
    )
}
