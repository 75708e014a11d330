//! The only code that holds a private key. It builds each transaction itself, from a sweep, so that what
//! the guard allows is what gets signed: a payment to the treasury, or gas for one of our own addresses.

use std::sync::{Arc, Mutex, MutexGuard};

use alloy::primitives::U256;
use anyhow::{Result, ensure};
use coins_bip32::xkeys::{Parent, XPriv};
use k256::ecdsa::SigningKey;

use super::{
    Guard,
    guard::{Purpose, Spend},
    mandate::Mandate,
};
use crate::{
    config::Chain,
    evm::Transaction,
    model::{Address, Amount, AssetId, Attempt, ChainId, GasPrice, Payment, Sweep, address_of},
    store,
    wallet::seed::Seed,
};

/// A hardened account of its own, so that nothing about the deposit addresses leads to it.
const GAS_WALLET_PATH: &str = "m/44'/60'/8645'/0/0";

/// One chain's keys. A deposit address's own is derived for each signature, and wiped after it.
pub struct Keys {
    chain: ChainId,
    receiving: XPriv,
    gas_key: XPriv,
    guard: Arc<Mutex<Guard>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Sweep,
    TopUp,
}

/// What the caller chooses about a transaction. Its sender and recipient follow from the sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Order {
    pub role: Role,
    pub nonce: u64,
    pub amount: Amount,
    pub gas_limit: u64,
    pub price: GasPrice,
    /// What a rollup may charge on top of the gas.
    pub rollup_fee: Amount,
}

pub fn gas_wallet(seed: &Seed) -> Result<Address> {
    Ok(owner(&seed.key(GAS_WALLET_PATH)?))
}

impl Keys {
    /// Fails unless the chain's xpub is the seed's own, at the chain's path.
    pub fn new(seed: &Seed, chain: &Chain, guard: Arc<Mutex<Guard>>) -> Result<Self> {
        seed.check(chain)?;
        let path = &chain.derivation_path;
        let (receiving, gas_key) = (seed.key(path)?.derive_child(0)?, seed.key(GAS_WALLET_PATH)?);
        ensure!(receiving.derive_child(0)? != gas_key, "{path} is the gas wallet's account: use another for deposits");
        Ok(Self { chain: chain.id, receiving, gas_key, guard })
    }

    pub fn gas_wallet(&self) -> Address {
        owner(&self.gas_key)
    }

    /// Whether the sweep's address is the one at its index.
    pub(super) fn controls(&self, sweep: &Sweep) -> bool {
        self.deposit_key(sweep).is_some()
    }

    /// Signs, if a mandate allows it. Flush the guard before the result is stored or sent.
    pub(super) fn sign(&self, mandates: &[Mandate], sweep: &Sweep, order: Order) -> Result<Option<Attempt>> {
        let Some(deposit_key) = self.deposit_key(sweep) else { return Ok(None) };
        let Order { role, nonce, amount, gas_limit, price, rollup_fee } = order;
        let gas = (U256::from(gas_limit) * U256::from(price.max)).saturating_add(rollup_fee.0);
        let (key, to, asset, spend) = match role {
            Role::TopUp => (
                &self.gas_key,
                sweep.address,
                AssetId::Native,
                Spend { amount: U256::ZERO, fees: gas.saturating_add(amount.0) },
            ),
            Role::Sweep => {
                let own_gas = if sweep.asset == AssetId::Native { gas } else { U256::ZERO };
                (
                    &deposit_key,
                    sweep.treasury,
                    sweep.asset,
                    Spend { amount: amount.0.saturating_add(own_gas), fees: gas },
                )
            }
        };
        let (chain, sender, now) = (self.chain, owner(key), store::now());
        let purpose =
            Purpose { chain, sender, nonce, address: sweep.address, asset: sweep.asset, treasury: sweep.treasury };
        if !self.guard().charge(mandates, purpose, spend, price.max, now)? {
            return Ok(None);
        }
        let payment = Payment { from: sender, to, asset, amount };
        let (hash, bytes) = Transaction { chain, nonce, payment, gas_limit, price }.sign(key.as_ref());
        Ok(Some(Attempt { hash, sweep: sweep.id, sender, nonce, amount, gas_limit, price, bytes, signed_at: now }))
    }

    pub(super) fn guard(&self) -> MutexGuard<'_, Guard> {
        self.guard.lock().expect("no holder panics")
    }

    fn deposit_key(&self, sweep: &Sweep) -> Option<XPriv> {
        let key = self.receiving.derive_child(sweep.index.try_into().ok()?).ok()?;
        (owner(&key) == sweep.address).then_some(key)
    }
}

fn owner(key: &XPriv) -> Address {
    address_of(AsRef::<SigningKey>::as_ref(key).verifying_key().as_affine())
}
