//! How figures are written in tables.

/// What a reader of [`percent`]'s figures must be told.
pub const INTERVALS_NOTE: &str = "In brackets are 95% intervals, from resampling groups.";

/// A fraction as a percentage with its interval, such as `87.5 (81 to 92)`.
pub fn percent(share: Option<f64>, interval: Option<[f64; 2]>) -> String {
    // Adding zero turns a negative zero into a plain one.
    let whole = |share: f64| (100.0 * share).round() + 0.0;
    match (share, interval) {
        (None, _) => "-".into(),
        (Some(share), None) => format!("{:.1}", 100.0 * share),
        (Some(share), Some([low, high])) => {
            format!("{:.1} ({} to {})", 100.0 * share, whole(low), whole(high))
        }
    }
}

/// To three places, and never as zero.
pub fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }
}
