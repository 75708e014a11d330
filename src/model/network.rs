//! The networks of the Bitcoin family, and what tells them apart.

use alloy::primitives::b256;
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::{ChainId, Hash};

/// Their order numbers their chain ids, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, strum::Display, strum::EnumIter, strum::FromRepr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Network {
    Bitcoin,
    BitcoinTestnet,
    BitcoinTestnet4,
    BitcoinSignet,
    BitcoinRegtest,
    Litecoin,
    LitecoinTestnet,
    LitecoinRegtest,
}

use Network::*;

/// These networks have no chain id of their own. Ours lie above those that EVM wallets accept, and are exact in JSON.
const FIRST_CHAIN_ID: u64 = 9_000_000_000_000_000;

impl Network {
    pub const DECIMALS: u8 = 8;

    pub fn chain_id(self) -> ChainId {
        ChainId(FIRST_CHAIN_ID + self as u64)
    }

    pub fn with_genesis(hash: Hash) -> Option<Self> {
        Self::iter().find(|network| network.genesis() == hash)
    }

    pub fn genesis(self) -> Hash {
        match self {
            Bitcoin => b256!("000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f"),
            BitcoinTestnet => b256!("000000000933ea01ad0ee984209779baaec3ced90fa3f408719526f8d77f4943"),
            BitcoinTestnet4 => b256!("00000000da84f2bafbbc53dee25a72ae507ff4914b867c565be350b0da8bf043"),
            BitcoinSignet => b256!("00000008819873e925422c1ff0f99f7cc9bbb232af63a077a480a3633bee1ef6"),
            BitcoinRegtest => b256!("0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206"),
            Litecoin => b256!("12a765e31ffd4059bada1e25190f6e98c99d9714d334efa41a195a7e7e04bfe2"),
            LitecoinTestnet => b256!("4966625a4b2851d9fdee139e56211a0d88575f59ed816ff5e6a63deb4e3e29a0"),
            LitecoinRegtest => b256!("530827f38f93b43ed12af0b3ad25a288dc02ed74d6d7857862df51fc56c416f9"),
        }
    }

    pub fn is_litecoin(self) -> bool {
        matches!(self, Litecoin | LitecoinTestnet | LitecoinRegtest)
    }

    pub fn is_mainnet(self) -> bool {
        matches!(self, Bitcoin | Litecoin)
    }

    /// BIP84's first account.
    pub fn deposit_account(self) -> &'static str {
        match self {
            Bitcoin => "m/84'/0'/0'",
            Litecoin => "m/84'/2'/0'",
            _ => "m/84'/1'/0'",
        }
    }

    /// Of BIP21 links.
    pub fn uri_scheme(self) -> &'static str {
        if self.is_litecoin() { "litecoin" } else { "bitcoin" }
    }

    pub(super) fn bech32_prefix(self) -> &'static str {
        match self {
            Bitcoin => "bc",
            BitcoinTestnet | BitcoinTestnet4 | BitcoinSignet => "tb",
            BitcoinRegtest => "bcrt",
            Litecoin => "ltc",
            LitecoinTestnet => "tltc",
            LitecoinRegtest => "rltc",
        }
    }

    /// The version bytes of base58 addresses: for a key's hash, and for a script's. Litecoin still takes Bitcoin's.
    pub(super) fn base58_versions(self) -> (u8, &'static [u8]) {
        match self {
            Bitcoin => (0, &[5]),
            Litecoin => (48, &[50, 5]),
            LitecoinTestnet | LitecoinRegtest => (111, &[58, 196]),
            _ => (111, &[196]),
        }
    }
}

impl ChainId {
    /// Absent for an EVM chain.
    pub fn network(self) -> Option<Network> {
        Network::from_repr(self.0.checked_sub(FIRST_CHAIN_ID)?.try_into().ok()?)
    }

    /// The hash of a block or a transaction as this chain's explorers show it.
    pub fn spell(self, hash: Hash) -> String {
        self.respell(&hash.to_string()).into()
    }

    /// The same for a hash that is written with `0x`.
    pub fn respell(self, hash: &str) -> &str {
        if self.network().is_some() { &hash[2..] } else { hash }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Profile;

    #[test]
    fn each_network_has_its_id_and_its_profile() {
        for network in Network::iter() {
            assert_eq!(network.chain_id().network(), Some(network));
            assert_eq!(Profile::of(network.chain_id()).unwrap().name, network.to_string());
        }
        assert_eq!(ChainId(1).network(), None);
    }

    #[test]
    fn bitcoins_genesis_hashes_are_those_of_the_blocks() {
        use bitcoin::Network as Theirs;
        for (ours, theirs) in [
            (Bitcoin, Theirs::Bitcoin),
            (BitcoinTestnet, Theirs::Testnet),
            (BitcoinTestnet4, Theirs::Testnet4),
            (BitcoinSignet, Theirs::Signet),
            (BitcoinRegtest, Theirs::Regtest),
        ] {
            let genesis = bitcoin::constants::genesis_block(theirs).block_hash();
            assert_eq!(ours.chain_id().spell(ours.genesis()), genesis.to_string());
        }
    }
}
