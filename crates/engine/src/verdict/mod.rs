//! Turns a probe's predictions into the answer for a trajectory. Nothing here runs the backbone.
//!
//! A [`prediction`] holds the [`risks`] and the [`uncertainty`] at one step or call. [`decision`]
//! gives one prediction its verdict, and [`aggregate`] takes the worst of several. [`gate`] applies
//! the policy, and [`reasons`] words why a call was stopped. [`assess`] puts all of these together
//! as an [`assessment`].

mod aggregate;
pub mod assess;
pub mod assessment;
pub mod decision;
mod gate;
pub mod prediction;
mod reasons;
pub mod risks;
pub mod uncertainty;
