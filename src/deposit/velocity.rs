//! Counts recent deposits to and from each address, by block time.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use crate::{
    config::{Policy, Velocity},
    model::{Address, AssetId, Deposit},
};

/// Block times in order, for each asset, end of the transfer and address.
#[derive(Default)]
pub(super) struct Traffic(HashMap<(AssetId, &'static str, Address), Times>);

/// Dust is kept apart, so that a spray of it cannot get a real deposit held.
#[derive(Default)]
struct Times {
    real: Vec<Timestamp>,
    dust: Vec<Timestamp>,
}

impl Velocity {
    /// Deposits after this time are within the window that ends at `end`.
    pub(super) fn window_start(self, end: Timestamp) -> Timestamp {
        end.checked_sub(SignedDuration::from_secs(self.window_seconds.get().into())).unwrap_or(Timestamp::MIN)
    }
}

impl Traffic {
    pub fn add(&mut self, deposit: &Deposit, policy: &Policy) {
        for (end, address, _) in limited_ends(deposit, policy) {
            let times = self.0.entry((deposit.asset, end, address)).or_default();
            let times = if deposit.amount <= policy.dust { &mut times.dust } else { &mut times.real };
            times.insert(times.partition_point(|time| *time <= deposit.block_time), deposit.block_time);
        }
    }

    /// The limit that this deposit would be one too many for, in words.
    pub fn exceeded_by(&self, deposit: &Deposit, policy: &Policy) -> Option<String> {
        limited_ends(deposit, policy).find_map(|(end, address, limit)| {
            let times = self.0.get(&(deposit.asset, end, address))?;
            let (start, now) = (limit.window_start(deposit.block_time), deposit.block_time);
            let count =
                |times: &[Timestamp]| times.partition_point(|t| *t <= now) - times.partition_point(|t| *t <= start);
            let earlier = count(&times.real) + if deposit.amount <= policy.dust { count(&times.dust) } else { 0 };
            let Velocity { deposits, window_seconds } = limit;
            let address = if address == deposit.address { deposit.spelled_address() } else { address.into() };
            (earlier >= deposits.get() as usize)
                .then(|| format!("more than {deposits} deposits {end} {address} in {window_seconds} seconds"))
        })
    }
}

/// The deposit's recipient and sender, where the policy limits them.
pub(super) fn limited_ends(
    deposit: &Deposit,
    policy: &Policy,
) -> impl Iterator<Item = (&'static str, Address, Velocity)> {
    let ends = [("to", Some(deposit.address), policy.max_to_address), ("from", deposit.from, policy.max_from_address)];
    ends.into_iter().filter_map(|(end, address, limit)| Some((end, address?, limit?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deposit::policy::tests::deposit;

    #[test]
    fn the_window_slides_and_dust_holds_only_dust() {
        let limit = Velocity { deposits: 2.try_into().unwrap(), window_seconds: 60.try_into().unwrap() };
        let policy = Policy { max_to_address: Some(limit), dust: 5.into(), ..Policy::default() };
        let mut traffic = Traffic::default();
        let held = [(0, 1), (1, 1), (2, 1), (3, 100), (4, 100), (62, 100), (123, 100)].map(|(second, amount)| {
            let deposit = Deposit { block_time: Timestamp::from_second(second).unwrap(), ..deposit(amount) };
            let held = traffic.exceeded_by(&deposit, &policy).is_some();
            traffic.add(&deposit, &policy);
            held
        });
        assert_eq!(held, [false, false, true, false, false, true, false]);
    }
}
