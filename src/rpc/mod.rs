//! JSON-RPC endpoints that lag, lie and throttle, made into one dependable pool. It knows no chain family.
//!
//! ```text
//! prefetch     many ranges at once, in order, within bounded memory
//! agreement    where the chain is, by quorum
//! pool         whom to ask: priority, failover, a second opinion
//! endpoint     one provider: batches, rate limit, time-outs     standing: what we think of it
//! transport    bytes in, bytes out
//! ```

mod agreement;
mod endpoint;
mod fault;
mod limit;
mod pace;
mod pool;
mod prefetch;
mod quorum;
mod redact;
mod retry;
mod standing;
mod timing;
mod transport;
pub mod wire;

pub use endpoint::{Endpoint, Replies};
pub use fault::{Failures, Fault, FaultKind};
pub use limit::Limit;
pub use pace::Lane;
pub use pool::{Member, Pool, View};
pub use prefetch::{Appetite, off_thread, prefetch};
pub use timing::Timing;
pub use transport::{Http, Response, Transport};
pub use wire::Call;
