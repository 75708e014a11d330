//! Where the chain is, by quorum, and who is in that quorum.
//!
//! Only an endpoint's own failings unseat it. Nothing that another one says can, or a liar could be left alone.

use std::sync::Arc;

use futures_util::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

use super::{Failures, Fault, FaultKind, Member, Pool, View, quorum::tally, standing::Seat};
use crate::{
    model::Header,
    source::{SourceError, Survey},
};

/// How many of the newest blocks honest endpoints may briefly differ about.
const RACE_BLOCKS: u64 = 2;
/// How far an endpoint may trail the others and still be preferred for data.
const ORDINARY_LAG_BLOCKS: u64 = 3;

type Answers<T> = Vec<(usize, T)>;

impl<M: Member> Pool<M> {
    /// Asks everyone where the chain is, and finds the highest blocks on which they agree.
    pub async fn survey(&self) -> Result<Survey, SourceError> {
        self.forget_old_disputes();
        let decisive = |views: &[(usize, View)]| {
            let counted = views.iter().filter(|(at, _)| self.counts(*at)).count();
            counted >= self.needed().max(self.electorate() / 2 + 1)
        };
        let (mut views, failures) = self.roll_call(|member| async move { check_in(&*member).await }, decisive).await;
        self.judge_lag(&views);
        views.retain(|(at, _)| self.counts(*at));

        let Some(height) = self.reached_by_quorum(views.iter().map(|(_, view)| view.latest.at.number)) else {
            let (needed, answered) = (self.needed(), views.len());
            return Err(SourceError::Unavailable(match answered {
                0 => format!("no endpoint answers: {failures}"),
                _ => format!("{needed} endpoints must agree and only {answered} can: {failures}"),
            }));
        };
        let (tip, dissenters) = self.agreed_tip(height, &views).await?;
        views.retain(|(at, _)| !dissenters.contains(at));
        let finalized = self.agreed_finalized(&views).await?;
        Ok(Survey { tip, finalized: finalized.map(|it| if it.at.number > tip.at.number { tip } else { it }) })
    }

    /// The block at this height on which a quorum agrees, asked afresh.
    pub async fn agreed(&self, number: u64) -> Result<Header, SourceError> {
        let (votes, failures) = self.vote(number, &[]).await;
        for (at, _) in &votes {
            self.members[*at].endpoint().standing().voting.end();
        }
        self.decide(number, &votes, &failures).map(|(header, _)| header)
    }

    /// Checks each endpoint's chain while `examine` asks it more, and returns the findings of those on
    /// the right one. Once the findings are `enough`, the slow are left to finish in the background.
    pub async fn admit<T: Send + 'static, F>(
        &self,
        examine: impl Fn(Arc<M>) -> F,
        enough: impl Fn(&[(usize, T)]) -> bool,
    ) -> (Answers<T>, Failures)
    where
        F: Future<Output = T> + Send + 'static,
    {
        let ask = |member: Arc<M>| {
            let findings = examine(member.clone());
            async move { Ok(tokio::try_join!(check_in(&*member), async { Ok(findings.await) })?.1) }
        };
        self.poll(self.members.iter().collect(), Vec::new(), ask, enough).await
    }

    /// Polls those in service. The others are probed in the background, unless they are all there is.
    async fn roll_call<F>(
        &self,
        ask: impl Fn(Arc<M>) -> F,
        enough: impl Fn(&[(usize, View)]) -> bool,
    ) -> (Answers<View>, Failures)
    where
        F: Future<Output = Result<View, Fault>> + Send + 'static,
    {
        let short_handed = self.electorate() < self.needed();
        let (present, absent): (Vec<_>, Vec<_>) = self.members.iter().partition(|member| {
            short_handed || !matches!(member.endpoint().standing().seat, Seat::Down | Seat::WrongChain)
        });
        absent.into_iter().for_each(|member| self.probe(member));
        self.poll(present, Vec::new(), ask, enough).await
    }

    fn probe(&self, member: &Arc<M>) {
        let mut standing = member.endpoint().standing();
        if standing.probing || standing.probed_at.is_some_and(|at| at.elapsed() < self.timing.probe_interval) {
            return;
        }
        standing.probing = true;
        let member = member.clone();
        tokio::spawn(async move {
            if let Err(fault) = check_in(&*member).await {
                member.endpoint().blame(&fault);
            }
            let mut standing = member.endpoint().standing();
            (standing.probing, standing.probed_at) = (false, Some(Instant::now()));
        });
    }

    fn judge_lag(&self, views: &[(usize, View)]) {
        let mut heights: Vec<_> = views.iter().map(|(_, view)| view.latest.at.number).collect();
        heights.sort_unstable();
        for (at, View { latest, .. }) in views {
            let (endpoint, number) = (self.members[*at].endpoint(), latest.at.number);
            // Against the middle, so that one endpoint that runs ahead does not become everyone's source.
            endpoint.standing().lagging = number.saturating_add(ORDINARY_LAG_BLOCKS) < heights[heights.len() / 2];
            let age = Timestamp::now().duration_since(latest.time);
            let is_stuck =
                number < heights[heights.len() - 1] && age.is_positive() && age.unsigned_abs() > self.stale_after;
            // If most are at this block the chain itself may have stalled, and whoever goes on be making blocks up.
            let is_with_most = views.iter().filter(|(_, view)| view.latest == *latest).count() * 2 > views.len();
            if is_stuck && is_with_most {
                let message = format!(
                    "most endpoints have been at block {number} since {} while another goes on, and they are \
                     believed: repair or remove what is wrong",
                    latest.time
                );
                self.dispute(*at, &message);
            }
            if is_stuck && !is_with_most {
                let why = format!("{}: stuck at block {number} of {} while others go on", endpoint.name, latest.time);
                endpoint.take_seat(Seat::Stale, Some(why));
            } else if endpoint.in_service() {
                endpoint.take_seat(Seat::Voting, None);
            }
        }
    }

    /// Steps down from `height` until nobody objects, so that a deep fork is not taken for a race.
    async fn agreed_tip(&self, height: u64, views: &[(usize, View)]) -> Result<(Header, Vec<usize>), SourceError> {
        self.race.lock().unwrap().head = height;
        let (mut tip, mut number) = (None, height);
        loop {
            let (votes, failures) = self.vote(number, views).await;
            let lowest = number == height.saturating_sub(RACE_BLOCKS);
            match self.decide(number, &votes, &failures) {
                Ok((header, dissenters)) if dissenters.is_empty() || lowest => {
                    if number == height {
                        self.race.lock().unwrap().since = None;
                    }
                    return Ok(tip.unwrap_or((header, dissenters)));
                }
                Ok(outvoted) => tip = tip.or(Some(outvoted)),
                Err(error) if lowest || matches!(error, SourceError::Disagreement(_)) => return tip.ok_or(error),
                Err(_) => {}
            }
            number -= 1;
        }
    }

    async fn agreed_finalized(&self, views: &[(usize, View)]) -> Result<Option<Header>, SourceError> {
        let tags = views.iter().filter_map(|(at, view)| Some((*at, view.finalized?.at.number)));
        let Some(number) = self.reached_by_quorum(tags.clone().map(|(_, number)| number)) else { return Ok(None) };
        let (votes, failures) = self.vote(number, views).await;
        let count = tally(&votes, self.needed(), self.electorate());
        match self.conclude(format!("finalized block {number}"), count, &failures) {
            Ok(header) => {
                let backers = tags.filter(|(at, tag)| *tag >= number && votes.contains(&(*at, *header)));
                Ok((backers.count() >= self.needed()).then_some(*header))
            }
            Err(SourceError::Unavailable(_)) => Ok(None),
            Err(disagreement) => Err(disagreement),
        }
    }

    /// Each voter's block at this height. It is not asked if its view already tells.
    async fn vote(&self, number: u64, views: &[(usize, View)]) -> (Answers<Header>, Failures) {
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for (at, member) in self.members.iter().enumerate() {
            if member.endpoint().standing().seat != Seat::Voting {
                continue;
            }
            let view = views.iter().find_map(|(of, view)| (*of == at).then_some(view));
            let mut shown = view.into_iter().flat_map(|view| [Some(view.latest), view.finalized]).flatten();
            match shown.find(|header| header.at.number == number) {
                Some(header) => known.push((at, header)),
                None if view.is_some_and(|view| view.latest.at.number < number) => {}
                None => unknown.push(member),
            }
        }
        let stale_after = self.stale_after;
        let ask = |member: Arc<M>| async move {
            let endpoint = member.endpoint();
            endpoint.insist(|| member.header(number)).await.inspect_err(|fault| {
                let evasive = endpoint.standing().voting.outlasts(fault, stale_after);
                if evasive || fault.kind == FaultKind::Unreachable {
                    endpoint.take_seat(Seat::Down, Some(endpoint.describe(fault)));
                }
            })
        };
        let certain = |votes: &[(usize, Header)]| {
            let electorate = self.electorate();
            tally(votes, self.needed().max(electorate / 2 + 1), electorate).winner.is_some()
        };
        self.poll(unknown, known, ask, certain).await
    }

    /// The winner of a vote and who contradicted it. A race at the head raises no alert while it is brief.
    fn decide(
        &self,
        number: u64,
        votes: &[(usize, Header)],
        failures: &Failures,
    ) -> Result<(Header, Vec<usize>), SourceError> {
        let count = tally(votes, self.needed(), self.electorate());
        let dissenters = count.dissenters.clone();
        if !dissenters.is_empty() && self.is_race(number) {
            tracing::info!(chain = self.chain, block = number, "endpoints differ at the head");
            let undecided = || SourceError::Unavailable(format!("endpoints have yet to agree on new block {number}"));
            return count.winner.map(|header| (*header, dissenters)).ok_or_else(undecided);
        }
        self.conclude(format!("block {number}"), count, failures).map(|header| (*header, dissenters))
    }

    fn is_race(&self, number: u64) -> bool {
        let mut race = self.race.lock().unwrap();
        number > race.head.saturating_sub(RACE_BLOCKS)
            && race.since.get_or_insert_with(Instant::now).elapsed() < self.timing.race
    }

    /// Asks the members at once. When the answers are `enough` the rest get a short grace, and then
    /// finish in the background, where a failure still counts against them.
    async fn poll<T: Send + 'static, F>(
        &self,
        members: Vec<&Arc<M>>,
        mut answers: Answers<T>,
        ask: impl Fn(Arc<M>) -> F,
        enough: impl Fn(&[(usize, T)]) -> bool,
    ) -> (Answers<T>, Failures)
    where
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let asked: Vec<_> = members.iter().map(|member| member.endpoint().position).collect();
        let mut pending = FuturesUnordered::new();
        for member in members {
            let (answer, member) = (ask(member.clone()), member.clone());
            pending.push(tokio::spawn(async move {
                let (answer, endpoint) = (answer.await, member.endpoint());
                endpoint.standing().overdue = false;
                (endpoint.position, answer.map_err(|fault| (fault.kind, endpoint.blame(&fault))))
            }));
        }
        let (mut waiting, mut failures, mut deadline) = (asked.clone(), Failures::default(), None);
        let standing = |at: &usize| self.members[*at].endpoint().standing();
        loop {
            let next = if enough(&answers) {
                let grace =
                    if waiting.iter().all(|at| standing(at).overdue) { <_>::default() } else { self.timing.grace };
                timeout_at(*deadline.get_or_insert(Instant::now() + grace), pending.next()).await.unwrap_or(None)
            } else {
                pending.next().await
            };
            // A task fails to join only when the runtime shuts down, or after a panic that has been reported.
            let Some(Ok((at, answer))) = next else { break };
            waiting.retain(|other| *other != at);
            match answer {
                Ok(answer) => answers.push((at, answer)),
                Err(failure) => failures.0.push(failure),
            }
        }
        waiting.iter().for_each(|at| standing(at).overdue = true);
        answers.sort_by_key(|(at, _)| *at);
        failures.0.sort_by(|a, b| a.1.cmp(&b.1));
        (answers, self.with_absentees(failures, &asked))
    }

    /// The greatest height that as many endpoints as must agree have reached.
    fn reached_by_quorum(&self, heights: impl Iterator<Item = u64>) -> Option<u64> {
        let mut heights: Vec<_> = heights.collect();
        heights.sort_unstable();
        heights.into_iter().nth_back(self.needed() - 1)
    }

    fn counts(&self, position: usize) -> bool {
        self.members[position].endpoint().standing().counts()
    }
}

/// The health check, which seats or unseats the member.
async fn check_in(member: &impl Member) -> Result<View, Fault> {
    let endpoint = member.endpoint();
    let view = endpoint.insist(|| member.view()).await;
    match &view {
        Ok(view) => {
            endpoint.standing().head = Some(view.latest.at.number);
            if !endpoint.in_service() {
                endpoint.take_seat(Seat::Voting, None);
            }
        }
        Err(fault) if fault.kind == FaultKind::Throttled => {}
        Err(fault) => {
            let seat = if fault.kind == FaultKind::WrongChain { Seat::WrongChain } else { Seat::Down };
            endpoint.take_seat(seat, Some(endpoint.describe(fault)));
        }
    }
    view
}
