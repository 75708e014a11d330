//! RabbitMQ: persistent messages, which count as delivered once the broker has routed and confirmed them.

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use lapin::{
    BasicProperties, Channel, Connection, ConnectionProperties, ExchangeKind, PublisherConfirm,
    options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions, QueueDeclareOptions},
    types::FieldTable,
};
use tokio::{sync::Mutex, time::timeout};

use super::{Blame, Capacity, Failure, Message, Transport};
use crate::config::{AmqpUrl, Route};

pub(super) struct Publisher {
    url: AmqpUrl,
    route: Route,
    timeout: Duration,
    channel: Arc<Mutex<Option<Channel>>>,
}

const PERSISTENT: u8 = 2;

/// A channel on a new connection, which closes when the channel is dropped. The queue or exchange is declared
/// durable if it is missing; one that exists is taken as it is, whatever its type and arguments.
pub async fn connect(url: &AmqpUrl, route: &Route) -> lapin::Result<Channel> {
    let properties = ConnectionProperties::default().with_connection_name("chaintally".into());
    let connection = Connection::connect_uri(url.expose().clone(), properties).await?;
    let channel = connection.create_channel().await?;
    if declare(&channel, route, true).await.is_ok() {
        return Ok(channel);
    }
    // Asking for what is missing has closed the first channel.
    let channel = connection.create_channel().await?;
    declare(&channel, route, false).await?;
    Ok(channel)
}

async fn declare(channel: &Channel, route: &Route, passive: bool) -> lapin::Result<()> {
    match route {
        Route::Queue(name) => {
            let options = QueueDeclareOptions { passive, durable: true, ..Default::default() };
            channel.queue_declare(name.as_str().into(), options, FieldTable::default()).await.map(drop)
        }
        Route::Exchange(name) => {
            let options = ExchangeDeclareOptions { passive, durable: true, ..Default::default() };
            channel.exchange_declare(name.as_str().into(), ExchangeKind::Topic, options, FieldTable::default()).await
        }
    }
}

#[async_trait]
impl Transport for Publisher {
    /// One batch at a time keeps the order, and keeps each returned message with its own batch.
    fn capacity(&self) -> Capacity {
        Capacity { messages_per_send: 1000, sends_at_once: 1 }
    }

    async fn send(&self, messages: &[Message]) -> Vec<Result<(), Failure>> {
        let reason = match timeout(self.timeout, self.connect_and_publish(messages)).await {
            Ok(Ok(outcomes)) => return outcomes,
            Ok(Err(error)) => format!("RabbitMQ: {error}"),
            Err(_) => "RabbitMQ did not confirm in time: see whether it has a disk or memory alarm".into(),
        };
        vec![Err(Failure::new(Blame::Destination, reason)); messages.len()]
    }
}

impl Publisher {
    pub(super) fn new(url: AmqpUrl, route: Route, timeout: Duration) -> Self {
        Self { url, route, timeout, channel: Arc::default() }
    }

    async fn connect_and_publish(&self, messages: &[Message]) -> lapin::Result<Vec<Result<(), Failure>>> {
        let mut kept = self.channel.clone().lock_owned().await;
        if !kept.as_ref().is_some_and(|channel| channel.status().connected()) {
            let channel = connect(&self.url, &self.route).await?;
            channel.confirm_select(ConfirmSelectOptions::default()).await?;
            *kept = Some(channel);
        }
        // A broker that is short of disk or memory stops reading, and such a connection cannot even be closed.
        // The batch therefore outlives a time-out and keeps the lock, or each attempt would leave a connection behind.
        let (route, messages) = (self.route.clone(), messages.to_vec());
        tokio::spawn(async move { publish(&mut kept, &route, &messages).await }).await.expect("it does not panic")
    }
}

/// The channel is put back only if it is fit for another batch.
async fn publish(
    kept: &mut Option<Channel>,
    route: &Route,
    messages: &[Message],
) -> lapin::Result<Vec<Result<(), Failure>>> {
    let channel = kept.take().expect("the caller has connected");
    let published = try_join_all(messages.iter().map(|message| write(&channel, route, message))).await?;

    // lapin attaches a returned message to whichever confirm comes next, so only its id says which it was.
    let (mut confirmed, mut returned) = (Vec::new(), HashSet::new());
    for confirm in published {
        let confirmation = confirm.await?;
        confirmed.push(confirmation.is_ack());
        let message = confirmation.take_message();
        returned.extend(message.and_then(|m| m.properties.message_id().as_ref().map(ToString::to_string)));
    }
    // A queue that takes no message has been deleted, and connecting declares it again.
    if returned.is_empty() || matches!(route, Route::Exchange(_)) {
        *kept = Some(channel);
    }
    let outcome = |(message, confirmed): (&Message, bool)| match (returned.contains(&message.event.id), confirmed) {
        (false, true) => Ok(()),
        (false, false) => Err(Failure::new(Blame::Message, "RabbitMQ refused it, as when a queue is full")),
        (true, _) => Err(Failure::new(Blame::Message, format!("RabbitMQ has no queue for {}", message.event.kind))),
    };
    Ok(messages.iter().zip(confirmed).map(outcome).collect())
}

async fn write(channel: &Channel, route: &Route, message: &Message) -> lapin::Result<PublisherConfirm> {
    let event = &message.event;
    let (exchange, routing_key) = match route {
        Route::Queue(queue) => ("", queue.as_str()),
        Route::Exchange(exchange) => (exchange.as_str(), event.kind.as_str()),
    };
    let properties = BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_content_type("application/json".into())
        .with_message_id(event.id.as_str().into())
        .with_type(event.kind.as_str().into());
    let options = BasicPublishOptions { mandatory: true, immediate: false };
    channel.basic_publish(exchange.into(), routing_key.into(), options, &message.body(), properties).await
}
