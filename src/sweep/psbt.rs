//! The Bitcoin family's sweep: one unsigned transaction (BIP174) that moves credited outputs to the treasury.
//!
//! Nothing here signs or sends. The follower books the transaction once it is mined, whatever its fee has become.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use bitcoin::{
    FeeRate, Psbt, Sequence, Transaction, TxIn, TxOut, Txid, Weight,
    absolute::LockTime,
    bip32::{ChildNumber, DerivationPath},
    secp256k1::Secp256k1,
    transaction::{InputWeightPrediction, Version, predict_weight},
};

use crate::{
    catalog,
    config::Chain,
    model::{Amount, Descriptor, Hash, ScriptAddress},
    source::Source,
    store::{self, Store, outputs::Sweepable},
    utxo::{UtxoSource, digest},
};

/// More would pass the 100,000 virtual bytes that nodes relay.
pub const MOST_INPUTS: u16 = 1_400;
/// The confirmation target of the node's estimate.
const WITHIN_BLOCKS: u16 = 6;
/// A signed native SegWit input, at most.
const INPUT_WEIGHT: Weight = Weight::from_wu(273);

pub struct Request {
    pub treasury: ScriptAddress,
    /// Absent where the node is to estimate it.
    pub fee_rate: Option<FeeRate>,
    pub max_inputs: usize,
}

pub struct Plan {
    pub psbt: Psbt,
    /// Of the inputs together.
    pub amount: Amount,
    pub fee: Amount,
    pub fee_rate: FeeRate,
    /// What whoever signs should know.
    pub notes: Vec<String>,
}

/// Absent if there is nothing to sweep.
pub async fn plan(store: &Store, chain: &Chain, request: &Request) -> Result<Option<Plan>> {
    let mut tx = store.write().await?;
    catalog::check(&mut tx, chain).await?;
    let is_ours = !store::addresses::find(&mut tx, &[request.treasury.key()]).await?.is_empty();
    ensure!(!is_ours, "{} is a deposit address: give the treasury's", request.treasury);
    // Even with nothing to plan: another wallet may move the outputs of imported addresses there.
    store::outputs::add_treasury(&mut tx, chain.id, request.treasury).await?;
    tx.commit().await?;

    let Some(xpub) = &chain.xpub else { return Ok(None) };
    let descriptor = xpub.descriptor().context("an EVM chain has no outputs")?;
    let mut inputs = store::outputs::sweepable(&mut store.read().await?, chain.id, xpub.fingerprint()).await?;
    if inputs.is_empty() {
        return Ok(None);
    }

    let (node, mut notes) = (UtxoSource::new(chain)?, Vec::new());
    let rates = node.fee_rates(WITHIN_BLOCKS).await?;
    let fee_rate = request.fee_rate.or(rates.estimate).unwrap_or(rates.floor).max(rates.floor);
    if request.fee_rate.or(rates.estimate) != Some(fee_rate) {
        notes
            .push("The fee rate is the least that the node relays, which may be slow: --fee-rate sets another.".into());
    }
    let (found, input_fee) = (inputs.len(), fee_for(INPUT_WEIGHT, fee_rate)?);
    inputs.retain(|input| value(input) > input_fee);
    ensure!(!inputs.is_empty(), "every output costs more to move than it holds: wait for lower fees");
    inputs.truncate(request.max_inputs);
    if inputs.len() < found {
        notes.push(format!("{} more outputs are too small at this rate, or did not fit.", found - inputs.len()));
    }
    let outputs: Vec<_> = inputs.iter().map(|input| input.output.at).collect();
    ensure!(
        node.are_unspent(&outputs, 0).await?,
        "the node says that some outputs are spent: run `chaintally sync`, and `audit` if that persists"
    );

    let mined = Vec::from_iter(inputs.iter().map(|it| (it.output.at.tx_hash, it.block_hash)).collect::<BTreeSet<_>>());
    let wholes = mined.iter().zip(node.whole(&mined).await?);
    let funding: HashMap<_, _> = wholes.filter_map(|((hash, _), whole)| Some((*hash, whole?))).collect();
    if funding.len() < mined.len() {
        notes.push("The node has pruned some of the paying transactions, which hardware signers may ask for.".into());
    }
    if descriptor.origin.is_none() {
        notes.push(
            "Key paths begin at the xpub. A hardware signer needs `master_fingerprint` in the configuration.".into(),
        );
    }

    let (unsigned, amount, fee) = transaction(&inputs, request.treasury, fee_rate, descriptor.network.is_litecoin())?;
    ensure!(
        request.fee_rate.is_some() || fee <= amount / 10,
        "the estimated fee is more than a tenth of the amount: wait for lower fees, or give --fee-rate"
    );
    let psbt = with_keys(unsigned, &inputs, descriptor, &funding)?;
    let [amount, fee] = [amount, fee].map(|amount| Amount::from(u128::from(amount.to_sat())));
    Ok(Some(Plan { psbt, amount, fee, fee_rate, notes }))
}

/// With its inputs' worth and its fee. It has one output, and so no change.
fn transaction(
    inputs: &[Sweepable],
    treasury: ScriptAddress,
    fee_rate: FeeRate,
    is_litecoin: bool,
) -> Result<(Transaction, bitcoin::Amount, bitcoin::Amount)> {
    let script_pubkey = treasury.script().to_owned();
    let weight = predict_weight(inputs.iter().map(|_| InputWeightPrediction::P2WPKH_MAX), [script_pubkey.len()]);
    let (amount, fee) = (inputs.iter().map(value).sum::<bitcoin::Amount>(), fee_for(weight, fee_rate)?);
    let dust = script_pubkey.minimal_non_dust() * if is_litecoin { 10 } else { 1 };
    let value = amount.checked_sub(fee).filter(|rest| *rest >= dust);
    let value = value.context("the fee would leave less than nodes relay: wait for more deposits, or lower fees")?;
    let input = |Sweepable { output, .. }: &Sweepable| TxIn {
        previous_output: bitcoin::OutPoint::new(Txid::from_raw_hash(digest(output.at.tx_hash)), output.at.vout as u32),
        sequence: Sequence::ENABLE_RBF_NO_LOCKTIME,
        ..TxIn::default()
    };
    let (input, output) = (inputs.iter().map(input).collect(), vec![TxOut { value, script_pubkey }]);
    Ok((Transaction { version: Version::TWO, lock_time: LockTime::ZERO, input, output }, amount, fee))
}

/// Adds what a signer with no node needs: each input's key, its path, and the transaction that shows its worth.
fn with_keys(
    unsigned: Transaction,
    inputs: &[Sweepable],
    descriptor: &Descriptor,
    funding: &HashMap<Hash, Transaction>,
) -> Result<Psbt> {
    let Descriptor { network, account, origin, branch } = descriptor;
    let (mut psbt, curve) = (Psbt::from_unsigned_tx(unsigned)?, Secp256k1::verification_only());
    let (master, to_account) = origin.clone().unwrap_or_else(|| (account.fingerprint(), DerivationPath::master()));
    psbt.xpub.extend(origin.clone().map(|origin| (*account, origin)));
    for (slot, input) in psbt.inputs.iter_mut().zip(inputs) {
        let path = branch.child(ChildNumber::from_normal_idx(input.index.try_into()?)?);
        let key = account.derive_pub(&curve, &path)?.public_key;
        let address = ScriptAddress::of_public_key(*network, &key.serialize());
        ensure!(address.key() == input.output.address, "the key at {path} does not own {}", input.output.at);
        slot.witness_utxo = Some(TxOut { value: value(input), script_pubkey: address.script().to_owned() });
        slot.non_witness_utxo = funding.get(&input.output.at.tx_hash).cloned();
        slot.bip32_derivation.insert(key, (master, to_account.extend(&path)));
    }
    Ok(psbt)
}

/// Nodes charge by whole virtual bytes.
fn fee_for(weight: Weight, rate: FeeRate) -> Result<bitcoin::Amount> {
    rate.fee_vb(weight.to_vbytes_ceil()).context("the fee rate is beyond all reason")
}

fn value(input: &Sweepable) -> bitcoin::Amount {
    bitcoin::Amount::from_sat(input.output.amount.0.saturating_to())
}
