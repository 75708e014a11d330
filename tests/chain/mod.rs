//! Builds Ethereum blocks with valid hashes and roots, and renders them as a node would.
//!
//! It shares no code with the product, so it can stand as the truth that the product is compared with.
//! Nothing is executed: a transaction's logs and calls are whatever its author says. Signatures are filler.
//!
//! A fork is a second child of one block. A [`Transaction`] keeps its hash in whichever block it lands.

mod json;

use alloy::{
    primitives::{Address, B64, B256, Bloom, Bytes, U256, keccak256},
    rlp::{self, Encodable},
    trie::root::ordered_trie_root_encoded,
};

pub const BLOCK_SECONDS: u64 = 12;
pub const BASE_FEE: u64 = 7_000_000_000;
pub const PRIORITY_FEE: u64 = 1_000_000_000;
const MAX_FEE: u64 = 30_000_000_000;
const GAS_LIMIT: u64 = 60_000_000;
const FEE_RECIPIENT: Address = Address::repeat_byte(0xfe);

#[derive(Clone, Debug)]
pub struct Block {
    pub chain_id: u64,
    pub number: u64,
    pub hash: B256,
    pub parent: B256,
    pub time: u64,
    pub body: Body,
    pub tx_hashes: Vec<B256>,
    blooms: Vec<Bloom>,
    transactions_root: B256,
    receipts_root: B256,
    withdrawals_root: B256,
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub transactions: Vec<Transaction>,
    pub withdrawals: Vec<Withdrawal>,
    /// Tells apart forks that hold the same transactions.
    pub salt: u64,
}

/// An EIP-1559 transaction, with what came of it.
#[derive(Clone, Debug)]
pub struct Transaction {
    /// Tells apart transactions that are otherwise the same.
    pub nonce: u64,
    /// The outermost frame. If it reverted, the transaction failed.
    pub call: Call,
    pub logs: Vec<Log>,
    pub gas_used: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub kind: CallKind,
    pub from: Address,
    pub to: Address,
    pub value: U256,
    pub input: Bytes,
    pub reverted: bool,
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallKind {
    #[default]
    Call,
    DelegateCall,
    CallCode,
    StaticCall,
    Create,
    SelfDestruct,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub struct Withdrawal {
    pub index: u64,
    pub to: Address,
    pub gwei: u64,
}

impl Block {
    pub fn genesis(chain_id: u64, time: u64) -> Self {
        Self::seal(chain_id, 0, B256::ZERO, time, Body::default())
    }

    pub fn child(&self, body: Body) -> Self {
        Self::seal(self.chain_id, self.number + 1, self.hash, self.time + BLOCK_SECONDS, body)
    }

    fn seal(chain_id: u64, number: u64, parent: B256, time: u64, body: Body) -> Self {
        let transactions: Vec<_> = body.transactions.iter().map(|it| it.encoded(chain_id)).collect();
        let blooms: Vec<_> = body.transactions.iter().map(Transaction::bloom).collect();
        let mut gas_so_far = 0;
        let receipts = body.transactions.iter().zip(&blooms).map(|(transaction, bloom)| {
            gas_so_far += transaction.gas_used;
            let logs = transaction.logs.iter().map(|log| Raw(list(&[&log.address, &log.topics, &log.data])));
            typed(&[&!transaction.call.reverted, &gas_so_far, bloom, &logs.collect::<Vec<_>>()])
        });
        let withdrawals = body.withdrawals.iter().map(|it| list(&[&it.index, &it.validator(), &it.to, &it.gwei]));
        let mut block = Self {
            chain_id,
            number,
            hash: B256::ZERO,
            parent,
            time,
            tx_hashes: transactions.iter().map(keccak256).collect(),
            transactions_root: ordered_trie_root_encoded(&transactions),
            receipts_root: ordered_trie_root_encoded(&receipts.collect::<Vec<_>>()),
            withdrawals_root: ordered_trie_root_encoded(&withdrawals.collect::<Vec<_>>()),
            blooms,
            body,
        };
        block.hash = keccak256(block.encoded_header());
        block
    }

    /// In Prague's form.
    fn encoded_header(&self) -> Vec<u8> {
        let (filler, extra_data) = (self.filler(), self.body.salt.to_be_bytes());
        #[rustfmt::skip]
        let fields: [&dyn Encodable; 21] = [
            &self.parent, &no_uncles(), &FEE_RECIPIENT, &filler, &self.transactions_root, &self.receipts_root,
            &self.bloom(), &0u8, &self.number, &GAS_LIMIT, &self.gas_used(), &self.time, &extra_data, &filler,
            &B64::ZERO, &BASE_FEE, &self.withdrawals_root, &0u8, &0u8, &filler, &filler,
        ];
        list(&fields)
    }

    /// Stands for the hashes that nothing in a reply can recompute, such as the state root.
    fn filler(&self) -> B256 {
        keccak256(self.parent)
    }

    fn bloom(&self) -> Bloom {
        self.blooms.iter().fold(Bloom::ZERO, |all, bloom| all | *bloom)
    }

    fn gas_used(&self) -> u64 {
        self.body.transactions.iter().map(|transaction| transaction.gas_used).sum()
    }
}

impl Transaction {
    pub fn new(nonce: u64, call: Call) -> Self {
        Self { nonce, gas_used: 21_000 + 16 * call.input.len() as u64, call, logs: Vec::new() }
    }

    pub fn payment(nonce: u64, from: Address, to: Address, wei: U256) -> Self {
        Self::new(nonce, Call::new(from, to, wei))
    }

    pub fn token_transfer(nonce: u64, token: Address, from: Address, to: Address, amount: U256) -> Self {
        let input = [&[0xa9, 0x05, 0x9c, 0xbb], to.into_word().as_slice(), &amount.to_be_bytes::<32>()].concat();
        let call = Call { input: input.into(), ..Call::new(from, token, U256::ZERO) };
        Self { logs: vec![Log::transfer(token, from, to, amount)], ..Self::new(nonce, call) }
    }

    /// The same transaction, having failed.
    pub fn failed(self) -> Self {
        Self { call: self.call.reverted(), logs: Vec::new(), ..self }
    }

    pub fn hash(&self, chain_id: u64) -> B256 {
        keccak256(self.encoded(chain_id))
    }

    pub fn fee(&self) -> U256 {
        U256::from(self.gas_used) * U256::from(BASE_FEE + PRIORITY_FEE)
    }

    fn encoded(&self, chain_id: u64) -> Vec<u8> {
        let (Call { to, value, input, .. }, (r, s)) = (&self.call, self.signature());
        let (gas, access_list) = (self.gas_limit(), Vec::<Address>::new());
        typed(&[&chain_id, &self.nonce, &PRIORITY_FEE, &MAX_FEE, &gas, to, value, input, &access_list, &true, &r, &s])
    }

    /// Depends on nothing that another execution could change.
    fn gas_limit(&self) -> u64 {
        500_000 + 16 * self.call.input.len() as u64
    }

    fn signature(&self) -> (U256, U256) {
        let r = U256::from_be_slice(&[self.call.from.as_slice(), &self.call.from[..12]].concat());
        (r, r.rotate_left(77) >> 2)
    }

    fn bloom(&self) -> Bloom {
        let mut bloom = Bloom::ZERO;
        self.logs.iter().for_each(|log| bloom.accrue_raw_log(log.address, &log.topics));
        bloom
    }
}

impl Call {
    pub fn new(from: Address, to: Address, value: U256) -> Self {
        Self { from, to, value, ..Self::default() }
    }

    pub fn of_kind(self, kind: CallKind) -> Self {
        Self { kind, ..self }
    }

    pub fn calling(self, calls: impl Into<Vec<Call>>) -> Self {
        Self { calls: calls.into(), ..self }
    }

    pub fn reverted(self) -> Self {
        Self { reverted: true, ..self }
    }
}

impl Log {
    pub fn transfer(token: Address, from: Address, to: Address, amount: U256) -> Self {
        let topics = vec![keccak256("Transfer(address,address,uint256)"), from.into_word(), to.into_word()];
        Self { address: token, topics, data: amount.to_be_bytes_vec().into() }
    }

    /// ERC-721's, which has the same first topic.
    pub fn nft_transfer(contract: Address, from: Address, to: Address, id: U256) -> Self {
        let mut log = Self { data: Bytes::new(), ..Self::transfer(contract, from, to, id) };
        log.topics.push(id.into());
        log
    }
}

impl Withdrawal {
    fn validator(&self) -> u64 {
        self.index % 1_000_000
    }
}

fn no_uncles() -> B256 {
    keccak256([rlp::EMPTY_LIST_CODE])
}

fn list(fields: &[&dyn Encodable]) -> Vec<u8> {
    let mut encoded = Vec::new();
    rlp::encode_list::<_, dyn Encodable>(fields, &mut encoded);
    encoded
}

fn typed(fields: &[&dyn Encodable]) -> Vec<u8> {
    [&[2], list(fields).as_slice()].concat()
}

/// Already encoded.
struct Raw(Vec<u8>);

impl Encodable for Raw {
    fn encode(&self, out: &mut dyn rlp::BufMut) {
        out.put_slice(&self.0);
    }
}
