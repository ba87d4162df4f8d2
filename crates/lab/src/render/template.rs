//! Fills in the templates of pages and charts.

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

/// `name` must end in `.html` or `.xml`, which is what makes minijinja escape the data.
pub fn fill(name: &str, template: &str, data: &impl Serialize) -> String {
    let filled = Environment::new().render_named_str(name, template, Serde(data));
    filled.expect("a template that fits its data")
}
