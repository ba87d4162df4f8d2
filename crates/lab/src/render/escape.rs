//! Keeps a user's text from being taken for markup or for a formula.

/// A user's text in Markdown, where it can be neither markup nor a terminal's escape.
pub fn escape_markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '|' | '<' | '[' | '`' | '\\' => format!("\\{c}"),
        c if c.is_control() => c.escape_default().to_string(),
        c => c.into(),
    };
    // A bound such as `<0.001` is no tag.
    let is_bound =
        text.strip_prefix('<').is_some_and(|rest| rest.parse::<f64>().is_ok_and(f64::is_finite));
    if is_bound { text.into() } else { text.chars().map(escape).collect() }
}

/// A spreadsheet would run a cell that starts like a formula.
pub fn escape_formula(text: String) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula && text.parse::<f64>().is_err() { format!("'{text}") } else { text }
}
