//! What a project has booked. A deposit is written as one line, such as "alice 1.5 ETH credited".

use std::collections::BTreeMap;

use alloy::primitives::I256;
use serde_json::Value;

use super::{Project, assert_says, wait_until};

pub const NO_DEPOSITS: &[&str] = &[];

impl Project {
    /// The deposits are these, in any order, and balances, ledger and outbox all agree with them.
    pub async fn expect(&self, expected: &[impl AsRef<str>]) {
        let deposits = self.deposits().await;
        assert_eq!(lines(&deposits), sorted(expected));

        let credited: Vec<_> = deposits.iter().filter(|deposit| deposit["status"] == "credited").collect();
        let owed = totals(credited.iter().map(|d| format!("{} {}", text(d, "user_id"), text(d, "amount_raw"))));
        let balances = "SELECT user_id || ' ' || available FROM user_account";
        assert_eq!(totals(self.database.query(balances).await), owed, "balances");
        let entries = "SELECT user_id || ' ' || amount FROM ledger_entry WHERE credit = 'available'
            UNION ALL SELECT user_id || ' -' || amount FROM ledger_entry WHERE debit = 'available'";
        assert_eq!(totals(self.database.query(entries).await), owed, "ledger entries");

        let events = "SELECT subject || ' 1' FROM local_message WHERE type = 'deposit.credited'
            UNION ALL SELECT subject || ' -1' FROM local_message WHERE type = 'deposit.reversed'";
        let once_each = totals(credited.iter().map(|deposit| format!("{} 1", text(deposit, "id"))));
        assert_eq!(totals(self.database.query(events).await), once_each, "events");

        let miscounted =
            "SELECT status || ' 1' FROM deposit_record UNION ALL SELECT status || ' ' || -deposits FROM deposit_count";
        assert_eq!(totals(self.database.query(miscounted).await), BTreeMap::new(), "counts");
    }

    /// `expect`, once a running service has got there.
    pub async fn eventually(&self, expected: &[impl AsRef<str>]) {
        let wanted = sorted(expected);
        wait_until(&format!("{wanted:?}"), async || lines(&self.deposits().await) == wanted).await;
        self.expect(expected).await;
    }

    /// Runs `sync`, then `expect`.
    pub async fn sync_to(&self, expected: &[impl AsRef<str>]) {
        self.ok("sync").await;
        self.expect(expected).await;
    }

    /// The last block scanned on the chain "local", or 0.
    pub async fn cursor(&self) -> u64 {
        let sql = "SELECT CAST(COALESCE(MAX(cursor_number), 0) AS TEXT) FROM chain WHERE name = 'local'";
        self.database.query(sql).await[0].parse().unwrap()
    }

    pub async fn wait_for_block(&self, number: u64) {
        wait_until(&format!("block {number} to be scanned"), async || self.cursor().await >= number).await;
    }

    /// The kinds of the open alerts.
    pub async fn alerts(&self) -> Vec<String> {
        self.database.query("SELECT kind FROM open_alert ORDER BY kind").await
    }

    pub async fn wait_for_alert(&self, kind: &str) {
        wait_until(&format!("the alert {kind}"), async || self.alerts().await.iter().any(|open| open == kind)).await;
    }

    /// The command fails with one line that has these parts, and changes nothing stored.
    pub async fn refuses(&self, arguments: &str, parts: &[&str]) -> String {
        let before = self.stored().await;
        let message = self.fails(arguments).await;
        assert_says(&message, parts);
        assert_eq!(message.lines().count(), 1, "{message}");
        assert_eq!(self.stored().await, before, "after {message}");
        message
    }

    async fn stored(&self) -> Vec<String> {
        let sql = "SELECT chain_id || name || COALESCE(wallet, '') || COALESCE(cursor_hash, '') || COALESCE(scope, '')
                FROM chain
            UNION ALL SELECT asset || symbol || decimals FROM asset
            UNION ALL SELECT fingerprint || next_index FROM wallet
            UNION ALL SELECT address || user_id FROM deposit_address
            UNION ALL SELECT id || version FROM deposit_record
            UNION ALL SELECT reference || amount FROM ledger_entry
            ORDER BY 1";
        self.database.query(sql).await
    }
}

fn lines(deposits: &[Value]) -> Vec<String> {
    let line = |deposit| ["user_id", "amount", "asset", "status"].map(|field| text(deposit, field)).join(" ");
    sorted(&deposits.iter().map(line).collect::<Vec<_>>())
}

fn text<'a>(deposit: &'a Value, field: &str) -> &'a str {
    deposit[field].as_str().unwrap_or_else(|| panic!("no {field} in {deposit}"))
}

fn sorted(lines: &[impl AsRef<str>]) -> Vec<String> {
    let mut lines: Vec<String> = lines.iter().map(|line| line.as_ref().into()).collect();
    lines.sort();
    lines
}

/// Adds up "KEY NUMBER" lines, leaving out what comes to zero.
fn totals(lines: impl IntoIterator<Item = String>) -> BTreeMap<String, I256> {
    let mut totals = BTreeMap::<String, I256>::new();
    for line in lines {
        let (key, number) = line.rsplit_once(' ').unwrap();
        *totals.entry(key.into()).or_default() += number.parse::<I256>().unwrap();
    }
    totals.retain(|_, total| !total.is_zero());
    totals
}
