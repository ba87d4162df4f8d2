//! Tables, charts and HTML pages. They know nothing of what their figures mean.

mod chart;
mod escape;
mod numbers;
mod page;
mod table;
mod template;

pub use self::chart::Chart;
pub use self::escape::{escape_formula, escape_markdown};
pub use self::numbers::{INTERVALS_NOTE, p_value, percent};
pub use self::page::{Excerpt, Page};
pub use self::table::Table;
