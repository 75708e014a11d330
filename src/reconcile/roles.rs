//! What usual column names mean.

use strum::IntoEnumIterator;

use super::Kind;
use crate::table::{fold_name, without_unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Role {
    DepositId,
    TxHash,
    Chain,
    Address,
    User,
    Asset,
    /// Before `Amount`, so that "Amount (wei)" is taken for what it is.
    BaseUnits,
    Amount,
    Net,
    Fee,
    Status,
    Time,
}

impl Role {
    /// Best first. Case, spaces and punctuation do not matter.
    #[rustfmt::skip]
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::DepositId => &["deposit_id", "id", "external_id", "reference", "充值id", "充值单号"],
            Self::TxHash => &[
                "tx_hash", "transaction_hash", "txn_hash", "trans_hash", "txid", "hash", "transaction_id", "txn_id", "tx",
                "交易哈希", "交易hash", "交易哈希值", "哈希", "哈希值", "交易id", "交易雜湊",
            ],
            Self::Chain => &["chain", "network", "blockchain", "chain_name", "链", "网络", "公链", "主网", "链名称"],
            Self::Address => &[
                "address", "deposit_address", "to_address", "to", "recipient", "receiving_address", "recipient_address",
                "充值地址", "充币地址", "收款地址", "接收地址", "地址",
            ],
            Self::User => &[
                "user_id", "uid", "user", "customer_id", "member_id", "client_id", "account_id", "customer", "member",
                "用户id", "用户编号", "用户", "客户id", "客户编号", "客户号", "会员id", "用戶id",
            ],
            Self::Asset => &[
                "asset", "currency", "token_symbol", "symbol", "coin", "token", "ccy", "ticker", "asset_symbol",
                "currency_code", "币种", "资产", "代币", "货币", "货币种类", "幣種",
            ],
            Self::BaseUnits => &[
                "amount_raw", "raw_amount", "amount_wei", "value_wei", "amount_base_units", "base_units", "value_raw",
                "raw_value", "wei",
            ],
            Self::Amount => &[
                "amount", "gross_amount", "gross", "deposit_amount", "quantity", "qty", "token_value", "value", "amt",
                "value_in", "betrag", "金额", "充值金额", "交易金额", "充值数量", "充币数量", "数量", "入账金额", "金額", "數量",
            ],
            Self::Net => &["net", "net_amount", "净额", "到账金额", "到账数量", "实际到账"],
            Self::Fee => &["fee", "fees", "fee_amount", "手续费"],
            Self::Status => &["status"],
            Self::Time => &[
                "booked_at", "booking_time", "booking_date", "booked", "posted_at", "block_time", "credited_at", "datetime",
                "timestamp", "created_at", "create_time", "date", "time", "datum", "入账时间", "到账时间", "充值时间",
                "交易时间", "创建时间", "时间", "日期", "交易日期",
            ],
        }
    }

    pub fn of(column: &str) -> Option<Self> {
        let named = |name: String| Self::iter().find(|role| role.names().iter().any(|known| fold_name(known) == name));
        named(fold_name(column)).or_else(|| named(fold_name(without_unit(column))))
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::TxHash | Self::Address => Kind::Hex,
            Self::DepositId | Self::Chain | Self::Asset | Self::Status => Kind::Name,
            Self::User => Kind::Text,
            Self::BaseUnits | Self::Amount | Self::Net | Self::Fee => Kind::Number,
            Self::Time => Kind::Time,
        }
    }

    pub fn is_amount(self) -> bool {
        matches!(self, Self::BaseUnits | Self::Amount | Self::Net)
    }

    pub fn all_names() -> impl Iterator<Item = &'static str> {
        Self::iter().flat_map(Self::names).copied()
    }
}

/// Whether a column's unit shows that it is not the quantity of the asset, as in `Amount (USD)` or `Amount (fee)`.
pub fn is_valuation(column: &str) -> bool {
    const UNITS: &str = "local fiat fee 元 美元 人民币 aed ars aud bdt bgn bhd brl cad chf clp cny cnh cop czk dkk egp eur gbp \
        gel ghs hkd huf idr ils inr isk jpy kes krw kwd kzt lkr mad mxn myr ngn nok nzd pen php pkr pln qar rmb ron rsd \
        rub sar sek sgd thb try twd tzs uah ugx usd uzs ves vnd xaf xof zar";
    let unit = &column[without_unit(column).len()..];
    let mut words = unit.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    unit.contains(['$', '€', '£', '¥']) || words.any(|word| UNITS.split(' ').any(|known| known == word))
}
