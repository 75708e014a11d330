//! The things that happen in a run: on the chain, to the endpoints, in the product and at the operator's desk.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use chaintally::{
    audit::{self, Report},
    config::Chain,
    deposit::{Blocklist, review},
    evm::EvmSource,
    follow::{Follower, Station, Step, operate::RescanRequest},
    lease::Claim,
    model::{Act, Deposit, DepositState, TransferKind},
    rpc::Transport,
    store::{self, Store},
    wallet,
};
use futures_util::FutureExt;

use super::{
    books::Books,
    dice::Dice,
    faults::{Fault, Spell},
    model::{Model, Owner, is_trusted},
    network::{Line, Network},
    plan::{Plan, Settings},
    world::LEGACY,
};
use crate::support::Database;

const USERS: [&str; 3] = ["trusted-ann", "bob", "trusted-cy"];
const LEGACY_USERS: [&str; 2] = ["trusted-ann", "dee"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Mine,
    Reorg,
    ReorgBack,
    ReorgPastFinality,
    ChangeFaults,
    Step,
    RescanStep,
    Heartbeat,
    Restart,
    /// A second process tries for the lease, and the first is not told.
    StartRival,
    /// Turns on traces or lists the last asset, with a restart.
    Widen,
    Issue,
    Import,
    RequestRescan,
    CancelRescan,
    Audit,
    Review,
    Resume,
}

pub struct Sim {
    pub plan: Plan,
    pub database: Database,
    pub store: Store,
    network: Arc<Mutex<Network>>,
    desk: Mutex<Desk>,
}

/// What the operator runs and knows.
pub struct Desk {
    pub model: Model,
    pub settings: Settings,
    /// The one started last, then the one before it.
    pub processes: Vec<Arc<Process>>,
    /// Whether a payment that only traces show may have gone unseen.
    pub untraced: bool,
    pub cancelled_a_rescan: bool,
    pub log: Vec<String>,
}

pub struct Process {
    pub station: Station,
    pub follower: Follower,
    /// A process has one loop that follows, and one that rescans.
    following: tokio::sync::Mutex<()>,
    rescanning: tokio::sync::Mutex<()>,
}

impl Sim {
    pub async fn new(seed: u64, plan: Plan, database: Database) -> Self {
        let settings = plan.at_first;
        let store = Store::create(&plan.config(&database.url, settings).database).await.unwrap();
        let (model, processes, log) = Default::default();
        let desk = Desk { model, settings, processes, untraced: false, cancelled_a_rescan: false, log };
        let network = Arc::new(Mutex::new(Network::new(seed, &plan)));
        Self { plan, database, store, network, desk: desk.into() }
    }

    pub async fn act(&self, action: Action, dice: &mut Dice) -> Result<()> {
        match action {
            Action::Mine => (0..dice.roll(1..=3)).for_each(|_| self.network().world.mine(dice)),
            Action::Reorg => self.network().world.reorg(dice, false),
            Action::ReorgPastFinality => self.network().world.reorg(dice, true),
            Action::ReorgBack => self.network().world.return_to_earlier_branch(),
            Action::ChangeFaults => self.change_faults(dice),
            Action::Step => _ = self.any_process(dice).await?.step().await?,
            Action::RescanStep => _ = self.any_process(dice).await?.rescan_step().await?,
            Action::Heartbeat => self.any_process(dice).await?.follower.heartbeat().await?,
            Action::Restart => _ = self.restart().await?,
            Action::StartRival => _ = self.start(dice.weighted(&[(3, Claim::TakeOver), (1, Claim::IfFree)])).await?,
            Action::Widen => {
                let Settings { traces, unlisted } = self.desk().settings;
                self.desk().settings =
                    Settings { traces: traces || dice.chance(50), unlisted: unlisted.filter(|_| dice.chance(50)) };
                self.restart().await?;
            }
            Action::Issue => self.issue(dice.pick(USERS)).await?,
            Action::Import => {
                let credit_from = dice.roll(0..=self.network().world.canonical.height() + 3);
                self.import(dice.pick(0..LEGACY.len()), credit_from).await?;
            }
            Action::RequestRescan => self.request_rescan(dice).await?,
            Action::CancelRescan => {
                self.any_process(dice).await?.station.cancel_rescan(dice.roll(1..=3), &by_hand()).await?;
                self.desk().cancelled_a_rescan = true;
            }
            Action::Audit => _ = self.audit(&*self.any_process(dice).await?).await?,
            Action::Review => {
                let process = self.any_process(dice).await?;
                for deposit in self.books().await?.deposits.iter().filter(|_| dice.chance(60)).collect::<Vec<_>>() {
                    process.review(deposit).await?;
                }
            }
            Action::Resume => self.any_process(dice).await?.station.resume(&by_hand()).await?,
        }
        Ok(())
    }

    pub async fn restart(&self) -> Result<Arc<Process>> {
        self.desk().processes.clear();
        self.start(Claim::TakeOver).await
    }

    /// While it waits for its block to settle, the chain grows and is followed.
    pub async fn audit(&self, process: &Process) -> Result<Report> {
        let waits = Mutex::new(0..16);
        let wait = || {
            let patient = waits.lock().unwrap().next().is_some();
            self.network().world.mine_empty();
            async move {
                ensure!(patient, "the block did not settle: audit again");
                process.step().await.map(drop)
            }
            .boxed()
        };
        let report = audit::audit(&process.station, &wait).await?;
        self.note(format!("  audited at {:?}: {:?}", report.block_number, report.drifts));
        Ok(report)
    }

    pub async fn books(&self) -> Result<Books> {
        let model = self.desk().model.clone();
        Books::read(&self.store, &self.plan, &model).await
    }

    pub fn network(&self) -> MutexGuard<'_, Network> {
        self.network.lock().unwrap()
    }

    pub fn desk(&self) -> MutexGuard<'_, Desk> {
        self.desk.lock().unwrap()
    }

    pub fn note(&self, line: String) {
        self.desk().log.push(line);
    }

    fn chain(&self) -> Chain {
        self.plan.config(&self.database.url, self.desk().settings).chains.remove(0)
    }

    async fn start(&self, claim: Claim<'_>) -> Result<Arc<Process>> {
        let chain = Arc::new(self.chain());
        let line = |position| Arc::new(Line { network: self.network.clone(), position }) as Arc<dyn Transport>;
        let lines = (0..self.plan.nodes.len()).map(line).collect();
        let source = EvmSource::with_transports(&chain, lines, self.plan.timing());
        let station = Station { chain, store: self.store.clone(), source, blocklist: Arc::new(Blocklist::new(None)) };
        let follower = Follower::start(station.clone(), claim).await?;

        let scope = store::chains::get(&mut self.store.read().await?, station.chain.id).await?.scope;
        let process = Arc::new(Process { station, follower, following: ().into(), rescanning: ().into() });
        let mut desk = self.desk();
        desk.untraced |= !scope.context("a started chain has a scope")?.traces;
        desk.processes.truncate(1);
        desk.processes.insert(0, process.clone());
        Ok(process)
    }

    /// Mostly the newest.
    async fn any_process(&self, dice: &mut Dice) -> Result<Arc<Process>> {
        let processes = self.desk().processes.clone();
        match if dice.chance(80) { processes.first() } else { processes.last() } {
            Some(process) => Ok(process.clone()),
            None => self.start(Claim::TakeOver).await,
        }
    }

    fn change_faults(&self, dice: &mut Dice) {
        let Network { world, spells, .. } = &mut *self.network();
        for (position, spell) in spells.iter_mut().enumerate() {
            let percent = if position == self.plan.liar { 65 } else { 35 };
            *spell = dice.chance(percent).then(|| Spell::roll(dice, &self.plan, position, world));
            if let Some(Spell { fault, percent, .. }) = spell {
                // Nothing shows that a trace is incomplete. That is for the audit to find.
                self.desk().untraced |= *fault == Fault::HidesTraces;
                self.note(format!("  rpc{}: {fault:?}, {percent}% of the time", position + 1));
            }
        }
    }

    pub async fn issue(&self, user_id: &str) -> Result<()> {
        let address = wallet::issue(&self.store, &self.chain(), &[user_id.into()]).await?[0].address;
        let earlier = self.desk().model.owners.insert(address, Owner { user_id: user_id.into(), credit_from: None });
        match earlier {
            Some(earlier) => ensure!(earlier.user_id == user_id, "{address} was issued twice"),
            None => self.network().world.issued.push(address),
        }
        Ok(())
    }

    /// An address that is imported again keeps its cut-over.
    pub async fn import(&self, which: usize, credit_from: u64) -> Result<()> {
        let (address, user_id) = (LEGACY[which], LEGACY_USERS[which]);
        let stated = self.desk().model.owners.get(&address).and_then(|owner| owner.credit_from);
        let credit_from = stated.unwrap_or(credit_from);
        let claim = wallet::Claim { address, line: 1, user_id: user_id.into(), spelling: None };
        wallet::import(&self.store, &self.chain(), &[claim], credit_from).await?;
        self.note(format!("  imported {address} from block {credit_from}"));
        self.desk().model.owners.insert(address, Owner { user_id: user_id.into(), credit_from: Some(credit_from) });
        Ok(())
    }

    async fn request_rescan(&self, dice: &mut Dice) -> Result<()> {
        let branch = self.network().world.canonical.clone();
        let first = dice.roll(1..=branch.height());
        let range = RescanRequest { from_block: Some(first), ..RescanRequest::default() };
        let request = match dice.roll(0..=3) {
            0 => RescanRequest { to_block: Some(first + dice.roll(0..=4)), ..range },
            1 => RescanRequest { address: dice.any(self.desk().model.owners.keys()).copied(), ..range },
            2 => RescanRequest {
                tx_hash: dice.any(branch.blocks.iter().flat_map(|it| &it.block.tx_hashes)).copied(),
                ..range
            },
            _ => range,
        };
        self.note(format!("  {request:?}"));
        self.any_process(dice).await?.station.request_rescan(&request, &by_hand()).await.map(drop)
    }
}

impl Process {
    pub async fn step(&self) -> Result<Step> {
        let Ok(_turn) = self.following.try_lock() else { return Ok(Step::Unfinished) };
        self.follower.step().await
    }

    pub async fn rescan_step(&self) -> Result<bool> {
        let Ok(_turn) = self.rescanning.try_lock() else { return Ok(true) };
        self.follower.rescan_step().await
    }

    pub async fn review(&self, deposit: &Deposit) -> Result<()> {
        let Station { store, chain, source, .. } = &self.station;
        match (deposit.state, is_trusted(&deposit.user_id)) {
            (DepositState::Held | DepositState::Ignored, true) => {
                review::approve(store, chain, source.as_ref(), deposit.id, &by_hand()).await.map(drop)
            }
            // The transfer behind an unexplained inflow would take over the verdict, which no model could foresee.
            (DepositState::Held, false) if deposit.kind != TransferKind::Unexplained => {
                review::reject(store, deposit.id, &by_hand()).await.map(drop)
            }
            _ => Ok(()),
        }
    }
}

pub fn by_hand() -> Act {
    Act::new("operator", "simulated").unwrap()
}
