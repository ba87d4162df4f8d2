//! Keeps prompts as paths in a prefix tree, so that memory is linear in the length of a run.

use std::collections::{HashMap, HashSet};
use std::iter;
use std::sync::Arc;

use sha2::{Digest, Sha256};

pub type NodeId = usize;

/// A line or a fixed part of a prompt, which is tokenised on its own.
#[derive(Debug)]
pub struct Piece {
    pub text: String,
    pub ids: Vec<u32>,
    /// Whether it comes from the trajectory, and not from the view or the chat template.
    pub is_content: bool,
}

#[derive(Clone, Debug)]
struct Node {
    parent: Option<NodeId>,
    piece: Arc<Piece>,
    /// A digest of all the tokens from the root to here.
    digest: [u8; 32],
    /// The number of those tokens.
    length: usize,
}

/// A prefix tree of pieces. A node stands for the prompt that ends with its piece.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    nodes: Vec<Node>,
    by_digest: HashMap<[u8; 32], NodeId>,
    tokens: usize,
}

impl Tree {
    /// The node for `piece` after `parent`. It is made if it is new.
    pub fn extend(&mut self, parent: Option<NodeId>, piece: &Arc<Piece>) -> NodeId {
        let mut hasher = Sha256::new_with_prefix(parent.map_or([0; 32], |id| self.digest(id)));
        piece.ids.iter().for_each(|token| hasher.update(token.to_le_bytes()));
        let digest = hasher.finalize().into();
        let length = parent.map_or(0, |id| self.length(id)) + piece.ids.len();
        *self.by_digest.entry(digest).or_insert_with(|| {
            self.tokens += piece.ids.len();
            self.nodes.push(Node { parent, piece: Arc::clone(piece), digest, length });
            self.nodes.len() - 1
        })
    }

    pub fn digest(&self, id: NodeId) -> [u8; 32] {
        self.nodes[id].digest
    }

    pub fn length(&self, id: NodeId) -> usize {
        self.nodes[id].length
    }

    /// The number of tokens in all the prompts, counting a shared prefix once.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// The pieces from the root to a node.
    pub fn path(&self, id: NodeId) -> impl Iterator<Item = &Piece> {
        let ids: Vec<_> = iter::successors(Some(id), |&id| self.nodes[id].parent).collect();
        ids.into_iter().rev().map(|id| &*self.nodes[id].piece)
    }

    /// The digest and the number of tokens of each node that leads to one of `ends`.
    pub fn leading_to(&self, ends: impl Iterator<Item = NodeId>) -> Vec<([u8; 32], usize)> {
        let mut seen = HashSet::new();
        for end in ends {
            let mut path = iter::successors(Some(end), |&id| self.nodes[id].parent);
            // Whatever leads to a node that was seen has been seen too.
            path.all(|id| seen.insert(id));
        }
        seen.into_iter().map(|id| (self.digest(id), self.nodes[id].piece.ids.len())).collect()
    }

    /// Each line of the trajectory that any prompt holds, once.
    pub fn content(&self) -> String {
        let mut seen = HashSet::new();
        let pieces = self.nodes.iter().map(|node| &node.piece).filter(|piece| piece.is_content);
        pieces.map(|piece| piece.text.as_str()).filter(|text| seen.insert(*text)).collect()
    }
}
