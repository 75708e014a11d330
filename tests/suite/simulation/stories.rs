//! Coincidences that seeds seldom hit, played on purpose. Each of them once put the books wrong.

use alloy::primitives::Address;
use chaintally::{
    follow::operate::RescanRequest,
    model::{ChainId, TransferKind},
    store,
};
use tokio::time::timeout;

use super::{
    PATIENCE,
    actions::{
        Action::{self, *},
        Sim, by_hand,
    },
    calm::calm,
    dice::Dice,
    faults::{Fault, Spell},
    plan::{Plan, Settings, Tracer, Traits},
    storm::{attempt, check},
    traffic::{NATIVE, OTHER_TOKEN, Order, STRANGER, TOKEN},
    world::{Branch, Draft, LEGACY},
};
use crate::support::{Database, Engine};

const NODE: Traits = Traits {
    tracer: Some(Tracer::Geth),
    block_receipts: true,
    max_batch: 1_000,
    max_range_blocks: 1_000,
    state_blocks: u64::MAX,
    keeps_orphans: true,
};
const PRUNED_NODE: Traits = Traits { state_blocks: 1, ..NODE };

#[tokio::test]
async fn a_rescan_keeps_nothing_of_a_branch_that_the_follower_never_saw() {
    for request in 0..8 {
        let story = Story::of(plain()).await;
        let (followed, other) = story.two_branches();
        story.does(&[Step]).await;
        story.ask_for_rescan(1, 4).await;
        story.switch_to(&other);
        story.during(RescanStep, request, async { story.switch_to(&followed) }).await;
        story.ends_well().await;
    }
}

#[tokio::test]
async fn an_audit_books_nothing_of_a_branch_that_the_follower_never_saw() {
    for request in 0..10 {
        let story = Story::of(plain()).await;
        let (followed, other) = story.two_branches();
        story.does(&[Step]).await;
        story.during(Audit, request, async { story.switch_to(&other) }).await;
        story.switch_to(&followed);
        story.ends_well().await;
    }
}

#[tokio::test]
async fn logs_read_during_a_reorg_are_not_taken_for_the_old_branch() {
    for request in 0..8 {
        let story = Story::of(tokens_by_logs()).await;
        let (_, other) = story.two_branches();
        story.does(&[Restart]).await;
        story.during(Step, request, async { story.switch_to(&other) }).await;
        story.ends_well().await;
    }
}

#[tokio::test]
async fn two_audits_at_once_book_an_inflow_once() {
    for request in 0..5 {
        let story = Story::of(Plan { nodes: vec![PRUNED_NODE], ..plain() }).await;
        story.mine(&[Order::payout(story.ann)]);
        story.does(&[Step]).await;
        let later_audit = async {
            story.mine_empty(4);
            story.does(&[Step]).await;
            // Either audit may be the one that gives way.
            attempt(&story.sim, Audit, &mut Dice::new(0)).await.unwrap();
        };
        story.during(Audit, request, later_audit).await;
        story.ends_well().await;
    }
}

#[tokio::test]
async fn an_inflow_that_an_outflow_half_hid_from_an_audit_is_not_doubled() {
    let at_first = Settings { traces: false, unlisted: Some(OTHER_TOKEN) };
    let story = Story::of(Plan { at_first, nodes: vec![PRUNED_NODE], ..plain() }).await;
    story.mine(&[NATIVE, OTHER_TOKEN].map(|asset| Order::transfer(STRANGER, story.ann, asset, 50)));
    story.mine(&[Order::transfer(story.ann, STRANGER, OTHER_TOKEN, 10)]);
    story.mine_empty(3);
    story.does(&[Step]).await;
    story.sim.desk().settings.unlisted = None;
    story.does(&[Restart, Audit]).await;

    story.ask_for_rescan(2, 2).await;
    story.mine_empty(1);
    story.does(&[RescanStep, Step, Audit]).await;
    story.ask_for_rescan(1, 1).await;
    story.does(&[RescanStep]).await;
    story.ends_well().await;
}

#[tokio::test]
async fn a_withdrawal_whose_index_is_its_block_number_replaces_its_stand_in() {
    let story = Story::of(tokens_by_logs()).await;
    let withdrawals = vec![(STRANGER, 20), (story.ann, 20)];
    story.sim.network().world.mine_draft(Draft { withdrawals, ..Draft::default() });
    story.does(&[Step]).await;
    story.sim.desk().settings.unlisted = None;
    story.does(&[Restart, Audit]).await;
    story.ask_for_rescan(1, 1).await;
    story.does(&[RescanStep]).await;

    let deposits = story.sim.books().await.unwrap().deposits;
    assert!(deposits.iter().any(|deposit| deposit.kind == TransferKind::Withdrawal), "{deposits:?}");
    story.ends_well().await;
}

#[tokio::test]
async fn an_address_imported_ahead_of_its_cut_over_does_not_drift() {
    let story = Story::of(Plan { depth: Some(3), ..plain() }).await;
    story.mine_empty(3);
    story.mine(&[Order::transfer(STRANGER, LEGACY[0], TOKEN, 20)]);
    story.does(&[Step]).await;
    story.sim.import(0, 7).await.unwrap();
    story.does(&[Audit]).await;
    story.mine_empty(6);
    story.does(&[Step]).await;

    let report = story.sim.audit(&story.sim.restart().await.unwrap()).await.unwrap();
    assert!(report.drifts.is_empty(), "{:?}", report.drifts);
}

#[tokio::test]
async fn an_approval_does_not_follow_a_deposit_to_before_the_cut_over() {
    let story = Story::of(plain()).await;
    story.sim.import(0, 3).await.unwrap();
    story.mine_empty(2);
    let large = || Draft { orders: vec![(Order::transfer(STRANGER, LEGACY[0], TOKEN, 99), false)], ..Draft::default() };
    story.sim.network().world.mine_draft(large());
    story.mine_empty(4);
    story.does(&[Step]).await;
    let held = story.sim.books().await.unwrap().deposits.remove(0);
    story.sim.restart().await.unwrap().review(&held).await.unwrap();
    assert!(!story.sim.books().await.unwrap().balances.is_empty());

    story.switch_to(&story.branch().up_to(1));
    story.sim.network().world.mine_draft(large());
    story.ends_well().await;
}

#[tokio::test]
async fn a_reorg_below_the_start_block_is_read_again_by_the_rescan_and_not_by_the_follower() {
    for kept in 0..3 {
        let story = Story::of(Plan { start_block: 5, ..plain() }).await;
        story.sim.import(0, 1).await.unwrap();
        story.mine_empty(6);
        story.does(&[Step, RescanStep]).await;
        story.switch_to(&story.branch().up_to(kept));
        story.mine(&[Order::transfer(STRANGER, LEGACY[0], TOKEN, 20)]);
        story.mine_empty(6);
        story.does(&[Step]).await;
        story.ends_well().await;
    }
}

#[tokio::test]
async fn a_long_range_ends_on_an_endpoint_that_takes_no_batches() {
    for blocks in 33..=36 {
        let nodes = vec![Traits { max_batch: 1, max_range_blocks: 1, ..NODE }];
        let story = Story::of(Plan { nodes, ..tokens_by_logs() }).await;
        story.mine_empty(blocks);
        timeout(PATIENCE, story.does(&[Step])).await.unwrap();
        let cursor = story.sim.books().await.unwrap().state.unwrap().position.cursor;
        assert_eq!(cursor.unwrap().at.number, blocks);
    }
}

#[tokio::test]
async fn while_the_chain_stalls_one_endpoint_cannot_push_out_two() {
    let story = Story::of(Plan { old_blocks: true, nodes: vec![NODE; 3], ..plain() }).await;
    story.mine_empty(3);
    let head = story.branch().head().hash;
    let mut forgeries = (0..).map(|seed| story.sim.network().world.forge(&mut Dice::new(seed), 1));
    let forged = forgeries.find(|forged| forged.holds(3, head)).unwrap();
    story.sim.network().spells[0] = Some(Spell { fault: Fault::Forges, percent: 100, branch: Some(forged) });
    story.does(&[Step, Step, Heartbeat]).await;

    let mut tx = story.sim.store.read().await.unwrap();
    let alerts = store::alerts::open(&mut tx, ChainId(1)).await.unwrap();
    assert!(alerts.iter().any(|alert| alert.message.contains("while another goes on")), "{alerts:?}");
    drop(tx);
    story.ends_well().await;
}

/// One honest archive node, no traces, and a credit at the first confirmation.
fn plain() -> Plan {
    Plan {
        chain_id: 1,
        reads_logs: false,
        depth: Some(1),
        finality_lag: 100,
        start_block: 1,
        at_first: Settings { traces: false, unlisted: None },
        block_rewards: false,
        native_logs_from: u64::MAX,
        old_blocks: false,
        strict_quorum: false,
        liar: 0,
        bold_liar: false,
        long_bench: false,
        nodes: vec![NODE],
    }
}

fn tokens_by_logs() -> Plan {
    Plan { reads_logs: true, at_first: Settings { traces: false, unlisted: Some(NATIVE) }, ..plain() }
}

struct Story {
    sim: Sim,
    ann: Address,
}

impl Story {
    async fn of(plan: Plan) -> Self {
        let sim = Sim::new(0, plan, Database::new(Engine::Sqlite).await).await;
        sim.issue("trusted-ann").await.unwrap();
        let ann = sim.network().world.issued[0];
        Self { sim, ann }
    }

    fn mine(&self, orders: &[Order]) {
        let world = &mut self.sim.network().world;
        let orders = orders.iter().map(|order| (order.numbered(world.branches.len() as u64), false)).collect();
        world.mine_draft(Draft { orders, ..Draft::default() });
    }

    fn mine_empty(&self, blocks: u64) {
        (0..blocks).for_each(|_| self.mine(&[]));
    }

    fn branch(&self) -> Branch {
        self.sim.network().world.canonical.clone()
    }

    fn switch_to(&self, branch: &Branch) {
        self.sim.network().world.switch_to(branch.clone());
    }

    /// Four blocks each, of which the first is shared. The chain is left on the first branch.
    fn two_branches(&self) -> (Branch, Branch) {
        self.mine_empty(1);
        let fork = self.branch();
        let [other, first] = [2, 3].map(|paid_in| {
            self.switch_to(&fork);
            self.mine_empty(paid_in - 2);
            self.mine(&[Order::transfer(STRANGER, self.ann, TOKEN, 20), Order::payout(self.ann)]);
            self.mine_empty(4 - paid_in);
            self.branch()
        });
        (first, other)
    }

    async fn ask_for_rescan(&self, first: u64, last: u64) {
        let request = RescanRequest { from_block: Some(first), to_block: Some(last), ..RescanRequest::default() };
        let process = self.sim.desk().processes[0].clone();
        process.station.request_rescan(&request, &by_hand()).await.unwrap();
    }

    async fn does(&self, actions: &[Action]) {
        for action in actions {
            self.sim.act(*action, &mut Dice::new(0)).await.unwrap();
            check(&self.sim).await.unwrap();
        }
    }

    /// Lets `meanwhile` happen before the reply to this one of the action's requests, or else after the action.
    async fn during(&self, action: Action, request: u64, meanwhile: impl Future<Output = ()>) {
        let (hold, dice) = (self.sim.network().hold_after(request), &mut Dice::new(0));
        let acting = async {
            attempt(&self.sim, action, dice).await.unwrap();
            // Ends the wait for a request that never came.
            drop(self.sim.network().hold_after(u64::MAX));
        };
        let interrupting = async {
            let _held = hold.await;
            meanwhile.await;
        };
        tokio::join!(acting, interrupting);
    }

    async fn ends_well(&self) {
        check(&self.sim).await.unwrap();
        calm(&self.sim).await.unwrap();
    }
}
