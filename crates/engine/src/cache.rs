//! Pages kept across requests, so that a resent prefix costs nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tacit_backbone::{PAGE_TOKENS, Page};

/// Whose request it is. Tenants never share pages, so timing tells one nothing of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenant([u8; 32]);

impl Tenant {
    pub fn named(name: &[u8]) -> Self {
        Self(Sha256::digest(name).into())
    }

    pub fn digest(&self) -> &[u8; 32] {
        &self.0
    }
}

/// All that decides a page. In order, the keys that begin most alike are neighbours.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageKey {
    /// A digest of the tenant, and of every token before the page.
    before: [u8; 32],
    tokens: Arc<[u32]>,
}

impl PageKey {
    /// A digest of all that decides the page, and the number of its tokens.
    pub fn piece(&self) -> ([u8; 32], usize) {
        let mut digest = Sha256::new_with_prefix(self.before);
        self.tokens.iter().for_each(|token| digest.update(token.to_le_bytes()));
        (digest.finalize().into(), self.tokens.len())
    }
}

pub fn page_keys(tenant: Tenant, tokens: &[u32]) -> Vec<PageKey> {
    let mut so_far = Sha256::new_with_prefix(tenant.0);
    let key = |page: &[u32]| {
        let before = so_far.clone().finalize().into();
        page.iter().for_each(|token| so_far.update(token.to_le_bytes()));
        PageKey { before, tokens: page.into() }
    };
    tokens.chunks(PAGE_TOKENS).map(key).collect()
}

/// The number of tokens that two sequences begin with in common.
pub fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// Evicts the least recently used first, and never a page before those that follow it.
#[derive(Default)]
pub struct PrefixCache {
    budget: usize,
    bytes: usize,
    pages: BTreeMap<PageKey, Entry>,
    by_last_use: BTreeMap<u64, PageKey>,
    clock: u64,
}

struct Entry {
    page: Arc<Page>,
    last_use: u64,
}

impl PrefixCache {
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn is_on(&self) -> bool {
        self.budget > 0
    }

    /// Pages for the longest prefix of `keys` that is here, each with the number of its tokens
    /// that match. Only the last may match in part.
    pub fn leading(&self, keys: &[PageKey]) -> Vec<(&Arc<Page>, usize)> {
        let mut found = Vec::new();
        for (closest, tokens) in keys.iter().map_while(|key| self.closest(key)) {
            found.push((&self.pages[closest].page, tokens));
            if tokens < PAGE_TOKENS {
                break;
            }
        }
        found
    }

    /// The page in `key`'s place that begins with most of its tokens, and how many those are.
    fn closest(&self, key: &PageKey) -> Option<(&PageKey, usize)> {
        let neighbours = [self.pages.range(..key).next_back(), self.pages.range(key..).next()];
        let in_place =
            neighbours.into_iter().flatten().filter(|(near, _)| near.before == key.before);
        let matches = in_place.map(|(near, _)| (near, common_prefix(&near.tokens, &key.tokens)));
        matches.filter(|&(_, tokens)| tokens > 0).max_by_key(|&(_, tokens)| tokens)
    }

    /// Adds or refreshes the pages of one sequence, from its start.
    pub fn keep(&mut self, keys: &[PageKey], pages: &[Arc<Page>]) {
        // Backwards, so that a page is always newer than those that are useless without it.
        for (key, page) in keys.iter().zip(pages).rev() {
            // A page that begins with all of this one's tokens serves in its place.
            let covering = self.closest(key).filter(|&(_, tokens)| tokens == key.tokens.len());
            let key = covering.map_or(key, |(covering, _)| covering).clone();
            let entry = self.pages.entry(key.clone()).or_insert_with(|| {
                self.bytes += page.bytes();
                Entry { page: Arc::clone(page), last_use: 0 }
            });
            self.clock += 1;
            self.by_last_use.remove(&entry.last_use);
            entry.last_use = self.clock;
            self.by_last_use.insert(self.clock, key);
        }
        self.evict_to(self.budget);
    }

    /// Drops every page that a sequence could take tokens from.
    pub fn forget(&mut self, keys: &[PageKey]) {
        for key in keys {
            while let Some((closest, _)) = self.closest(key) {
                self.remove(&closest.clone());
            }
        }
    }

    /// Gives half of what it holds back to a device that ran out of memory.
    pub fn shrink(&mut self) {
        self.evict_to(self.bytes / 2);
    }

    fn evict_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((_, key)) = self.by_last_use.first_key_value()
        {
            self.remove(&key.clone());
        }
    }

    fn remove(&mut self, key: &PageKey) {
        let entry = self.pages.remove(key).expect("a page that is here");
        self.by_last_use.remove(&entry.last_use);
        self.bytes -= entry.page.bytes();
    }

    /// Returns the pages held, having checked that the books balance.
    #[cfg(test)]
    pub fn audit(&self) -> Vec<&Arc<Page>> {
        let pages: Vec<_> = self.pages.values().map(|entry| &entry.page).collect();
        assert_eq!(self.bytes, pages.iter().map(|page| page.bytes()).sum::<usize>());
        assert!(self.bytes <= self.budget);
        assert_eq!(self.by_last_use.len(), pages.len());
        assert!(self.by_last_use.iter().all(|(&time, key)| self.pages[key].last_use == time));
        pages
    }
}
