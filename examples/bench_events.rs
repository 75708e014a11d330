//! For `scripts/bench deliver`: a webhook receiver, a queue reader, and the bare clients that set the pace.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Result, ensure};
use axum::{Router, routing::get};
use bytes::Bytes;
use chaintally::{config::Route, http::http_client, outbox::transport::rabbitmq};
use clap::Parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use lapin::{BasicProperties, Channel, options::BasicConsumeOptions};
use tokio::net::TcpListener;

#[derive(Parser)]
enum Command {
    /// Print a URL and accept POSTs until the input closes. A GET takes the bodies so far.
    Receive,
    /// POST each line of a file, unsigned, on as many connections as chaintally uses.
    Post { url: String, bodies: PathBuf },
    /// Publish each line of a file as a persistent message, with up to 1,000 unconfirmed.
    Publish { url: String, bodies: PathBuf },
    /// Print the queue's messages, and delete it.
    Take { url: String },
}

const QUEUE: &str = "bench";

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Receive => receive().await,
        Command::Post { url, bodies } => post(&url, lines(&bodies)?).await,
        Command::Publish { url, bodies } => publish(&connect(&url).await?, lines(&bodies)?).await,
        Command::Take { url } => take(&connect(&url).await?).await,
    }
}

async fn receive() -> Result<()> {
    let received = Arc::new(Mutex::new(Vec::new()));
    let kept = received.clone();
    let take = async move || std::mem::take(&mut *received.lock().unwrap());
    let keep = async move |body: Bytes| kept.lock().unwrap().extend([&body[..], b"\n"].concat());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().route("/", get(take).post(keep))).into_future());
    tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await??;
    Ok(())
}

async fn post(url: &str, bodies: Vec<Bytes>) -> Result<()> {
    let (client, url) = (http_client().build()?, url::Url::parse(url)?);
    let requests = stream::iter(bodies).map(|body| tokio::spawn(client.post(url.clone()).body(body).send()));
    let mut answers = requests.buffer_unordered(32);
    while let Some(answer) = answers.next().await {
        answer??.error_for_status()?;
    }
    Ok(())
}

async fn publish(channel: &Channel, bodies: Vec<Bytes>) -> Result<()> {
    channel.confirm_select(Default::default()).await?;
    let publish = async |body: &Bytes| {
        let persistent = BasicProperties::default().with_delivery_mode(2);
        let confirm = channel.basic_publish("".into(), QUEUE.into(), Default::default(), body, persistent).await?;
        ensure!(confirm.await?.is_ack(), "the broker refused a message");
        Ok(())
    };
    stream::iter(&bodies).map(publish).buffer_unordered(1_000).try_collect().await
}

async fn take(channel: &Channel) -> Result<()> {
    let queue = channel.queue_declare(QUEUE.into(), lapin::options::QueueDeclareOptions::durable(), Default::default());
    let (count, options) = (queue.await?.message_count(), BasicConsumeOptions { no_ack: true, ..Default::default() });
    let mut messages =
        channel.basic_consume(QUEUE.into(), "".into(), options, Default::default()).await?.take(count as usize);
    while let Some(message) = messages.try_next().await? {
        println!("{}", str::from_utf8(&message.data)?);
    }
    channel.queue_delete(QUEUE.into(), Default::default()).await?;
    Ok(())
}

async fn connect(url: &str) -> Result<Channel> {
    Ok(rabbitmq::connect(&url.parse().map_err(anyhow::Error::msg)?, &Route::Queue(QUEUE.into())).await?)
}

fn lines(path: &Path) -> Result<Vec<Bytes>> {
    Ok(fs::read_to_string(path)?.lines().map(|line| Bytes::copy_from_slice(line.as_bytes())).collect())
}
