//! The true chain, with every branch that it has ever been on.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use alloy::primitives::{Address, B256, U256};

use super::{
    dice::Dice,
    plan::Plan,
    traffic::{HOUSE, Move, NATIVE, NOBODY, Order, STRANGER, ShownBy, amount},
};
use crate::chain::{Block, Body, Withdrawal};

/// Addresses of an earlier system. They are paid from the first block on, and imported in the course of the run.
pub const LEGACY: [Address; 2] = [Address::repeat_byte(0x11), Address::repeat_byte(0x12)];

const YEAR_2020: u64 = 1_577_836_800;
const YEAR_2100: u64 = 4_102_444_800;

pub struct World {
    plan: Plan,
    pub canonical: Branch,
    abandoned: Vec<Branch>,
    /// The branch that ends at each block that was ever canonical.
    pub branches: HashMap<B256, Branch>,
    /// The most confirmations that each block has had.
    pub confirmations: HashMap<B256, u64>,
    pub ever_final: HashSet<B256>,
    /// Whether endpoints have had reason to show a branch without a block that was called final.
    pub finality_in_doubt: bool,
    orders: Vec<Order>,
    pub issued: Vec<Address>,
}

#[derive(Clone)]
pub struct Branch {
    /// From the genesis block on.
    pub blocks: Vec<Arc<Sealed>>,
    pub finalized: u64,
}

pub struct Sealed {
    pub block: Block,
    pub moves: Vec<Move>,
}

/// What goes into a block. Amounts are in units.
#[derive(Default)]
pub struct Draft {
    /// Each with whether it fails.
    pub orders: Vec<(Order, bool)>,
    pub withdrawals: Vec<(Address, u64)>,
    pub reward: Option<(Address, u64)>,
}

impl World {
    pub fn new(plan: &Plan) -> Self {
        let time = if plan.old_blocks { YEAR_2020 } else { YEAR_2100 };
        let mut world = Self {
            plan: plan.clone(),
            canonical: Branch::genesis(plan.chain_id, time),
            abandoned: Vec::new(),
            branches: HashMap::new(),
            confirmations: HashMap::new(),
            ever_final: HashSet::new(),
            finality_in_doubt: false,
            orders: Vec::new(),
            issued: Vec::new(),
        };
        world.note_head();
        world
    }

    /// Adds a block with new orders, and with some that a reorg has undone.
    pub fn mine(&mut self, dice: &mut Dice) {
        let mut branch = self.canonical.clone();
        self.extend(dice, &mut branch);
        self.canonical = branch;
        self.note_head();
    }

    pub fn mine_empty(&mut self) {
        self.mine_draft(Draft::default());
    }

    pub fn mine_draft(&mut self, draft: Draft) {
        let mut branch = self.canonical.clone();
        self.seal(&mut Dice::new(self.branches.len() as u64), &mut branch, draft);
        self.canonical = branch;
        self.note_head();
    }

    /// Replaces the newest blocks with about as many others.
    pub fn reorg(&mut self, dice: &mut Dice, past_finality: bool) {
        let (head, finalized) = (self.canonical.height(), self.canonical.finalized);
        let kept = if past_finality { finalized.saturating_sub(dice.roll(1..=2)) } else { dice.roll(finalized..=head) };
        self.finality_in_doubt |= kept < finalized;
        self.switch_to(self.canonical.up_to(kept));
        (0..(head - kept + dice.roll(0..=2)).saturating_sub(1).max(1)).for_each(|_| self.mine(dice));
    }

    /// Goes back to a branch that was left earlier, if one holds the finalized block.
    pub fn return_to_earlier_branch(&mut self) {
        let finalized = self.canonical.finalized;
        let anchor = &self.canonical.blocks[finalized as usize].block;
        if let Some(branch) = self.abandoned.iter().rfind(|branch| branch.holds(anchor.number, anchor.hash)) {
            self.switch_to(Branch { finalized, ..branch.clone() });
            self.note_head();
        }
    }

    /// A branch that passes every check, pays our addresses, and is not the chain.
    pub fn forge(&mut self, dice: &mut Dice, chain_id: u64) -> Branch {
        let (head, orders) = (self.canonical.height(), self.orders.clone());
        let mut forged = match chain_id == self.plan.chain_id {
            true => self.canonical.up_to(head.saturating_sub(dice.roll(0..=4))),
            false => Branch::genesis(chain_id, self.canonical.blocks[0].block.time + 1),
        };
        (0..dice.roll(1..=8)).for_each(|_| self.extend(dice, &mut forged));
        self.orders = orders;
        Branch { finalized: forged.height(), ..forged }
    }

    /// Whom a lie could pay.
    pub fn ours(&self) -> Vec<Address> {
        [&LEGACY[..], &self.issued].concat()
    }

    pub fn switch_to(&mut self, branch: Branch) {
        self.abandoned.push(std::mem::replace(&mut self.canonical, branch));
    }

    fn extend(&mut self, dice: &mut Dice, branch: &mut Branch) {
        let ours = self.ours();
        let undone = self.orders.iter().filter(|order| !branch.has_run(order));
        let mut orders: Vec<_> = undone.filter(|_| dice.chance(40)).take(3).copied().collect();
        for _ in 0..dice.weighted(&[(3, 0), (4, 1), (2, 2), (1, 3)]) {
            let order = Order::roll(dice, self.orders.len() as u64, &ours, &self.issued);
            orders.insert(dice.roll(0..=orders.len() as u64) as usize, order);
            self.orders.push(order);
        }

        let mut draft = Draft::default();
        orders.into_iter().for_each(|order| draft.orders.push((order, dice.chance(8))));
        for _ in 0..dice.weighted(&[(8, 0), (1, 1), (1, 2)]) {
            draft.withdrawals.push((*dice.pick(&ours), dice.roll(1..=100)));
        }
        // An imported address's reward may be part of its opening balance, which no model could foresee.
        let miner = dice.any(&self.issued).filter(|_| self.plan.block_rewards && dice.chance(15));
        draft.reward = miner.map(|to| (*to, dice.roll(1..=100)));
        self.seal(dice, branch, draft);
    }

    /// Leaves out the orders that their senders cannot pay for.
    fn seal(&self, dice: &mut Dice, branch: &mut Branch, draft: Draft) {
        let (mut body, mut moves) = (Body { salt: dice.word(), ..Body::default() }, Vec::new());
        let logs_native = branch.height() + 1 >= self.plan.native_logs_from;
        for (order, fails) in draft.orders {
            let (transaction, caused) = order.execute(dice, branch.head().chain_id, logs_native, fails);
            let can_pay = |asset| {
                let (received, spent) = turnover(branch.moves().chain(&moves).chain(&caused), order.from, asset);
                received >= spent
            };
            if [STRANGER, HOUSE].contains(&order.from) || caused.iter().all(|it| can_pay(it.asset)) {
                body.transactions.push(transaction);
                moves.extend(caused);
            }
        }

        let minted = |shown_by, (to, units)| Move {
            tx_hash: None,
            shown_by,
            asset: NATIVE,
            from: NOBODY,
            to,
            amount: amount(NATIVE, units),
        };
        let first_index = branch.blocks.iter().map(|it| it.block.body.withdrawals.len() as u64).sum::<u64>();
        for ((to, units), index) in draft.withdrawals.into_iter().zip(first_index..) {
            body.withdrawals.push(Withdrawal { index, to, gwei: units * 1_000_000 });
            moves.push(minted(ShownBy::BlockOrReceipt, (to, units)));
        }
        moves.extend(draft.reward.map(|reward| minted(ShownBy::Balance, reward)));
        branch.push(body, moves);
    }

    fn note_head(&mut self) {
        let branch = &mut self.canonical;
        branch.finalized = branch.finalized.max(branch.height().saturating_sub(self.plan.finality_lag));
        for Block { hash, number, .. } in branch.blocks.iter().map(|it| &it.block) {
            let most = self.confirmations.entry(*hash).or_default();
            *most = (branch.height() + 1 - number).max(*most);
            if *number <= branch.finalized {
                self.ever_final.insert(*hash);
            }
        }
        self.branches.insert(branch.head().hash, branch.clone());
    }
}

impl Branch {
    fn genesis(chain_id: u64, time: u64) -> Self {
        let genesis = Sealed { block: Block::genesis(chain_id, time), moves: Vec::new() };
        Self { blocks: vec![Arc::new(genesis)], finalized: 0 }
    }

    pub fn head(&self) -> &Block {
        &self.blocks[self.blocks.len() - 1].block
    }

    pub fn height(&self) -> u64 {
        self.head().number
    }

    pub fn up_to(&self, number: u64) -> Self {
        Self { blocks: self.blocks[..=number as usize].to_vec(), finalized: self.finalized.min(number) }
    }

    /// With the blocks' contents changed, and their hashes and roots left as they were.
    pub fn edited(&self, edit: &dyn Fn(&mut Block)) -> Self {
        let edited = |sealed: &Arc<Sealed>| {
            let mut block = sealed.block.clone();
            edit(&mut block);
            Arc::new(Sealed { block, moves: Vec::new() })
        };
        Self { blocks: self.blocks.iter().map(edited).collect(), ..*self }
    }

    pub fn holds(&self, number: u64, hash: B256) -> bool {
        self.blocks.get(number as usize).is_some_and(|it| it.block.hash == hash)
    }

    pub fn balance(&self, holder: Address, asset: Address) -> U256 {
        let (received, spent) = turnover(self.moves(), holder, asset);
        received.saturating_sub(spent)
    }

    fn moves(&self) -> impl Iterator<Item = &Move> {
        self.blocks.iter().flat_map(|it| &it.moves)
    }

    fn has_run(&self, order: &Order) -> bool {
        self.blocks.iter().flat_map(|it| &it.block.body.transactions).any(|it| it.nonce == order.nonce)
    }

    fn push(&mut self, body: Body, moves: Vec<Move>) {
        self.blocks.push(Arc::new(Sealed { block: self.head().child(body), moves }));
    }
}

/// What the holder received, and what it spent.
fn turnover<'a>(moves: impl Iterator<Item = &'a Move>, holder: Address, asset: Address) -> (U256, U256) {
    moves.filter(|it| it.asset == asset).fold(Default::default(), |(received, spent), it| {
        let if_at = |end| if end == holder { it.amount } else { U256::ZERO };
        (received + if_at(it.to), spent + if_at(it.from))
    })
}
