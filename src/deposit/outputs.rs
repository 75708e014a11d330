//! The Bitcoin family's outputs: which are ours, which a batch of blocks spends, and which are only change.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::Sighting;
use crate::{
    model::{
        Address, Amount, AssetId, ChainId, Direction, Hash, Movement, OutPoint, Output, ScriptAddress, Span, Spend,
        Transfer, TransferKind,
    },
    store::{
        self, Tx,
        outputs::{Origin, OurOutput},
    },
    treasury::{self, Consolidation},
};

/// A transaction that spends outputs of ours, which the books did not know.
struct Outflow {
    tx_hash: Hash,
    block_number: u64,
    /// Less openings, which `custody` never held.
    spent: Vec<Output>,
    /// Of outputs whose spend an earlier scan has booked.
    given_before: Amount,
    has_other_inputs: bool,
    change: Amount,
}

/// Stores the sightings' outputs and the spans' spends. It adds a sighting for each spend, takes the deposit from
/// each that is change, and books the sweeps.
pub async fn track(tx: &mut Tx, chain: ChainId, spans: &[Span], sightings: &mut Vec<Sighting>) -> Result<()> {
    if chain.network().is_none() {
        return Ok(());
    }
    let funding: Vec<_> = spans.iter().flat_map(|span| &span.spends).map(|spend| spend.spent.tx_hash).collect();
    let stored = store::outputs::of_transactions(tx, chain, &funding).await?;
    let mut books = Books::new(stored, sightings);
    let transactions = spans.iter().flat_map(|span| span.spends.chunk_by(|a, b| a.tx_hash == b.tx_hash));
    let outflows: Vec<_> = transactions.filter_map(|inputs| books.apply(inputs, sightings)).collect();

    let changed: Vec<_> = books.changed.iter().map(|at| books.outputs[at]).collect();
    store::outputs::save(tx, chain, &changed).await?;
    store::outputs::add_payers(tx, &Vec::from_iter(books.payers)).await?;
    if !outflows.is_empty() {
        let known = store::outputs::treasuries(tx).await?.into_iter();
        let treasuries: Vec<_> = known.filter(|(of, _)| *of == chain).map(|(_, treasury)| treasury).collect();
        treasury::book_mined(tx, chain, &sweeps(outflows, spans, &treasuries)).await?;
    }
    Ok(())
}

/// The outputs that a batch touches. Nothing here does I/O.
struct Books {
    outputs: HashMap<OutPoint, OurOutput>,
    changed: BTreeSet<OutPoint>,
    /// Each transaction's new outputs, and where their sightings are.
    arrivals: HashMap<Hash, Vec<(usize, Output)>>,
    payers: BTreeSet<(Hash, Address)>,
}

impl Books {
    fn new(stored: Vec<OurOutput>, sightings: &[Sighting]) -> Self {
        let outputs = stored.into_iter().map(|ours| (ours.output.at, ours)).collect();
        let mut books = Self { outputs, changed: BTreeSet::new(), arrivals: HashMap::new(), payers: BTreeSet::new() };
        for (place, Sighting { movement, .. }) in sightings.iter().enumerate() {
            let Movement { tx_hash: Some(tx_hash), ordinal, block_number, address, amount, .. } = *movement else {
                continue;
            };
            let output = Output { at: OutPoint { tx_hash, vout: ordinal }, block_number, address, amount };
            books.outputs.entry(output.at).or_insert(OurOutput::unspent(output, Origin::Deposit));
            books.changed.insert(output.at);
            books.arrivals.entry(tx_hash).or_default().push((place, output));
        }
        books
    }

    /// Takes one transaction's inputs.
    fn apply(&mut self, inputs: &[Spend], sightings: &mut Vec<Sighting>) -> Option<Outflow> {
        let Spend { tx_hash, block_number, .. } = inputs[0];
        let (mut funding, mut spent, mut spent_before) = (Vec::new(), Vec::new(), Vec::new());
        for (input, ordinal) in inputs.iter().zip(0..) {
            let Some(ours) = self.outputs.get_mut(&input.spent) else { continue };
            funding.push(ours.output);
            if ours.origin.is_in_custody() {
                if ours.spent_by.is_none() { &mut spent } else { &mut spent_before }.push(ours.output);
            }
            if ours.spent_by.is_none() {
                (ours.spent_in_block, ours.spent_by) = (Some(block_number), Some(tx_hash));
                self.changed.insert(input.spent);
                let movement = Movement {
                    block_number,
                    tx_hash: Some(tx_hash),
                    address: ours.output.address,
                    asset: AssetId::Native,
                    direction: Direction::Out,
                    ordinal,
                    kind: TransferKind::Native,
                    counterparty: None,
                    amount: ours.output.amount,
                };
                sightings.push(Sighting { movement, deposit: None });
            }
        }
        let mut change = Amount::ZERO;
        if let Some(arrivals) = self.arrivals.remove(&tx_hash) {
            let funders: BTreeSet<_> = funding.iter().map(|output| output.address).collect();
            let payers = inputs.iter().filter_map(|input| input.payer).chain(funders.iter().copied());
            self.payers.extend(payers.map(|payer| (tx_hash, payer)));
            // An input that shows no address may be that of a Taproot recipient, taking its change.
            if inputs.iter().any(|input| input.payer.is_none() && !self.outputs.contains_key(&input.spent)) {
                let deposits = arrivals.iter().filter_map(|(place, _)| sightings[*place].deposit.as_ref());
                let taproot = deposits.filter(|it| {
                    it.kind == TransferKind::Native && it.spelling.is_some_and(|it| it.script().is_p2tr())
                });
                self.payers.extend(taproot.map(|deposit| (tx_hash, deposit.address)));
            }
            let returned: Vec<_> = arrivals.iter().filter(|(_, output)| funders.contains(&output.address)).collect();
            let worth = total(returned.iter().map(|(_, output)| output.amount));
            // If more came back than we gave, somebody else paid too. Those stay deposits, which policy holds.
            if worth <= total(funding.iter().map(|output| output.amount)) {
                change = worth;
                let origin =
                    if spent.is_empty() && spent_before.is_empty() { Origin::OldChange } else { Origin::Change };
                for (place, output) in returned {
                    sightings[*place].deposit = None;
                    self.outputs.entry(output.at).and_modify(|ours| ours.origin = origin);
                }
            }
        }
        let has_other_inputs = spent.len() + spent_before.len() < inputs.len();
        let given_before = total(spent_before.iter().map(|output| output.amount));
        (!spent.is_empty()).then_some(Outflow { tx_hash, block_number, spent, given_before, has_other_inputs, change })
    }
}

/// The outflows that pay a treasury.
fn sweeps(outflows: Vec<Outflow>, spans: &[Span], treasuries: &[ScriptAddress]) -> Vec<Consolidation> {
    let mut paid: HashMap<_, Vec<&Transfer>> = outflows.iter().map(|it| (Some(it.tx_hash), Vec::new())).collect();
    for transfer in spans.iter().flat_map(|span| &span.blocks).flat_map(|block| &block.transfers) {
        paid.entry(transfer.tx_hash).and_modify(|outputs| outputs.push(transfer));
    }
    let sweep = |Outflow { tx_hash, block_number, spent, given_before, has_other_inputs, change }| {
        let outputs = &paid[&Some(tx_hash)];
        let paid_to = |key| total(outputs.iter().filter(|it| it.to == Some(key)).map(|it| it.amount));
        let treasury = *treasuries.iter().max_by_key(|treasury| paid_to(treasury.key()))?;
        let given = total(spent.iter().map(|output| output.amount));
        let all_given = given.saturating_add(given_before);
        let received_of = |given: Amount| paid_to(treasury.key()).min(given.saturating_sub(change));
        let received = received_of(all_given).saturating_sub(received_of(given_before));
        // What others' inputs were worth is not known, and so neither is the fee.
        let fee = if has_other_inputs {
            Amount::ZERO
        } else {
            all_given.saturating_sub(total(outputs.iter().map(|it| it.amount)))
        };
        let mut sources = BTreeMap::<_, Amount>::new();
        for output in spent {
            let sum = sources.entry(output.address).or_default();
            *sum = sum.saturating_add(output.amount);
        }
        (!received.is_zero()).then_some(Consolidation { tx_hash, block_number, sources, treasury, received, fee })
    };
    outflows.into_iter().filter_map(sweep).collect()
}

fn total(amounts: impl Iterator<Item = Amount>) -> Amount {
    amounts.fold(Amount::ZERO, Amount::saturating_add)
}
