//! A free loopback port that stays free.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::TcpSocket;

/// Refuses connections until a server listens on it, and is given to no other test meanwhile.
pub struct Port {
    pub address: SocketAddr,
    _reservation: Option<TcpSocket>,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        socket.set_reuseaddr(true).unwrap();
        // Only Linux lets a server bind an address that an idle socket holds.
        Self { address: socket.local_addr().unwrap(), _reservation: cfg!(target_os = "linux").then_some(socket) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}
