//! Takes requests from a RabbitMQ queue. A message is acknowledged only once its task is stored.

use std::time::Duration;

use anyhow::Result;
use futures_util::TryStreamExt;
use lapin::{
    message::Delivery,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::FieldTable,
};
use serde_json::json;

use super::{Request, submit};
use crate::{
    config::{Config, RequestQueue, Route},
    model::{Refusal, Trigger},
    outbox::{self, transport::rabbitmq},
    store::{self, Store},
};

const RECONNECT_AFTER: Duration = Duration::from_secs(2);

/// Goes on through lost connections, for as long as it is polled.
pub async fn take_requests(config: Config, store: Store) {
    let Some(queue) = &config.tasks.requests else { return };
    let mut last_failure = None;
    loop {
        let failure = consume(&config, &store, queue).await.err().map(|error| format!("{error:#}"));
        if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
            tracing::warn!("requests from RabbitMQ wait: {failure}");
        }
        last_failure = failure;
        tokio::time::sleep(RECONNECT_AFTER).await;
    }
}

async fn consume(config: &Config, store: &Store, RequestQueue { url, queue }: &RequestQueue) -> Result<()> {
    let channel = rabbitmq::connect(url, &Route::Queue(queue.0.clone())).await?;
    channel.basic_qos(16, BasicQosOptions::default()).await?;
    let mut messages = channel
        .basic_consume(queue.as_str().into(), "".into(), BasicConsumeOptions::default(), FieldTable::default())
        .await?;
    while let Some(message) = messages.try_next().await? {
        match take(config, store, &message).await {
            Ok(()) => message.ack(BasicAckOptions::default()).await?,
            Err(error) => {
                refuse(store, &message, error.downcast()?).await?;
                message.reject(BasicRejectOptions { requeue: false }).await?
            }
        };
    }
    Ok(())
}

async fn take(config: &Config, store: &Store, message: &Delivery) -> Result<()> {
    let mut request: Request =
        serde_json::from_slice(&message.data).map_err(|error| Refusal::Invalid(error.to_string()))?;
    request.request_id = request.request_id.or_else(|| message_id(message));
    submit(config, store, &request, Trigger::Queue, None).await.map(drop)
}

/// The sender has no answer to read, so an event tells it.
async fn refuse(store: &Store, message: &Delivery, refusal: Refusal) -> Result<()> {
    let reason = format!("{:.1000}", refusal.to_string());
    tracing::warn!("a request from RabbitMQ was refused: {reason}");
    let id = format!("task_{:032x}_refused", rand::random::<u128>());
    let data = json!({"message_id": message_id(message), "message": reason});
    let mut tx = store.write().await?;
    store::outbox::append(&mut tx, &[outbox::event(id.clone(), "task.refused", id, &data, store::now())?]).await?;
    tx.commit().await
}

fn message_id(message: &Delivery) -> Option<String> {
    message.properties.message_id().as_ref().map(ToString::to_string)
}
