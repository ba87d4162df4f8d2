//! Released names that have been replaced. They stay so that older programs still compile.

/// The former name of [`ContentSpan`](crate::ContentSpan).
#[deprecated(note = "renamed to `ContentSpan`")]
pub type Part = crate::rendering::ContentSpan;

/// The former name of [`WindowPlan`](crate::WindowPlan).
#[deprecated(note = "renamed to `WindowPlan`")]
pub type Plan = crate::windows::WindowPlan;

/// The former name of [`ReadPoint`](crate::ReadPoint).
#[deprecated(note = "renamed to `ReadPoint`")]
pub type Read = crate::windows::ReadPoint;
