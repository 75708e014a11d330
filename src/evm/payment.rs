//! A payment as a signed EIP-1559 transaction.

use alloy::{
    primitives::{Bytes, U256, keccak256},
    rlp::{self, Encodable},
    sol,
    sol_types::SolCall,
};
use k256::ecdsa::SigningKey;

use crate::model::{Address, AssetId, ChainId, GasPrice, Hash, Payment};

const TYPE: u8 = 2;

sol! {
    function transfer(address to, uint256 amount);
}

pub struct Transaction {
    pub chain: ChainId,
    pub nonce: u64,
    pub payment: Payment,
    pub gas_limit: u64,
    pub price: GasPrice,
}

impl Transaction {
    /// Its hash, and the bytes to send. Encoding it here spares a large dependency: alloy's consensus crate.
    pub fn sign(&self, key: &SigningKey) -> (Hash, Bytes) {
        let (to, value, data) = call_of(&self.payment);
        let no_access_list: Vec<Address> = Vec::new();
        let GasPrice { max, priority } = &self.price;
        let fields: [&dyn Encodable; 9] =
            [&self.chain.0, &self.nonce, priority, max, &self.gas_limit, &to, &value, &data, &no_access_list];
        let (signature, recovery) = key.sign_prehash_recoverable(&keccak256(envelope(&fields))[..]);
        let (r, s) = signature.split_bytes();
        let (y_parity, r, s) = (recovery.is_y_odd(), U256::from_be_slice(&r), U256::from_be_slice(&s));
        let signed = envelope(&[&fields[..], &[&y_parity, &r, &s]].concat());
        (keccak256(&signed), signed.into())
    }
}

/// The recipient, value and data of the call that makes the payment.
pub(super) fn call_of(payment: &Payment) -> (Address, U256, Bytes) {
    let Payment { to, asset, amount, .. } = *payment;
    match asset {
        AssetId::Native => (to, amount.0, Bytes::new()),
        AssetId::Token(contract) => (contract, U256::ZERO, transferCall { to, amount: amount.0 }.abi_encode().into()),
    }
}

fn envelope(fields: &[&dyn Encodable]) -> Vec<u8> {
    let mut bytes = vec![TYPE];
    rlp::encode_list::<_, dyn Encodable>(fields, &mut bytes);
    bytes
}
