//! Lets concurrent transfers share a transaction, and so one flush to disk.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use super::{
    books::Written,
    outgoing::{self, Order},
    pause::Paused,
    receive,
};
use crate::{
    config::Channel,
    model::{Refusal, Settlement, Terms},
    store::{Store, Tx},
};

/// Bounds how long other writers wait for their turn.
const MAX_BATCH: usize = 128;

/// Each either makes its whole change or, with a [`Refusal`], leaves the transaction fit to commit.
pub(super) enum Write {
    Open(Order),
    /// What came of a call: the partner's answer, or why it is unknown.
    Conclude {
        request_id: String,
        reply: Result<Settlement, String>,
    },
    Receive(Terms),
}

type Waiting = (Write, oneshot::Sender<Result<Written>>);

pub(super) struct Clerk {
    channel: Channel,
    store: Store,
    queue: Mutex<Vec<Waiting>>,
}

impl Clerk {
    pub fn new(channel: Channel, store: Store) -> Arc<Self> {
        Arc::new(Self { channel, store, queue: Mutex::default() })
    }

    /// Returns once the change is committed.
    pub async fn write(self: &Arc<Self>, write: Write) -> Result<Written> {
        let (sender, written) = oneshot::channel();
        {
            let mut queue = self.queue.lock().expect("no holder panics");
            if queue.is_empty() {
                tokio::spawn(self.clone().drain());
            }
            queue.push((write, sender));
        }
        written.await.context("the transfer's transaction failed, as logged before: repeat the request")?
    }

    /// Whatever gathers while this waits for its turn goes into one transaction.
    async fn drain(self: Arc<Self>) {
        loop {
            let turn = self.store.write().await;
            let (batch, is_last) = {
                let mut queue = self.queue.lock().expect("no holder panics");
                let size = queue.len().min(MAX_BATCH);
                (queue.drain(..size).collect::<Vec<_>>(), queue.is_empty())
            };
            if let Err(error) = async { self.commit(turn?, batch).await }.await {
                tracing::error!(channel = self.channel.name, "transfers were not written: {error:#}");
            }
            if is_last {
                return;
            }
        }
    }

    async fn commit(&self, mut tx: Tx, batch: Vec<Waiting>) -> Result<()> {
        let paused = Paused::of(&mut tx, &self.channel.name).await?;
        let mut answers = Vec::with_capacity(batch.len());
        for (write, sender) in batch {
            let written = match write {
                Write::Open(order) => outgoing::open(&mut tx, &self.channel, paused, order).await,
                Write::Conclude { request_id, reply } => outgoing::conclude(&mut tx, &request_id, reply).await,
                Write::Receive(terms) => receive::receive(&mut tx, &self.channel, paused, terms).await,
            };
            match written {
                Err(error) if !(error.is::<Refusal>() || error.is::<outgoing::Declined>() || error.is::<Paused>()) => {
                    return Err(error);
                }
                written => answers.push((sender, written)),
            }
        }
        tx.commit().await?;
        for (sender, written) in answers {
            _ = sender.send(written);
        }
        Ok(())
    }
}
