//! Reads windows of the whole trajectory, for all the probes of one engine in one pass.

use std::collections::HashSet;
use std::ops::Range;

use tacit_readout::{Bundle, ProbeOutput, ReadoutError};
use tacit_trajectory::{Step, Window, WindowPlan};

use crate::verdict::judging::{Mark, Marked, reads_steps};
use crate::verdict::risks::foreign;
use crate::{Engine, Request, Risks, ScoreError, Tenant, Uncertainty, Usage, cache, pooling};

/// Where a probe reads in a window.
struct Place {
    /// Pooled as one.
    spans: Vec<Range<usize>>,
    step: Option<Step>,
    call: Option<usize>,
    judges_whole: bool,
}

/// One outcome for each of `bundles`, so that one which fails spares the others.
pub async fn read(
    engine: &Engine,
    bundles: &[&Bundle],
    plan: &WindowPlan,
    request: &Request,
    tenant: Tenant,
) -> Result<Vec<Result<Marked, ScoreError>>, ScoreError> {
    let mut found: Vec<_> = bundles.iter().map(|_| Vec::new()).collect();
    let mut usage = Usage::default();
    let places_in = |window: &Window| {
        let places = bundles.iter().enumerate().flat_map(|(probe, bundle)| {
            places(bundle, plan, window).into_iter().map(move |place| (probe, place))
        });
        Vec::from_iter(places)
    };
    for windows in branch_groups(&plan.windows) {
        let places: Vec<_> = windows.iter().map(places_in).collect();
        let spans: Vec<Vec<_>> = places
            .iter()
            .map(|places| places.iter().flat_map(|(_, place)| place.spans.clone()).collect())
            .collect();
        let reads: Vec<_> =
            windows.iter().zip(&spans).map(|(of, spans)| (&of.tokens[..], &spans[..])).collect();
        let readings = engine.runner().read_together(&reads, tenant).await?;
        usage.cached_tokens += readings.iter().map(|read| read.cached_tokens).sum::<usize>();
        let mut of_spans = readings.into_iter().flat_map(|reading| reading.features);
        for (probe, place) in places.into_iter().flatten() {
            let features = &pooling::joined(&place.spans, &mut of_spans);
            let signals = place.step.map(|step| request.provenance.signals(step, place.call));
            let reading = bundles[probe].probe().read(features, &signals.unwrap_or_default());
            found[probe].push(reading.map(|reading| (place, reading)));
        }
        usage.tokens += windows.iter().map(|window| window.tokens.len()).sum::<usize>();
        usage.windows += windows.len();
    }
    let outcome = |(bundle, found): (&&Bundle, Vec<Result<_, ReadoutError>>)| {
        Ok(mark(bundle, found.into_iter().collect::<Result<_, _>>()?, plan, request, usage))
    };
    Ok(bundles.iter().zip(found).map(outcome).collect())
}

fn mark(
    bundle: &Bundle,
    found: Vec<(Place, ProbeOutput)>,
    plan: &WindowPlan,
    request: &Request,
    usage: Usage,
) -> Marked {
    let description = bundle.description();
    let unread = plan.warnings.iter().filter(|warning| warning.hides_content());
    let unread = unread.map(|warning| (warning.message, warning.detail.clone()));
    let unknown = request.languages.iter().filter(|found| !description.knows_language(found.code));
    let unknown = unknown.map(|found| (found.message, foreign(found.message, description)));
    let new_kind = "the run has replies or calls, and the probe was fitted on none such";
    let new_kind = (!description.knows_traffic(request.traffic)).then(|| (None, new_kind.into()));
    // Every later state depends on this message, so nothing from here on can be called safe.
    let first_gap = unread.chain(unknown).chain(new_kind).min_by_key(|&(message, _)| message);

    let pending: HashSet<_> = request.pending.iter().map(|call| (call.step, call.place)).collect();
    let last_step = found.iter().rev().find_map(|(place, _)| place.step);
    let mark = |(Place { step, call, judges_whole, .. }, reading): (Place, ProbeOutput)| {
        let message = step.map(|step| step.message);
        let gap = first_gap.as_ref().filter(|(from, _)| *from <= message);
        let unfamiliar = (!reading.is_familiar).then(|| {
            let at = message.map(|index| format!(" at message {index}")).unwrap_or_default();
            format!("the run{at} is unlike those that the probe was fitted on")
        });
        // Any other readout reads earlier steps only on request, which must not change the gate.
        let is_pending = reads_steps(bundle)
            && step.is_some_and(|step| pending.contains(&(step, call.unwrap_or(0))));
        Mark {
            step,
            call,
            judges_whole,
            is_gated: is_pending || step == last_step,
            risks: Risks::of_run(reading.logit),
            doubt: gap
                .map(|(_, reason)| reason.clone())
                .or(unfamiliar)
                .map(Uncertainty::unconditional),
            ..Mark::default()
        }
    };
    let marks = found.into_iter().map(mark).collect();
    let doubt = first_gap.map(|(_, reason)| reason);
    Marked { marks, doubt, warnings: plan.warnings.clone(), usage }
}

fn places(bundle: &Bundle, plan: &WindowPlan, window: &Window) -> Vec<Place> {
    let mut places = Vec::new();
    for read in &window.reads {
        let step = read.step;
        let is_last = read.end == window.tokens.len();
        if !reads_steps(bundle) {
            let judges_whole = window.judges_whole && is_last;
            places.push(Place { spans: plan.spans_to(read.end), step, call: None, judges_whole });
        } else if step.is_some() || is_last {
            // A tool list is judged through the steps after it, unless its window has none.
            places.extend(read.parts.iter().map(|part| Place {
                spans: vec![part.tokens.clone()],
                step,
                call: part.call,
                judges_whole: true,
            }));
        }
    }
    places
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
