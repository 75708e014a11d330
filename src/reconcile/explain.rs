//! Says why a row has its outcome, from what the two files hold.

use std::sync::Arc;

use anyhow::Result;

use super::{
    Cause, Decimal, Item, Located, Outcome,
    mapping::Mapping,
    matching::{Finding, Suggestions, differing_fields},
    read::{Entry, RowReader, Source, Spot, Standing},
    roles::Role,
};
use crate::model::DepositState;

/// A spreadsheet keeps this many digits of a number. Written out in full, its float shows up to two more.
const SPREADSHEET_DIGITS: usize = 15;

pub struct Explainer<'a> {
    sources: &'a [Source],
    names: &'a [Arc<str>],
    mapping: &'a Mapping,
    suggestions: &'a Suggestions,
    readers: Vec<RowReader<'a>>,
}

impl<'a> Explainer<'a> {
    pub fn new(
        sources: &'a [Source],
        names: &'a [Arc<str>],
        mapping: &'a Mapping,
        suggestions: &'a Suggestions,
    ) -> Self {
        Self {
            sources,
            names,
            mapping,
            suggestions,
            readers: sources.iter().map(|source| RowReader::new(source, mapping)).collect(),
        }
    }

    pub fn item(&mut self, finding: &Finding, brief_matches: bool) -> Result<Item> {
        let is_brief = brief_matches && finding.is_exact_match();
        let mut locate = |spot: Spot| {
            let source = usize::from(spot.source);
            anyhow::Ok(Located { file: self.names[source].clone(), entry: self.readers[source].entry_at(spot)? })
        };
        let mut read = |spot: Option<Spot>| spot.filter(|_| !is_brief).map(&mut locate).transpose();
        let (chain, ledger) = (read(finding.chain)?, read(finding.ledger)?);
        let [deposit, booking] = [&chain, &ledger].map(|row| row.as_ref().map(|row| &row.entry));
        let differing: Vec<_> =
            deposit.zip(booking).into_iter().flat_map(|(a, b)| differing_fields(a, b, self.mapping)).collect();
        let (cause, explanation) = self.explain(finding, deposit, booking, &differing).unzip();
        let suggestion = finding.chain.xor(finding.ledger).and_then(|spot| self.suggestions.pairs.get(&spot));
        Ok(Item {
            outcome: finding.outcome,
            cause,
            explanation: explanation.unwrap_or_default(),
            deposit_id: deposit.or(booking).and_then(|entry| entry.deposit_id.clone()),
            suggestion: suggestion
                .map(|it| format!("{} has {}", self.locate(it.other.source, it.other.line), it.reason)),
            link: None,
            continued: finding.continued,
            chain,
            ledger,
            ledger_line: finding.ledger.map(|spot| spot.line),
            differing,
        })
    }

    fn explain(
        &self,
        finding: &Finding,
        deposit: Option<&Entry>,
        booking: Option<&Entry>,
        differing: &[usize],
    ) -> Option<(Cause, String)> {
        let said = |cause, text: &str| (cause, text.to_owned());
        Some(match (finding.outcome, deposit, booking) {
            (Outcome::Matched, ..) if finding.summed => said(Cause::Summed, "The sums of this key agree."),
            (Outcome::Matched, ..) if finding.tolerated => {
                said(Cause::WithinTolerance, "The values differ within their tolerance.")
            }
            (Outcome::Matched, ..) => return None,
            _ if finding.summed => {
                said(Cause::SumDiffers, "The rows of this key, each listed, add up to different sums.")
            }
            (Outcome::Duplicate, ..) => {
                let (source, line) = finding.original?;
                (Cause::CreditedTwice, format!("Credited twice: the same booking is in {}.", self.locate(source, line)))
            }
            (_, Some(&Entry { standing: Standing::Uncredited(state), .. }), booking) => {
                uncredited(state, booking.is_some())
            }
            (_, Some(_), Some(Entry { standing: Standing::Later, booked: Some(booked), .. })) => {
                (Cause::CutOff, format!("Booked at {}, after the cut-off.", booked.start))
            }
            (_, Some(_), Some(Entry { standing: Standing::Earlier, booked: Some(booked), .. })) => (
                Cause::OtherDay,
                format!("Booked at {}, before the window began: is the ledger's time zone right?", booked.start),
            ),
            (_, Some(deposit), Some(booking)) => {
                let mut reasons = differing.iter().map(|&field| self.difference(field, deposit, booking));
                let first = reasons.next()?;
                reasons.fold(first, |(cause, text), (_, more)| (cause, format!("{text} {more}")))
            }
            (_, Some(row), None) | (_, None, Some(row)) if !row.has_key(self.mapping) => {
                said(Cause::KeyMissing, "The row has no key, so nothing can match it.")
            }
            (_, Some(_), None) => said(Cause::NotBooked, "The ledger has no booking for it."),
            _ if finding.key_known => {
                said(Cause::NoSuchDeposit, "The chain has this key, but with no deposit left for this booking.")
            }
            _ if self.mapping.fields[0].role == Some(Role::TxHash) => {
                said(Cause::HashUnknown, "Hash unknown: no deposit has this transaction hash.")
            }
            _ => said(Cause::NoSuchDeposit, "No row of the chain side has this key."),
        })
    }

    fn difference(&self, field: usize, deposit: &Entry, booking: &Entry) -> (Cause, String) {
        if let (Some(received), Some(booked), true) =
            (deposit.amount, booking.amount, self.mapping.amount == Some(field))
        {
            return amount_difference(received, booked, [deposit.fee, booking.fee]);
        }
        let cause = match self.mapping.fields[field].role {
            Some(Role::User) => Cause::WrongUser,
            Some(Role::Asset) => Cause::WrongAsset,
            Some(Role::Address) => Cause::WrongAddress,
            Some(Role::Chain) => Cause::WrongChain,
            _ => Cause::ValueDiffers,
        };
        let subject = if cause == Cause::ValueDiffers { &self.mapping.fields[field].chain } else { cause.label() };
        (
            cause,
            format!(
                "{subject}: the ledger has {:.80?}, the chain {:.80?}.",
                booking.cells[field], deposit.cells[field]
            ),
        )
    }

    fn locate(&self, source: u16, line: u32) -> String {
        self.sources[usize::from(source)].table.locate(line).replace(": ", ", ")
    }
}

pub fn uncredited(state: DepositState, is_booked: bool) -> (Cause, String) {
    let (cause, what) = match state {
        DepositState::Pending => (Cause::StillConfirming, "is still confirming"),
        DepositState::Held => (Cause::Held, "is held for review"),
        DepositState::Rejected => (Cause::Rejected, "was rejected in review"),
        DepositState::Ignored => (Cause::BelowMinimum, "is below the minimum, and was ignored"),
        DepositState::Historical => (Cause::Historical, "is historical: it came before its address's cut-over block"),
        DepositState::Orphaned => (Cause::Reorged, "was reorged away before it was credited"),
        DepositState::Reversed => (Cause::Reorged, "was reorged away, and its credit reversed"),
        DepositState::Credited => (Cause::NotBooked, "is credited"),
    };
    (cause, if is_booked { format!("Booked, but the deposit {what}.") } else { format!("The deposit {what}.") })
}

fn amount_difference(received: Decimal, booked: Decimal, fees: [Option<Decimal>; 2]) -> (Cause, String) {
    let short = received - booked;
    let ((received_digits, received_last), (booked_digits, booked_last)) =
        (received.significand(), booked.significand());
    // It is the amount received, with fewer digits.
    let lost_below = |kept: usize| {
        let last_kept = booked_last + booked_digits.len() as i32 - kept as i32;
        received_digits.len() > booked_digits.len()
            && booked != Decimal::ZERO
            && short.abs() < Decimal::power_of_ten(last_kept)
    };
    let (cause, text) = if fees.iter().flatten().any(|fee| fee.abs() == short) {
        (Cause::FeeDeducted, format!("the ledger books the amount less the fee of {short}"))
    } else if fees.contains(&Some(-short)) {
        (Cause::FeeNotDeducted, format!("the ledger books the amount with its fee of {}", -short))
    } else if booked == -received {
        (Cause::WrongSign, "the ledger books the amount with the other sign".into())
    } else if booked_digits == received_digits && (booked > Decimal::ZERO) == (received > Decimal::ZERO) {
        (Cause::PowerOfTen, format!("the ledger books 10^{} times the amount", booked_last - received_last))
    } else if booked_digits.len().max(received_digits.len()) > SPREADSHEET_DIGITS
        && booked_digits.len() <= SPREADSHEET_DIGITS + 2
        && (lost_below(SPREADSHEET_DIGITS) || is_float_noise(received, booked))
    {
        (
            Cause::DigitsLost,
            format!(
                "only the first {SPREADSHEET_DIGITS} digits are right, which is all that a spreadsheet keeps of a number"
            ),
        )
    } else if booked_last < 0 && lost_below(booked_digits.len()) {
        (Cause::Rounded, format!("the ledger keeps {} decimals of the amount", -booked_last))
    } else {
        (
            Cause::AmountDiffers,
            format!("the ledger books {} {}", short.abs(), if short > Decimal::ZERO { "less" } else { "more" }),
        )
    };
    (cause, format!("{}: {text}.", cause.label()))
}

/// As in 0.30000000000000004 for 0.3.
fn is_float_noise(received: Decimal, booked: Decimal) -> bool {
    let (digits, last) = received.significand();
    let last_kept = last + digits.len() as i32 - SPREADSHEET_DIGITS as i32;
    digits.len() < SPREADSHEET_DIGITS && (received - booked).abs() < Decimal::power_of_ten(last_kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_amount_is_put_down_to_its_likely_cause() {
        for (received, booked, cause) in [
            ("100", "99.5", Cause::FeeDeducted),
            ("99.5", "100", Cause::FeeNotDeducted),
            ("12.5", "-12.5", Cause::WrongSign),
            ("12.5", "12500000", Cause::PowerOfTen),
            ("7.654519064075202005", "7.6545190640752", Cause::DigitsLost),
            ("1.922339758513678163", "1.9223397585136781", Cause::DigitsLost),
            ("0.3", "0.30000000000000004", Cause::DigitsLost),
            ("7.654519064075202005", "7.65451906", Cause::Rounded),
            ("1.922339758513678163", "1.922339758513678164", Cause::AmountDiffers),
            ("120", "100", Cause::AmountDiffers),
            ("0.25", "0", Cause::AmountDiffers),
        ] {
            let found =
                amount_difference(received.parse().unwrap(), booked.parse().unwrap(), ["0.5".parse().ok(), None]);
            assert_eq!(found.0, cause, "{received} booked as {booked}");
        }
    }
}
