//! Delivery under `run`: a task for each destination, so that one sick receiver delays no other.

use anyhow::{Context, Result};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Service;
use crate::{
    outbox::{self, destinations, transport},
    watchdog,
};

/// The tasks end soon after `stop`, once they have saved their progress.
pub async fn start_delivery(service: &Service, instance: &str, stop: &CancellationToken) -> Result<JoinSet<()>> {
    destinations::replace(&service.store, &service.config).await?;
    let mut couriers = JoinSet::new();
    for destination in service.config.destinations.clone() {
        let span = tracing::info_span!("destination", name = destination.name);
        let via = transport::open(&destination).with_context(|| destination.name.clone())?;
        let courier = outbox::keep_delivering(service.store.clone(), instance.into(), destination, via, stop.clone());
        couriers.spawn(watchdog::watch("delivery", courier).instrument(span));
    }
    Ok(couriers)
}
