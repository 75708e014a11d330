//! The contracts do what their headers say, on a real EVM.

use alloy::{
    primitives::{Address, Bytes, U256},
    sol_types::SolValue,
};
use serde_json::{Value, json};

use crate::support::{Anvil, TokenKind, creation_code, ether, units};

const ALICE: Address = Address::repeat_byte(0xa1);
const BOB: Address = Address::repeat_byte(0xb0);

async fn read_balances(anvil: &Anvil, token: Address, holders: &[Address]) -> Result<Vec<Option<U256>>, Value> {
    let code = creation_code("BalanceReader", &(token, holders).abi_encode_params());
    let output: Bytes = anvil.try_call("eth_call", json!([{"data": code}, "latest"])).await?;
    Ok(output.chunks(33).map(|entry| (entry[0] == 1).then(|| U256::from_be_slice(&entry[1..]))).collect())
}

#[tokio::test]
async fn the_reader_gives_native_and_token_balances() {
    let anvil = Anvil::start().await;
    let token = anvil.deploy_token(TokenKind::Silent, 6).await;
    token.pay(BOB, "2.5").await;
    let starts_like_forbidden_code = U256::from(0xef) << 248;
    anvil.set_balance(ALICE, starts_like_forbidden_code).await;

    let native = read_balances(&anvil, Address::ZERO, &[ALICE, BOB]).await.unwrap();
    assert_eq!(native, [Some(starts_like_forbidden_code), Some(U256::ZERO)]);
    let tokens = read_balances(&anvil, token.address, &[ALICE, BOB]).await.unwrap();
    assert_eq!(tokens, [Some(U256::ZERO), Some(units("2.5", 6))]);
}

#[tokio::test]
async fn the_reader_never_takes_a_failure_for_zero() {
    let anvil = Anvil::start().await;
    let (reverts, not_deployed_yet) = (anvil.deploy_batch_payer().await.address, BOB);
    assert_eq!(read_balances(&anvil, reverts, &[ALICE, BOB]).await.unwrap(), [None, None]);
    assert_eq!(read_balances(&anvil, not_deployed_yet, &[ALICE]).await.unwrap(), [Some(U256::ZERO)]);
}

#[tokio::test]
async fn the_reader_takes_744_holders_and_refuses_more() {
    let anvil = Anvil::start().await;
    let token = anvil.deploy_token(TokenKind::Plain, 18).await;
    token.pay(ALICE, "1").await;

    assert_eq!(read_balances(&anvil, token.address, &[ALICE; 744]).await.unwrap(), [Some(ether("1")); 744]);
    let refusal = read_balances(&anvil, token.address, &[ALICE; 745]).await.unwrap_err();
    assert!(refusal.to_string().contains("more than 744 holders"), "{refusal}");
}

#[tokio::test]
async fn only_real_payments_move_value() {
    let anvil = Anvil::start().await;
    let payer = anvil.deploy_batch_payer().await;
    payer.pay_native(&[(ALICE, ether("1")), (ALICE, ether("2"))]).await;
    payer.pay_under_revert(ALICE, ether("4")).await;
    payer.pay_by_self_destruct(ALICE, ether("8")).await;
    assert_eq!(anvil.balance(ALICE).await, ether("11"));

    for (kind, arrives) in [(TokenKind::Plain, "3"), (TokenKind::Silent, "3"), (TokenKind::False, "0")] {
        let token = anvil.deploy_token(kind, 6).await;
        payer.pay_tokens(token, &[(BOB, "1"), (BOB, "2")]).await;
        assert_eq!(token.balance(BOB).await, units(arrives, 6), "{kind:?}");
    }
}
