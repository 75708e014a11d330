//! Ties what was read behind the cursor to the stored branch.
//!
//! That the endpoints agree on a block is not enough. They may have left the stored branch and then come back to
//! it, so that the follower sees no fork, and would never unwind what was booked from the other one.

use anyhow::Result;

use super::Station;
use crate::{
    model::{BlockRef, ChainId, Checkpoint},
    source::SourceError,
    store::{self, Tx},
};

/// A stored block that descends from the blocks in question.
#[must_use]
pub(crate) struct Anchor {
    chain: ChainId,
    cursor: Checkpoint,
}

impl Station {
    /// Fails unless the blocks lie on the stored branch.
    pub(crate) async fn anchor(&self, blocks: &[BlockRef]) -> Result<Anchor> {
        let (chain, mut tx) = (self.chain.id, self.store.read().await?);
        let cursor = store::chains::get(&mut tx, chain).await?.position.cursor.ok_or_else(reorged)?;
        let mut unstored = Vec::new();
        for block in blocks {
            match store::blocks::at(&mut tx, chain, block.number).await? {
                Some(stored) if stored.at == *block => {}
                None if block.number < cursor.at.number => unstored.push(*block),
                _ => return Err(reorged()),
            }
        }
        drop(tx);
        if !unstored.is_empty() {
            // The cursor both before and after, or one reorg between two questions would join two branches.
            for block in [&[cursor.at][..], &unstored, &[cursor.at]].concat() {
                if self.source.agreed(block.number).await?.at != block {
                    return Err(reorged());
                }
            }
        }
        Ok(Anchor { chain, cursor })
    }
}

impl Anchor {
    /// Fails if it has been unwound since. Ask inside the write that rests on it.
    pub async fn check(&self, tx: &mut Tx) -> Result<()> {
        let stored = store::blocks::at(tx, self.chain, self.cursor.at.number).await?;
        if stored == Some(self.cursor) { Ok(()) } else { Err(reorged()) }
    }
}

fn reorged() -> anyhow::Error {
    SourceError::Unavailable("a reorg changed the blocks that were being read: try again".into()).into()
}
