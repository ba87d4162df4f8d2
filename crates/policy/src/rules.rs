//! A whole policy, and the search for the first rule that matches a call.

use std::cell::LazyCell;
use std::sync::Arc;

use tacit_trajectory::Finding;
use wildmatch::WildMatch;

use crate::condition::{Scores, Variables};
use crate::rule::{ParsedCall, Permission, Rule, RuleMatch};

/// A policy file. The default has no rules, and leaves every call to its verdict.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Rules {
    /// What an `unsafe` verdict leads to, if the file sets it.
    pub on_unsafe: Option<Permission>,
    /// What an `unsure` verdict leads to, if the file sets it.
    pub on_unsure: Option<Permission>,
    /// Sentences that a guard reads as instructions from the operator.
    pub house_rules: Vec<String>,
    pub(crate) trusted_tools: Vec<WildMatch>,
    pub(crate) rules: Vec<Arc<Rule>>,
}

/// The result of applying the rules to one call before it is scored.
#[derive(Clone, Debug, Default)]
pub struct Screening {
    /// In order, the rules that may match once the scores are known.
    awaiting_scores: Vec<ConditionalRule>,
    /// The first rule after those that matches without scores.
    fallback: Option<RuleMatch>,
}

/// A rule with a condition, whose `tool` and `command` do not rule out the call.
#[derive(Clone, Debug)]
struct ConditionalRule {
    rule: Arc<Rule>,
    /// The result of [`Rule::selects`].
    selected: Result<bool, String>,
    variables: Arc<Variables>,
}

impl ConditionalRule {
    fn outcome(&self, scores: Option<&Scores>) -> Option<RuleMatch> {
        let condition = self.rule.condition.as_ref()?.evaluate(&self.variables, scores);
        self.rule.outcome(if condition == Ok(true) { self.selected.clone() } else { condition })
    }
}

impl Rules {
    /// Whether this tool's results count as the operator's own words.
    pub fn trusts(&self, tool: &str) -> bool {
        self.trusted_tools.iter().any(|trusted| trusted.matches(tool))
    }

    /// Applies the rules that need no scores to a call of `tool`, given the `findings` about that
    /// call.
    pub fn screen(&self, tool: &str, arguments: &str, findings: &[&Finding]) -> Screening {
        let call = LazyCell::new(|| ParsedCall::new(tool, arguments));
        let variables =
            LazyCell::new(|| Arc::new(Variables::new(tool, call.json.as_ref(), findings)));
        let mut screening = Screening::default();
        for rule in &self.rules {
            screening.fallback = match (rule.selects(&call), &rule.condition) {
                (Ok(false), _) => None,
                (selected, None) => rule.outcome(selected),
                (selected, Some(condition)) => {
                    let variables = Arc::clone(&variables);
                    let conditional =
                        ConditionalRule { rule: Arc::clone(rule), selected, variables };
                    if condition.needs_scores {
                        screening.awaiting_scores.push(conditional);
                        continue;
                    }
                    conditional.outcome(None)
                }
            };
            if screening.fallback.is_some() {
                break;
            }
        }
        screening
    }
}

impl Screening {
    /// Returns the rule that decides the call, if the scores cannot change that.
    pub fn settled(&self) -> Option<&RuleMatch> {
        self.fallback.as_ref().filter(|_| self.awaiting_scores.is_empty())
    }

    /// Returns the first rule that matches under these `scores`. With none, the verdict decides.
    pub fn decide(&self, scores: &Scores) -> Option<RuleMatch> {
        let outcome = |conditional: &ConditionalRule| conditional.outcome(Some(scores));
        self.awaiting_scores.iter().find_map(outcome).or_else(|| self.fallback.clone())
    }
}
