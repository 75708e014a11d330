//! The network between one instance and PostgreSQL, which fails at a commit of the test's choosing.

use std::{
    io,
    sync::{Arc, Mutex},
};

use memchr::memmem;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::support::{Database, Port, wait_until};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The server commits, and its answer is lost with the connection.
    LoseTheAnswer,
    /// Nothing more gets through on any connection, the commit included, until `heal`.
    Partition,
}

pub struct Relay {
    /// The database's URL, by way of the relay.
    pub url: String,
    shared: Arc<Shared>,
    _port: Port,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    armed: Mutex<Option<(&'static str, Fault)>>,
    is_cut: watch::Sender<bool>,
}

impl Relay {
    pub async fn to(database: &Database) -> Self {
        let (mut url, port) = (database.url.parse::<Url>().unwrap(), Port::reserve());
        let upstream = url.socket_addrs(|| Some(5432)).unwrap()[0];
        url.set_port(Some(port.address.port())).unwrap();
        url.set_query(Some("sslmode=disable"));
        let listener = TcpListener::bind(port.address).await.unwrap();
        let shared = Arc::new(Shared { armed: Mutex::new(None), is_cut: watch::Sender::new(false) });
        let for_links = shared.clone();
        let server = tokio::spawn(async move {
            let mut links = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                links.spawn(link(client, TcpStream::connect(upstream).await.unwrap(), for_links.clone()));
            }
        });
        Self { url: url.into(), shared, _port: port, _server: AbortOnDropHandle::new(server) }
    }

    /// Strikes once, at the commit of the next transaction that sends this text.
    pub fn arm(&self, text: &'static str, fault: Fault) {
        *self.shared.armed.lock().unwrap() = Some((text, fault));
    }

    pub async fn wait_until_struck(&self) {
        wait_until("the fault to strike", async || self.shared.armed.lock().unwrap().is_none()).await;
    }

    pub fn heal(&self) {
        self.shared.is_cut.send_replace(false);
    }
}

async fn link(mut client: TcpStream, mut server: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut buffer, mut answer, mut is_marked) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    loop {
        let (count, is_request) = tokio::select! {
            count = client.read(&mut buffer) => (count?, true),
            count = server.read(&mut answer) => (count?, false),
        };
        let (bytes, to) = if is_request { (&buffer[..count], &mut server) } else { (&answer[..count], &mut client) };
        let says = |text: &str| is_request && memmem::find(bytes, text.as_bytes()).is_some();
        let fault = {
            let mut armed = shared.armed.lock().unwrap();
            is_marked = !says("BEGIN") && (is_marked || armed.is_some_and(|(text, _)| says(text)));
            armed.take_if(|_| is_marked && says("COMMIT\0")).map(|(_, fault)| fault)
        };
        if fault == Some(Fault::Partition) {
            shared.is_cut.send_replace(true);
        }
        _ = shared.is_cut.subscribe().wait_for(|is_cut| !is_cut).await;
        to.write_all(bytes).await?;
        if fault == Some(Fault::LoseTheAnswer) {
            return server.read(&mut answer).await.map(drop);
        }
        if count == 0 {
            return Ok(());
        }
    }
}
