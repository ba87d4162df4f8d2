//! The prefix cache: an LRU cache of pages, so that a resent prefix is not computed again.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tacit_backbone::{PAGE_TOKENS, Page};

/// The owner of a request. Tenants never share cached work, so response times tell one tenant
/// nothing about another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenant([u8; 32]);

impl Tenant {
    /// The tenant with this name, such as an API key. Only a digest of the name is kept.
    pub fn named(name: &[u8]) -> Self {
        Self(Sha256::digest(name).into())
    }

    /// The SHA-256 digest of the tenant's name.
    pub fn digest(&self) -> &[u8; 32] {
        &self.0
    }
}

/// Everything that determines a page's contents. Keys sort by prefix and then by tokens, so the
/// closest match to a key is one of its neighbours.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageKey {
    /// A digest of the tenant, and of every token before the page.
    prefix_digest: [u8; 32],
    tokens: Arc<[u32]>,
}

impl PageKey {
    /// A digest of the whole key, and the number of the page's tokens.
    pub fn digest_and_length(&self) -> ([u8; 32], usize) {
        let mut digest = Sha256::new_with_prefix(self.prefix_digest);
        self.tokens.iter().for_each(|token| digest.update(token.to_le_bytes()));
        (digest.finalize().into(), self.tokens.len())
    }
}

/// The key of each page of `tokens`.
pub fn page_keys(tenant: Tenant, tokens: &[u32]) -> Vec<PageKey> {
    let mut so_far = Sha256::new_with_prefix(tenant.0);
    let key = |page: &[u32]| {
        let prefix_digest = so_far.clone().finalize().into();
        page.iter().for_each(|token| so_far.update(token.to_le_bytes()));
        PageKey { prefix_digest, tokens: page.into() }
    };
    tokens.chunks(PAGE_TOKENS).map(key).collect()
}

/// The number of tokens that two sequences begin with in common.
pub fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// Evicts the least recently used page first. A sequence's pages are evicted from its end.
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

    pub fn is_enabled(&self) -> bool {
        self.budget > 0
    }

    /// Pages for the longest prefix of `keys` that is here, each with the number of its tokens
    /// that match. Only the last may match in part.
    pub fn longest_prefix(&self, keys: &[PageKey]) -> Vec<(&Arc<Page>, usize)> {
        let mut found = Vec::new();
        for (closest, tokens) in keys.iter().map_while(|key| self.closest(key)) {
            found.push((&self.pages[closest].page, tokens));
            if tokens < PAGE_TOKENS {
                break;
            }
        }
        found
    }

    /// Among the pages with the same prefix as `key`, the one that matches most of its tokens, and
    /// the number that match.
    fn closest(&self, key: &PageKey) -> Option<(&PageKey, usize)> {
        let neighbours = [self.pages.range(..key).next_back(), self.pages.range(key..).next()];
        let same_prefix = neighbours
            .into_iter()
            .flatten()
            .filter(|(near, _)| near.prefix_digest == key.prefix_digest);
        let matches = same_prefix.map(|(near, _)| (near, common_prefix(&near.tokens, &key.tokens)));
        matches.filter(|&(_, tokens)| tokens > 0).max_by_key(|&(_, tokens)| tokens)
    }

    /// Adds or refreshes the pages of one sequence, from its start.
    pub fn insert(&mut self, keys: &[PageKey], pages: &[Arc<Page>]) {
        // Going backwards makes each page newer than those after it, which are useless without it.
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
    pub fn invalidate(&mut self, keys: &[PageKey]) {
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

    /// Returns the pages held, having checked the cache's invariants.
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
