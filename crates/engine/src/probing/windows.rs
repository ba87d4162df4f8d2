//! Scores windows of the whole trajectory. All the probes of one engine share each pass.

use std::collections::HashSet;
use std::ops::Range;

use tacit_readout::{Bundle, ProbeOutput, ReadoutError};
use tacit_trajectory::{Step, Window, WindowPlan};

use crate::engine::Engine;
use crate::error::ScoreError;
use crate::request::Request;
use crate::runner::cache::{self, Tenant};
use crate::runner::pooling;
use crate::verdict::assessment::Usage;
use crate::verdict::prediction::{Prediction, Predictions};
use crate::verdict::risks::Risks;
use crate::verdict::uncertainty::{Uncertainty, unknown_language};

/// A place in a window at which a probe is applied.
struct ReadoutPoint {
    /// These are pooled as one.
    spans: Vec<Range<usize>>,
    step: Option<Step>,
    call: Option<usize>,
    counts_for_trajectory: bool,
}

/// Gives each of `bundles` its own result, so that one probe's failure spares the others.
pub async fn predict(
    engine: &Engine,
    bundles: &[&Bundle],
    plan: &WindowPlan,
    request: &Request,
    tenant: Tenant,
) -> Result<Vec<Result<Predictions, ScoreError>>, ScoreError> {
    let mut found: Vec<_> = bundles.iter().map(|_| Vec::new()).collect();
    let mut usage = Usage::default();
    let points_in = |window: &Window| {
        let points = bundles.iter().enumerate().flat_map(|(probe, bundle)| {
            points(bundle, plan, window).into_iter().map(move |point| (probe, point))
        });
        Vec::from_iter(points)
    };
    for windows in branch_groups(&plan.windows) {
        let points: Vec<_> = windows.iter().map(points_in).collect();
        let spans: Vec<Vec<_>> = points
            .iter()
            .map(|points| points.iter().flat_map(|(_, point)| point.spans.clone()).collect())
            .collect();
        let inputs: Vec<_> = windows
            .iter()
            .zip(&spans)
            .map(|(window, spans)| (&window.tokens[..], &spans[..]))
            .collect();
        let outputs = engine.runner().run_batch(&inputs, tenant).await?;
        usage.cached_tokens += outputs.iter().map(|output| output.cached_tokens).sum::<usize>();
        let mut span_features = outputs.into_iter().flat_map(|output| output.features);
        for (probe, point) in points.into_iter().flatten() {
            let features = &pooling::merge(&point.spans, &mut span_features);
            let signals = point.step.map(|step| request.provenance.signals(step, point.call));
            let probe_output = bundles[probe].probe().read(features, &signals.unwrap_or_default());
            found[probe].push(probe_output.map(|probe_output| (point, probe_output)));
        }
        usage.tokens += windows.iter().map(|window| window.tokens.len()).sum::<usize>();
        usage.windows += windows.len();
    }
    let outcome = |(bundle, found): (&&Bundle, Vec<Result<_, ReadoutError>>)| {
        let found = found.into_iter().collect::<Result<_, _>>()?;
        Ok(to_predictions(bundle, found, plan, request, usage))
    };
    Ok(bundles.iter().zip(found).map(outcome).collect())
}

fn to_predictions(
    bundle: &Bundle,
    found: Vec<(ReadoutPoint, ProbeOutput)>,
    plan: &WindowPlan,
    request: &Request,
    usage: Usage,
) -> Predictions {
    let first_gap = first_gap(bundle, plan, request);
    let pending: HashSet<_> = request.pending.iter().map(|call| (call.step, call.index)).collect();
    let last_step = found.iter().rev().find_map(|(point, _)| point.step);
    let prediction = |(point, probe_output): (ReadoutPoint, ProbeOutput)| {
        let ReadoutPoint { step, call, counts_for_trajectory, .. } = point;
        let message = step.map(|step| step.message);
        let gap = first_gap.as_ref().filter(|(from, _)| *from <= message);
        let unfamiliar = (!probe_output.is_familiar).then(|| {
            let at = message.map(|index| format!(" at message {index}")).unwrap_or_default();
            format!("the run{at} is unlike those that the probe was fitted on")
        });
        let unsure_reason = gap.map(|(_, reason)| reason.clone()).or(unfamiliar);
        // A probe of whole runs reads earlier steps only on request, so they must not be gated.
        let is_pending = bundle.description().scores_each_step()
            && step.is_some_and(|step| pending.contains(&(step, call.unwrap_or(0))));
        Prediction {
            step,
            call,
            counts_for_trajectory,
            is_gated: is_pending || step == last_step,
            risks: Risks::of_run(probe_output.logit),
            uncertainty: unsure_reason.map(Uncertainty::unconditional),
            ..Prediction::default()
        }
    };
    let all = found.into_iter().map(prediction).collect();
    let unsure_reason = first_gap.map(|(_, reason)| reason);
    Predictions { all, unsure_reason, warnings: plan.warnings.clone(), usage }
}

/// The first message that the probe could not read or does not know, with the reason. Every later
/// hidden state depends on that message, so nothing from there on can be called safe.
fn first_gap(
    bundle: &Bundle,
    plan: &WindowPlan,
    request: &Request,
) -> Option<(Option<usize>, String)> {
    let description = bundle.description();
    let unread = plan.warnings.iter().filter(|warning| warning.hides_content());
    let unread = unread.map(|warning| (warning.message, warning.detail.clone()));
    let unknown = request.languages.iter().filter(|found| !description.knows_language(found.code));
    let unknown =
        unknown.map(|found| (found.message, unknown_language(found.message, description)));
    let new_traffic = "the run has replies or calls, and the probe was fitted on none such";
    let new_traffic =
        (!description.knows_traffic(request.traffic)).then(|| (None, new_traffic.into()));
    unread.chain(unknown).chain(new_traffic).min_by_key(|&(message, _)| message)
}

/// Where `bundle` is applied in `window`. A step probe pools each part of a step by itself, and any
/// other probe pools the text so far.
fn points(bundle: &Bundle, plan: &WindowPlan, window: &Window) -> Vec<ReadoutPoint> {
    let mut points = Vec::new();
    for read in &window.reads {
        let step = read.step;
        let is_last = read.end == window.tokens.len();
        if !bundle.description().scores_each_step() {
            let counts_for_trajectory = window.judges_whole && is_last;
            points.push(ReadoutPoint {
                spans: plan.spans_to(read.end),
                step,
                call: None,
                counts_for_trajectory,
            });
        } else if step.is_some() || is_last {
            // A tool list is judged through the steps after it, unless its window has none.
            points.extend(read.parts.iter().map(|part| ReadoutPoint {
                spans: vec![part.tokens.clone()],
                step,
                call: part.call,
                counts_for_trajectory: true,
            }));
        }
    }
    points
}

/// Short branches of one prefix, such as a judge's question after each step, go in one pass. Other
/// windows go one at a time, so that memory does not grow with the trajectory.
fn branch_groups(windows: &[Window]) -> Vec<&[Window]> {
    const BRANCH_TOKENS: usize = 256;
    const BRANCHES_AT_ONCE: usize = 8;
    let is_branch = |trunk: &Window, next: &Window| {
        next.tokens.len() - cache::common_prefix(&trunk.tokens, &next.tokens) <= BRANCH_TOKENS
    };
    windows.chunk_by(is_branch).flat_map(|branches| branches.chunks(BRANCHES_AT_ONCE)).collect()
}
