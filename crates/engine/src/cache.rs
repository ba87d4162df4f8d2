//! Pages kept across requests, so that a resent prefix costs nothing.

use std::collections::{BTreeMap, HashMap};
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

/// A digest of a tenant and of every token up to the end of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PageKey([u8; 32]);

pub fn page_keys(tenant: Tenant, tokens: &[u32]) -> Vec<PageKey> {
    let mut so_far = Sha256::new_with_prefix(tenant.0);
    let key = |page: &[u32]| {
        page.iter().for_each(|token| so_far.update(token.to_le_bytes()));
        PageKey(so_far.clone().finalize().into())
    };
    tokens.chunks(PAGE_TOKENS).map(key).collect()
}

/// Evicts the least recently used first, and never a page before those that follow it.
#[derive(Default)]
pub struct PrefixCache {
    budget: usize,
    bytes: usize,
    pages: HashMap<PageKey, Entry>,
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

    /// The pages for as many of the leading `keys` as are here.
    pub fn leading<'a>(&'a self, keys: &'a [PageKey]) -> impl Iterator<Item = &'a Arc<Page>> {
        keys.iter().map_while(|key| self.pages.get(key).map(|entry| &entry.page))
    }

    /// Adds or refreshes the pages of one sequence, from its start.
    pub fn keep(&mut self, keys: &[PageKey], pages: &[Arc<Page>]) {
        // Backwards, so that a page is always newer than those that are useless without it.
        for (&key, page) in keys.iter().zip(pages).rev() {
            self.clock += 1;
            let entry = Entry { page: Arc::clone(page), last_use: self.clock };
            match self.pages.insert(key, entry) {
                Some(old) => _ = self.by_last_use.remove(&old.last_use),
                None => self.bytes += page.bytes(),
            }
            self.by_last_use.insert(self.clock, key);
        }
        self.evict_to(self.budget);
    }

    /// Gives half of what it holds back to a device that ran out of memory.
    pub fn shrink(&mut self) {
        self.evict_to(self.bytes / 2);
    }

    fn evict_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((_, key)) = self.by_last_use.pop_first()
        {
            self.bytes -= self.pages.remove(&key).map_or(0, |entry| entry.page.bytes());
        }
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
