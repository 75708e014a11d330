//! A chain's endpoints together: whom to ask first, whom to ask next, and whom to believe.

use std::{
    collections::BTreeMap,
    fmt::Display,
    num::NonZeroUsize,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use tokio::time::Instant;

use super::{
    Endpoint, Failures, Fault, FaultKind, Timing,
    quorum::{Tally, tally},
    retry::Retries,
    standing::Seat,
};
use crate::{
    config,
    model::{Alert, AlertKind, Header},
    source::{EndpointHealth, SourceError},
};

/// An endpoint as a chain family speaks to it.
#[async_trait]
pub trait Member: Send + Sync + 'static {
    fn endpoint(&self) -> &Endpoint;

    /// Where it says the chain is. It is a `WrongChain` fault if that is another chain.
    async fn view(&self) -> Result<View, Fault>;

    async fn header(&self, number: u64) -> Result<Header, Fault>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub latest: Header,
    pub finalized: Option<Header>,
}

pub struct Pool<M> {
    /// In order of priority.
    pub members: Vec<Arc<M>>,
    pub(super) chain: String,
    pub(super) quorum: Option<NonZeroUsize>,
    pub(super) stale_after: Duration,
    pub(super) timing: Timing,
    pub(super) race: Mutex<Race>,
    /// By the position of the endpoint that contradicted others.
    disputes: Mutex<BTreeMap<usize, Dispute>>,
}

struct Dispute {
    message: String,
    last_seen: Instant,
    reported: bool,
}

#[derive(Default)]
pub(super) struct Race {
    /// The height that the last survey began at.
    pub(super) head: u64,
    pub(super) since: Option<Instant>,
}

impl<M: Member> Pool<M> {
    pub fn new(chain: &config::Chain, members: Vec<Arc<M>>, timing: Timing) -> Self {
        Self {
            members,
            chain: chain.name.clone(),
            quorum: chain.quorum,
            stale_after: chain.stale_after,
            timing,
            race: Mutex::default(),
            disputes: Mutex::default(),
        }
    }

    /// The first good answer about blocks up to `height`, and who gave it. Endpoints are tried best
    /// first, and all of them again while a fault may pass.
    pub async fn serve<T, F>(&self, height: u64, ask: impl Fn(Arc<M>) -> F) -> Result<(usize, T), Failures>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let mut retries = Retries::new(&self.timing);
        loop {
            let (mut tried, mut failures, mut hope) = (Vec::new(), Failures::default(), false);
            while let Some(member) = self.ranked(height).find(|member| !tried.contains(&member.endpoint().position)) {
                let endpoint = member.endpoint();
                match ask(member.clone()).await {
                    Ok(answer) => {
                        endpoint.standing().served_well();
                        return Ok((endpoint.position, answer));
                    }
                    Err(fault) if fault.kind == FaultKind::Adapted => {}
                    Err(fault) => {
                        tried.push(endpoint.position);
                        hope |= fault.may_pass() && fault.kind != FaultKind::Throttled;
                        failures.add(endpoint, &fault);
                    }
                }
            }
            if !hope || !retries.wait().await {
                return Err(self.with_absentees(failures, &tried));
            }
        }
    }

    /// Has other endpoints vouch for an answer that nothing proves, and returns what the quorum says.
    ///
    /// One that cannot serve it is left out. One that is behind or throttled is not: that is an error,
    /// and the caller comes back.
    pub async fn corroborate<T: PartialEq + Clone, F>(
        &self,
        what: impl Display,
        height: u64,
        first: (usize, T),
        ask: impl Fn(Arc<M>) -> F,
    ) -> Result<T, SourceError>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let author = first.0;
        let is_witness = |member: &&Arc<M>| {
            let endpoint = member.endpoint();
            endpoint.position != author && (self.quorum.is_some() || endpoint.standing().counts())
        };
        let mut electorate = 1 + self.members.iter().filter(is_witness).count();
        let mut witnesses = self.ranked(height).filter(is_witness).collect::<Vec<_>>().into_iter();
        let (mut votes, mut asked, mut failures) = (vec![first], vec![author], Failures::default());
        loop {
            let count = tally(&votes, self.quorum.map_or(2, NonZeroUsize::get).min(electorate), electorate);
            let witness = if count.winner.is_none() { witnesses.next() } else { None };
            let Some(witness) = witness else {
                return self.conclude(what, count, &self.with_absentees(failures, &asked)).cloned();
            };
            let endpoint = witness.endpoint();
            asked.push(endpoint.position);
            match endpoint.insist(|| ask(witness.clone())).await {
                Ok(answer) => {
                    endpoint.standing().witnessing.end();
                    votes.push((endpoint.position, answer));
                }
                Err(fault) if fault.is_inability() => electorate -= 1,
                Err(fault) => {
                    failures.add(endpoint, &fault);
                    if self.quorum.is_none() && endpoint.standing().witnessing.outlasts(&fault, self.stale_after) {
                        endpoint.take_seat(Seat::Down, Some(endpoint.describe(&fault)));
                        electorate -= 1;
                    }
                }
            }
        }
    }

    /// What at least two endpoints say alike, among answers that are already in.
    pub fn settle<'a, T: PartialEq>(
        &self,
        what: impl Display,
        votes: &'a [(usize, T)],
        failures: &Failures,
    ) -> Result<&'a T, SourceError> {
        self.conclude(what, tally(votes, self.needed().max(2), self.electorate().max(votes.len())), failures)
    }

    /// Acts on a count: no contradiction passes without an alert.
    pub(super) fn conclude<'a, T>(
        &self,
        what: impl Display,
        Tally { winner, dissenters }: Tally<'a, T>,
        failures: &Failures,
    ) -> Result<&'a T, SourceError> {
        if dissenters.is_empty() {
            return winner.ok_or_else(|| {
                SourceError::Unavailable(format!("too few endpoints vouch for {what} so far: {failures}"))
            });
        }
        let names: Vec<_> = dissenters.iter().map(|at| self.members[*at].endpoint().name.as_str()).collect();
        let names = names.join(" and ");
        let message = match winner {
            Some(_) => format!("the majority outvoted {names} on {what}: repair or remove what is wrong"),
            None => format!(
                "{names} disagree on {what}, so crediting is paused: remove the one that is wrong, \
                 or add an endpoint to make a majority"
            ),
        };
        for position in dissenters {
            if winner.is_some() {
                self.members[position].endpoint().bench(&format!("outvoted on {what}"));
            }
            self.dispute(position, &message);
        }
        winner.ok_or(SourceError::Disagreement(message))
    }

    /// Raises an alert that this endpoint and others tell different stories.
    pub(super) fn dispute(&self, position: usize, message: &str) {
        let dispute = Dispute { message: message.into(), last_seen: Instant::now(), reported: false };
        if self.disputes.lock().unwrap().insert(position, dispute).is_none() {
            tracing::warn!(chain = self.chain, "{message}");
        }
    }

    /// Those in service, best first. The benched come last rather than never, the longest benched first.
    pub fn ranked(&self, height: u64) -> impl Iterator<Item = &Arc<M>> {
        let mut members: Vec<_> = self.members.iter().filter(|member| member.endpoint().in_service()).collect();
        members.sort_by_cached_key(|member| {
            let endpoint = member.endpoint();
            let standing = endpoint.standing();
            let lacks_block = standing.head.is_some_and(|head| head < height);
            let paused = endpoint.pace.pause_left().is_some();
            (lacks_block, standing.benched_until(), standing.seat == Seat::Stale, paused, standing.lagging)
        });
        members.into_iter()
    }

    pub fn health(&self) -> Vec<EndpointHealth> {
        self.members.iter().map(|member| member.endpoint().health()).collect()
    }

    pub fn alerts(&self) -> Vec<Alert> {
        let mut alerts = Vec::new();
        for endpoint in self.members.iter().map(|member| member.endpoint()) {
            if let Some(why) = &endpoint.standing().absence {
                let message = format!("{why}; it is out of the quorum until that is put right");
                alerts.push(Alert::new(AlertKind::EndpointDown, &endpoint.name, message));
            }
            if let Some(dispute) = self.disputes.lock().unwrap().get_mut(&endpoint.position) {
                dispute.reported = true;
                alerts.push(Alert::new(AlertKind::Disagreement, &endpoint.name, &dispute.message));
            }
        }
        alerts
    }

    /// A dispute ends once it has been reported and has not come up for a while.
    pub(super) fn forget_old_disputes(&self) {
        let mut disputes = self.disputes.lock().unwrap();
        disputes.retain(|_, dispute| !dispute.reported || dispute.last_seen.elapsed() < self.timing.bench);
    }

    pub(super) fn electorate(&self) -> usize {
        self.members.iter().filter(|member| member.endpoint().standing().counts()).count()
    }

    /// How many must agree.
    pub(super) fn needed(&self) -> usize {
        self.quorum.map_or_else(|| self.electorate().clamp(1, 2), NonZeroUsize::get)
    }

    /// Adds why the others were not even asked.
    pub(super) fn with_absentees(&self, mut failures: Failures, asked: &[usize]) -> Failures {
        for endpoint in self.members.iter().map(|member| member.endpoint()) {
            let standing = endpoint.standing();
            if let Some(why) = standing.absence.as_ref().filter(|_| !asked.contains(&endpoint.position)) {
                let kind =
                    if standing.seat == Seat::WrongChain { FaultKind::WrongChain } else { FaultKind::Unreachable };
                failures.0.push((kind, why.clone()));
            }
        }
        failures
    }
}

impl Failures {
    /// Blames the endpoint, and keeps the reason.
    pub fn add(&mut self, endpoint: &Endpoint, fault: &Fault) {
        self.0.push((fault.kind, endpoint.blame(fault)));
    }
}
