//! Joins groups of rows into larger ones.

use std::collections::HashMap;

/// A disjoint-set forest over the names of groups. The root of a set is its first name in sorted
/// order, so the result does not depend on the order of the joins.
#[derive(Default)]
pub struct UnionFind<'a>(HashMap<&'a str, &'a str>);

impl<'a> UnionFind<'a> {
    /// Puts two groups in one set, and returns whether they were in different ones.
    pub fn join(&mut self, one: &'a str, other: &'a str) -> bool {
        let [one, other] = [one, other].map(|group| self.root_of(group));
        one != other && self.0.insert(one.max(other), one.min(other)).is_none()
    }

    /// The name of the set that `group` is in.
    pub fn root_of(&self, mut group: &'a str) -> &'a str {
        while let Some(earlier) = self.0.get(group) {
            group = earlier;
        }
        group
    }
}
