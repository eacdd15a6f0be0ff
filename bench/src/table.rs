//! Markdown tables, printed a row at a time.

/// Prints a title and the head of a table: `labels` on the left, then columns of `figures`.
pub fn head(title: &str, labels: &[&str], figures: &[String]) {
    println!("\n### {title}\n");
    row(labels, figures);
    println!(
        "|{}{}",
        "---|".repeat(labels.len()),
        "---:|".repeat(figures.len())
    );
}

pub fn row(labels: &[&str], figures: &[String]) {
    let cells: Vec<_> = labels
        .iter()
        .copied()
        .chain(figures.iter().map(String::as_str))
        .collect();
    println!("| {} |", cells.join(" | "));
}

/// About three significant digits, or a dash.
pub fn figure(value: Option<f64>) -> String {
    match value {
        None => "-".into(),
        Some(value @ ..10.0) => format!("{value:.2}"),
        Some(value @ ..200.0) => format!("{value:.1}"),
        Some(value) => format!("{value:.0}"),
    }
}

pub fn figures(values: &[Option<f64>]) -> Vec<String> {
    values.iter().copied().map(figure).collect()
}

pub fn ratio(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.2}x"))
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (!logarithms.is_empty())
        .then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}
