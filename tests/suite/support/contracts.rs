//! The contracts in `contracts/`, deployed on a node.

use std::fs;

use alloy::{
    primitives::{Address, Bytes, U256},
    sol,
    sol_types::{SolCall, SolValue},
};
use serde_json::json;

use super::{Anvil, Mined, PAYER, units};

sol! {
    function balanceOf(address holder) returns (uint256);
    function transfer(address to, uint256 amount);
    function mint(address to, uint256 amount);

    function payNative(address[] to, uint256[] amounts);
    function payTokens(address token, address[] to, uint256[] amounts);
    function payUnderRevert(address to);
    function payBySelfDestruct(address to);
}

/// What `transfer` returns.
#[derive(Clone, Copy, Debug)]
pub enum TokenKind {
    Plain,
    /// Nothing.
    Silent,
    /// False, having moved nothing.
    False,
    /// False, having moved the tokens.
    Modest,
    /// True, having kept a hundredth.
    Fee,
    /// True, unless the sender is frozen.
    Freezing,
}

/// A token of which `PAYER` holds a billion. Its methods take decimal amounts.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    anvil: &'a Anvil,
    pub address: Address,
    pub decimals: u8,
}

#[derive(Clone, Copy)]
pub struct BatchPayer<'a> {
    anvil: &'a Anvil,
    pub address: Address,
}

/// A contract's artifact, followed by its constructor's encoded arguments.
pub fn creation_code(name: &str, arguments: &[u8]) -> Bytes {
    let artifact = fs::read(format!("{}/contracts/artifacts/{name}.hex", env!("CARGO_MANIFEST_DIR"))).unwrap();
    [&alloy::hex::decode(artifact).unwrap(), arguments].concat().into()
}

impl Anvil {
    pub async fn deploy_token(&self, kind: TokenKind, decimals: u8) -> Token<'_> {
        let address = self.deploy(&format!("{kind:?}Token"), &U256::from(decimals).abi_encode()).await;
        Token { anvil: self, address, decimals }
    }

    pub async fn deploy_batch_payer(&self) -> BatchPayer<'_> {
        BatchPayer { anvil: self, address: self.deploy("BatchPayer", &[]).await }
    }

    async fn deploy(&self, name: &str, arguments: &[u8]) -> Address {
        let mined = self.send(json!({"data": creation_code(name, arguments)})).await;
        assert!(mined.succeeded, "{name} was not deployed");
        mined.created.unwrap()
    }

    async fn invoke(&self, from: Address, contract: Address, call: impl SolCall, wei: U256) -> Mined {
        self.send(json!({"from": from, "to": contract, "data": Bytes::from(call.abi_encode()), "value": wei})).await
    }
}

impl Token<'_> {
    pub async fn pay(&self, to: Address, amount: &str) -> Mined {
        self.pay_from(PAYER, to, amount).await
    }

    /// The sender needs coins for gas.
    pub async fn pay_from(&self, from: Address, to: Address, amount: &str) -> Mined {
        let call = transferCall { to, amount: units(amount, self.decimals) };
        self.anvil.invoke(from, self.address, call, U256::ZERO).await
    }

    pub async fn mint(&self, to: Address, amount: &str) -> Mined {
        self.anvil.invoke(PAYER, self.address, mintCall { to, amount: units(amount, self.decimals) }, U256::ZERO).await
    }

    pub async fn balance(&self, holder: Address) -> U256 {
        let data = Bytes::from(balanceOfCall { holder }.abi_encode());
        self.anvil.call("eth_call", json!([{"to": self.address, "data": data}, "latest"])).await
    }
}

impl BatchPayer<'_> {
    pub async fn pay_native(&self, payments: &[(Address, U256)]) -> Mined {
        let (to, amounts): (_, Vec<_>) = payments.iter().copied().unzip();
        let total = amounts.iter().sum();
        self.invoke(payNativeCall { to, amounts }, total).await
    }

    /// Mints itself the total in one transaction, and pays everyone in the next.
    pub async fn pay_tokens(&self, token: Token<'_>, payments: &[(Address, &str)]) -> Mined {
        let (to, amounts): (_, Vec<_>) =
            payments.iter().map(|(to, amount)| (*to, units(amount, token.decimals))).unzip();
        let mint = mintCall { to: self.address, amount: amounts.iter().sum() };
        self.anvil.invoke(PAYER, token.address, mint, U256::ZERO).await;
        self.invoke(payTokensCall { token: token.address, to, amounts }, U256::ZERO).await
    }

    /// Succeeds, and nothing arrives.
    pub async fn pay_under_revert(&self, to: Address, wei: U256) -> Mined {
        self.invoke(payUnderRevertCall { to }, wei).await
    }

    pub async fn pay_by_self_destruct(&self, to: Address, wei: U256) -> Mined {
        self.invoke(payBySelfDestructCall { to }, wei).await
    }

    async fn invoke(&self, call: impl SolCall, wei: U256) -> Mined {
        let mined = self.anvil.invoke(PAYER, self.address, call, wei).await;
        assert!(mined.succeeded, "the batch payer reverted");
        mined
    }
}
