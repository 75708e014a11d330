//! The logs that record a move of value.

use alloy::primitives::{U256, address, b256};

use super::{
    DecodeError,
    hex::{Data, Hex},
    mismatch,
    wire::Log,
};
use crate::{
    model::{Address, Hash},
    profile::NativeLogs,
};

/// `Transfer(address,address,uint256)`, which ERC-721 shares.
pub const TRANSFER_TOPIC: Hash = b256!("ddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef");
const POLYGON_TRANSFER_TOPIC: Hash = b256!("e6497e3ee548a3372136af2fcb0696db31fc6cf20260707645068bd3fe97f3c4");
const ZKSYNC_MINT_TOPIC: Hash = b256!("0f6798a560793a54c3bcfe86a93cde1e73087d944c0ea20544137d4121396885");

pub(super) const EIP_7708_EMITTER: Address = address!("fffffffffffffffffffffffffffffffffffffffe");
const POLYGON_EMITTER: Address = address!("0000000000000000000000000000000000001010");
const ZKSYNC_EMITTER: Address = address!("000000000000000000000000000000000000800a");
const ZKSYNC_BOOTLOADER: Address = address!("0000000000000000000000000000000000008001");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Move {
    pub from: Option<Address>,
    pub to: Address,
    pub value: U256,
}

/// ERC-721 has a fourth topic and no data.
pub(super) fn erc20(topics: &[Hex<Hash>], data: Data<'_>) -> Result<Option<Move>, DecodeError> {
    match topics {
        [Hex(TRANSFER_TOPIC), from, to] if data.len() == 32 => read(from, to, data).map(Some),
        _ => Ok(None),
    }
}

pub(super) fn native(style: NativeLogs, log: &Log<'_>) -> Result<Option<Move>, DecodeError> {
    match (style, log.address.0, log.topics.as_slice()) {
        (NativeLogs::Eip7708, EIP_7708_EMITTER, topics) => erc20(topics, log.data),
        // The client names the emitter as the token. The contract there logs its own `transfer` once more under
        // the same topic, naming the token on Ethereum.
        (NativeLogs::Polygon, POLYGON_EMITTER, [Hex(POLYGON_TRANSFER_TOPIC), token, from, to])
            if token.0 == POLYGON_EMITTER.into_word() =>
        {
            read(from, to, log.data).map(Some)
        }
        (NativeLogs::Zksync, ZKSYNC_EMITTER, [Hex(ZKSYNC_MINT_TOPIC), to]) => {
            Ok(Some(Move { from: None, ..read(to, to, log.data)? }).filter(|it| it.to != ZKSYNC_BOOTLOADER))
        }
        // Fees are paid to the bootloader in advance, and what it refunds is no deposit.
        (NativeLogs::Zksync, ZKSYNC_EMITTER, topics) => {
            Ok(erc20(topics, log.data)?.filter(|it| it.from != Some(ZKSYNC_BOOTLOADER) && it.to != ZKSYNC_BOOTLOADER))
        }
        _ => Ok(None),
    }
}

fn read(from: &Hex<Hash>, to: &Hex<Hash>, data: Data<'_>) -> Result<Move, DecodeError> {
    match data.first_word() {
        Some(value) => Ok(Move { from: Some(Address::from_word(from.0)), to: Address::from_word(to.0), value }),
        None => mismatch!("the amount in a transfer's log is not 32 bytes of hex"),
    }
}
