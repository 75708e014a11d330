//! One provider: calls go out in batches that it accepts, at a pace that it allows.

use std::{
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::future::try_join_all;
use metrics::{Label, counter, histogram};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tokio::time::{Instant, timeout};

use super::{
    Call, Fault,
    FaultKind::*,
    Lane, Response, Timing, Transport,
    pace::Pace,
    redact::Redactor,
    retry::Retries,
    standing::{Seat, Standing},
    wire,
};
use crate::{config, source::EndpointHealth};

pub struct Endpoint {
    pub name: String,
    /// In the configuration, which is also its priority.
    pub position: usize,
    pub timing: Timing,
    chain: String,
    transport: Arc<dyn Transport>,
    timeout: Duration,
    redactor: Redactor,
    pub(super) pace: Pace,
    /// Once it has throttled inside a 200 reply, its replies are searched for that before they are passed on.
    throttles_in_replies: AtomicBool,
    standing: Mutex<Standing>,
}

/// Bodies that are yet to be parsed, so that the caller can borrow from them on a thread of its choice.
pub struct Replies {
    endpoint: Arc<Endpoint>,
    parts: Vec<Part>,
}

struct Part {
    method: &'static str,
    calls: usize,
    body: Bytes,
}

impl Endpoint {
    pub fn new(
        chain: &str,
        position: usize,
        config: &config::Endpoint,
        transport: Arc<dyn Transport>,
        timing: Timing,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: config.name.clone(),
            position,
            timing,
            chain: chain.into(),
            transport,
            timeout: config.timeout,
            redactor: Redactor::new(config.url.expose()),
            pace: Pace::new(config.requests_per_second),
            throttles_in_replies: false.into(),
            standing: Mutex::default(),
        })
    }

    /// Sends the calls in as many concurrent requests as it takes.
    pub async fn ask(self: &Arc<Self>, calls: &[Call], lane: Lane) -> Result<Replies, Fault> {
        let batches = calls.chunks(self.pace.batch.get()).map(|batch| self.send_patiently(batch, lane));
        let parts = try_join_all(batches).await?.into_iter().flatten().collect();
        Ok(Replies { endpoint: self.clone(), parts })
    }

    /// One call with a small answer.
    pub async fn call<T: DeserializeOwned>(self: &Arc<Self>, call: Call, lane: Lane) -> Result<T, Fault> {
        self.ask(&[call], lane).await?.parse_each()?.remove(0)
    }

    /// Repeats an operation on this endpoint while its faults may pass.
    pub async fn insist<T, F: Future<Output = Result<T, Fault>>>(&self, attempt: impl Fn() -> F) -> Result<T, Fault> {
        let mut retries = Retries::new(&self.timing);
        loop {
            match attempt().await {
                Err(fault) if fault.kind == Adapted => {}
                // Throttling has been waited out already, request by request.
                Err(fault) if fault.may_pass() && fault.kind != Throttled && retries.wait().await => self.count(&fault),
                outcome => return outcome,
            }
        }
    }

    /// Throttling is waited out here and a refused batch is split here, so that one refusal does not void the other
    /// requests of an operation. A long one would never end: its own successes raise the limit that it then trips on.
    async fn send_patiently(&self, mut calls: &[Call], lane: Lane) -> Result<Vec<Part>, Fault> {
        let mut parts = Vec::new();
        let (mut refusals, mut since) = (0, Instant::now());
        while !calls.is_empty() {
            let (batch, rest) = calls.split_at(self.pace.batch.get().min(calls.len()));
            match self.send(batch, lane).await {
                Ok(body) => {
                    parts.push(Part { method: batch[0].method, calls: batch.len(), body });
                    (calls, refusals) = (rest, 0);
                }
                Err(fault) if fault.kind == Throttled => {
                    if refusals == 0 {
                        since = Instant::now();
                    }
                    refusals += 1;
                    let patience = self.timing.patience;
                    let worn_out = refusals > self.timing.retries && since.elapsed() >= patience;
                    if worn_out || self.pace.pause_left().is_some_and(|pause| pause > patience) {
                        return Err(fault);
                    }
                    self.count(&fault);
                }
                Err(fault) => match self.learn(fault, batch[0].method, batch.len(), true) {
                    fault if fault.kind == Adapted => {}
                    fault => return Err(fault),
                },
            }
        }
        Ok(parts)
    }

    async fn send(&self, calls: &[Call], lane: Lane) -> Result<Bytes, Fault> {
        let turn = self.pace.turn(calls.len(), lane, self.timing.patience).await;
        let turn = turn.ok_or_else(|| Fault::new(Throttled, "asked for a long pause with Retry-After"))?;
        for run in calls.chunk_by(|a, b| a.method == b.method) {
            counter!("chaintally_rpc_calls_total", self.labels("method", run[0].method)).increment(run.len() as u64);
        }
        let limit = if lane == Lane::Header { self.timeout.min(self.timing.header_timeout) } else { self.timeout };
        let sent = Instant::now();
        let Ok(response) = timeout(limit, self.transport.post(wire::encode(calls))).await else {
            if lane == Lane::Data {
                self.ease_off(calls.len(), turn.company);
            }
            return Err(Fault::new(Unreachable, format!("no answer within {limit:?}")));
        };
        let response = response.map_err(|why| Fault::new(Unreachable, why))?;
        crate::watchdog::pulse();
        histogram!("chaintally_rpc_request_duration_seconds", self.labels("method", calls[0].method))
            .record(sent.elapsed());
        if lane == Lane::Header {
            self.standing().latency = Some(sent.elapsed());
        }

        let Some(fault) = self.refusal_in(&response).or_else(|| refusal_of_batch(&response.body, calls)) else {
            self.pace.window.accepted(turn.company);
            return Ok(response.body);
        };
        if fault.kind == Throttled {
            self.pace.pause(response.retry_after.unwrap_or(self.timing.pause).min(self.timing.longest_pause));
            self.ease_off(calls.len(), if lane == Lane::Data { turn.company } else { usize::MAX });
        }
        Err(fault)
    }

    /// What can be told without parsing a good reply twice.
    fn refusal_in(&self, Response { status, retry_after, body }: &Response) -> Option<Fault> {
        let throttling = || wire::errors(body).find(|fault| fault.kind == Throttled);
        match status {
            200..=299 if self.throttles_in_replies.load(Relaxed) => {
                memchr::memmem::find(body, br#""error""#).and_then(|_| throttling())
            }
            200..=299 => None,
            429 => throttling().or_else(|| Some(Fault::of_status(429))),
            503 if retry_after.is_some() => Some(Fault::new(Throttled, "HTTP 503 with Retry-After")),
            // A batch whose calls fared differently is judged call by call.
            _ if body.starts_with(b"[") && wire::errors(body).next().is_some() => throttling(),
            _ => {
                let known = wire::errors(body).find(|fault| fault.kind != Refused || (400..500).contains(status));
                known.filter(|_| *status != 413).or_else(|| Some(Fault::of_status(*status)))
            }
        }
    }

    fn ease_off(&self, calls: usize, in_flight: usize) {
        self.pace.window.refused(in_flight);
        if calls > 1 {
            self.pace.batch.refused(calls);
        }
    }

    /// Turns a fault that a smaller batch may cure into a lower limit.
    fn learn(&self, fault: Fault, method: &'static str, calls: usize, of_whole_batch: bool) -> Fault {
        let fault = Fault { text: format!("{method}: {}", fault.text), method: Some(method), ..fault };
        match fault.kind {
            Throttled => {
                self.throttles_in_replies.store(true, Relaxed);
                self.pace.pause(self.timing.pause);
            }
            TooLarge if calls > 1 && (of_whole_batch || !fault.is_about_one_call()) => self.pace.batch.refused(calls),
            Refused | Invalid if calls > 1 && of_whole_batch => {
                self.pace.batch.refused(calls);
                if fault.kind == Invalid {
                    self.bench(&fault.text);
                }
            }
            _ => return fault,
        }
        self.count(&fault);
        Fault::new(Adapted, fault.text)
    }

    /// Records a fault, and benches the endpoint if it is to blame. Returns its description.
    pub fn blame(&self, fault: &Fault) -> String {
        self.count(fault);
        if matches!(fault.kind, Unreachable | Missing | Refused | Invalid) {
            self.bench(&fault.text);
        }
        self.describe(fault)
    }

    /// Passes it over for data for a while. The first request after that is its probe.
    pub fn bench(&self, why: &str) {
        let why = self.redactor.clean(why);
        let mut standing = self.standing();
        if standing.bench(self.timing.bench) && standing.seat == Seat::Voting {
            tracing::warn!(chain = self.chain, endpoint = self.name, why, "endpoint benched");
        }
        standing.last_error = Some(why);
    }

    /// The fault in words that are safe to show.
    pub fn describe(&self, fault: &Fault) -> String {
        format!("{}: {}", self.name, self.redactor.clean(&fault.text))
    }

    /// How many calls go in one request, as learnt so far.
    pub fn batch_calls(&self) -> usize {
        self.pace.batch.get()
    }

    /// How many requests may be in flight, as learnt so far.
    pub fn window_requests(&self) -> usize {
        self.pace.window.get()
    }

    /// The height that it last reported.
    pub fn head(&self) -> Option<u64> {
        self.standing().head
    }

    /// Lacking a block is no offence while it does not claim to have it.
    pub fn excuse(&self, fault: Fault, height: Option<u64>) -> Fault {
        match self.head() {
            Some(head) if fault.kind == Missing && Some(head) < height => {
                Fault::new(Behind, format!("has only reached block {head}"))
            }
            _ => fault,
        }
    }

    /// False until its chain has been checked, and again while it is down.
    pub fn in_service(&self) -> bool {
        self.standing().in_service()
    }

    pub fn health(&self) -> EndpointHealth {
        let standing = self.standing();
        EndpointHealth {
            name: self.name.clone(),
            state: standing.state(),
            head: standing.head,
            latency_ms: standing.latency.map(|latency| latency.as_millis() as u64),
            last_error: standing.last_error.clone(),
        }
    }

    pub(super) fn take_seat(&self, seat: Seat, absence: Option<String>) {
        let mut standing = self.standing();
        match (&standing.absence, &absence) {
            (None, Some(why)) if standing.in_service() => {
                tracing::warn!(chain = self.chain, why, "endpoint left the quorum");
            }
            (Some(_), None) => tracing::info!(chain = self.chain, endpoint = self.name, "endpoint joined the quorum"),
            _ => {}
        }
        (standing.seat, standing.absence) = (seat, absence);
    }

    pub(super) fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap()
    }

    fn count(&self, fault: &Fault) {
        counter!("chaintally_rpc_errors_total", self.labels("kind", fault.kind.into())).increment(1);
        let error = self.redactor.clean(&fault.text);
        tracing::debug!(chain = self.chain, endpoint = self.name, error, "request failed");
        self.standing().last_error = Some(error);
    }

    fn labels(&self, key: &'static str, value: &'static str) -> Vec<Label> {
        vec![Label::new("chain", self.chain.clone()), Label::new("endpoint", self.name.clone()), Label::new(key, value)]
    }
}

/// An error in place of a whole batch's replies, unless the body is too long to be only that.
fn refusal_of_batch(body: &[u8], calls: &[Call]) -> Option<Fault> {
    const LONGEST_REFUSAL_BYTES: usize = 1 << 10;
    let outcome = (calls.len() > 1 && body.len() <= LONGEST_REFUSAL_BYTES)
        .then(|| wire::decode(wire::replies::<IgnoredAny>, body, calls.len()));
    outcome?.err().filter(|fault| matches!(fault.kind, TooLarge | Refused))
}

impl Replies {
    pub fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.body.len()).sum()
    }

    /// Every call's result in the order asked. A null is a fault.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<Vec<T>, Fault> {
        self.parse_each()?.into_iter().collect()
    }

    /// Every call's own outcome, for calls that may fail one by one.
    pub fn parse_each<'a, T: Deserialize<'a>>(&'a self) -> Result<Vec<Result<T, Fault>>, Fault> {
        self.parse_with(wire::replies)
    }

    /// As `parse_each`, for blocks, receipts and logs.
    pub fn parse_bulk<'a, T: Deserialize<'a>>(&'a self) -> Result<Vec<Result<T, Fault>>, Fault> {
        self.parse_with(wire::bulk_replies)
    }

    fn parse_with<'a, T>(&'a self, parser: wire::Parser<'a, T>) -> Result<Vec<Result<T, Fault>>, Fault> {
        let mut all = Vec::new();
        for Part { method, calls, body } in &self.parts {
            let learn = |fault, of_whole_batch| self.endpoint.learn(fault, method, *calls, of_whole_batch);
            for outcome in wire::decode(parser, body, *calls).map_err(|fault| learn(fault, true))? {
                match outcome.map_err(|fault| learn(fault, false)) {
                    Err(fault) if fault.kind == Adapted => return Err(fault),
                    outcome => all.push(outcome),
                }
            }
            self.endpoint.pace.batch.accepted(*calls);
        }
        Ok(all)
    }
}
