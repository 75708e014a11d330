//! Over HTTP, against anvil.

use TransferKind::{Gas, Internal, Native, Token};
use chaintally::{
    config::Endpoint,
    evm::identify,
    model::{Amount, AssetId, ChainId},
};

use super::{stand_in::set_error, *};
use crate::support::{Anvil, Port, Proxy, TokenKind, ether};

fn rig(url: String, token: Address, mut settings: Value) -> Rig {
    settings["chain_id"] = json!(31_337);
    settings["assets"] = json!({"ETH": {"decimals": 18}, "USD": {"contract": token, "decimals": 6}});
    let chain = configured(vec![json!(url)], settings);
    Rig { source: EvmSource::new(&chain).unwrap(), chain }
}

#[tokio::test]
async fn every_way_of_reading_gives_the_same_transfers() {
    let anvil = Anvil::start().await;
    let (token, payer) = (anvil.deploy_token(TokenKind::Plain, 6).await, anvil.deploy_batch_payer().await);
    anvil.pay(ALICE, ether("1")).await;
    payer.pay_tokens(token, &[(ALICE, "2"), (ALICE, "2")]).await;
    payer.pay_under_revert(ALICE, ether("4")).await;
    payer.pay_native(&[(ALICE, ether("8"))]).await;
    anvil.pay_from(ALICE, STRANGER, U256::from(16)).await;

    let follow = async |refused: &'static [&'static str], settings| {
        let proxy = Proxy::to(&anvil);
        proxy.refuse(refused);
        let transfers = rig(proxy.url(), token.address, settings).follow().await.unwrap();
        transfers.into_iter().map(|transfer| Transfer { proven: false, ..transfer }).collect::<Vec<_>>()
    };
    let mut all = follow(&[], json!({})).await;
    assert_eq!(all.iter().map(|it| it.kind).collect::<Vec<_>>(), [Native, Token, Token, Internal, Gas, Native]);
    assert_eq!(follow(&["debug_"], json!({})).await, all);
    assert_eq!(follow(&["eth_getBlockReceipts"], json!({})).await, all);
    all.retain(|transfer| transfer.kind != Internal);
    assert_eq!(follow(&["debug_", "trace_"], json!({})).await, all);
    assert_eq!(follow(&["eth_getBlockReceipts"], json!({"source": "logs"})).await, all);
}

#[tokio::test]
async fn assets_are_checked_against_the_chain() {
    let anvil = Anvil::start().await;
    let prepare = async |token| rig(anvil.url(), token, json!({})).source.prepare().await;
    let eighteen = anvil.deploy_token(TokenKind::Plain, 18).await.address;
    let message = failure(prepare(eighteen).await, SourceError::Misconfigured);
    assert!(message.ends_with("has 18 decimals, not 6: set decimals = 18"), "{message}");
    assert!(failure(prepare(ALICE).await, SourceError::Misconfigured).contains("has no code"));
    prepare(anvil.deploy_batch_payer().await.address).await.expect("decimals() is optional");
}

#[tokio::test]
async fn balances_are_read_in_order_in_few_calls_and_within_the_gas_cap() {
    let anvil = Anvil::start().await;
    let (token, proxy) = (anvil.deploy_token(TokenKind::Silent, 6).await, Proxy::to(&anvil));
    token.pay(ALICE, "3").await;
    let block = anvil.pay(ALICE, U256::from(5)).await.block;
    anvil.pay(ALICE, U256::from(7)).await;
    let (source, usd) = (rig(proxy.url(), token.address, json!({})).source, AssetId::Token(token.address));
    let at = source.agreed(block).await.unwrap().at;
    let holdings = [(ALICE, usd), (STRANGER, usd), (ALICE, AssetId::Native)].repeat(500);
    let expected = Ok([3_000_000, 0, 5].map(Amount::from).repeat(500));

    proxy.take_calls();
    assert_eq!(source.balances(at, &holdings).await, expected);
    assert_eq!(proxy.take_calls().len(), 3);
    proxy.rewrite(|call, reply| {
        if call["params"][0]["data"].as_str().is_some_and(|data| data.len() > 20_000) {
            set_error(reply, -32000, "out of gas");
        }
    });
    assert_eq!(source.balances(at, &holdings).await, expected);
    assert_eq!(source.balances(at, &[(ALICE, AssetId::Token(STRANGER))]).await, Ok(vec![0.into()]), "not deployed");
}

#[tokio::test]
async fn state_that_a_node_has_pruned_is_told_apart() {
    let anvil = Anvil::with(&["--prune-history", "2"]).await;
    anvil.mine(20).await;
    let source = rig(anvil.url(), TOKEN, json!({})).source;
    let read = async |number| source.balances(source.agreed(number).await?.at, &[(ALICE, AssetId::Native)]).await;
    failure(read(2).await, SourceError::Pruned);
    assert_eq!(read(20).await, Ok(vec![Amount::ZERO]));
}

#[tokio::test]
async fn a_transaction_shows_unlisted_tokens_too() {
    let anvil = Anvil::start().await;
    let unlisted = anvil.deploy_token(TokenKind::Plain, 6).await;
    let paid = unlisted.pay(ALICE, "1").await;
    let source = rig(anvil.url(), TOKEN, json!({})).source;
    let mined = source.transaction(paid.hash).await.unwrap().unwrap();
    let assets: Vec<_> = mined.transfers.iter().map(|transfer| transfer.asset).collect();
    assert_eq!((mined.block.number, mined.succeeded), (paid.block, true));
    assert_eq!(assets, [AssetId::Native, AssetId::Token(unlisted.address)]);
    assert_eq!(source.transaction(ALICE.into_word()).await, Ok(None));
}

#[tokio::test]
async fn a_url_is_identified_or_its_failure_explained_without_it() {
    let (anvil, closed) = (Anvil::start().await, Port::reserve());
    anvil.mine(3).await;
    let at = |url: String| Endpoint::new("the endpoint".into(), url.parse().unwrap());
    assert_eq!(identify(&at(anvil.url())).await.unwrap(), (ChainId(31_337), 3));
    let error = identify(&at(format!("{}/secret-key", closed.url()))).await.unwrap_err().to_string();
    assert!(error.contains("refused") && !error.contains("secret") && !error.contains("127.0.0.1"), "{error}");
}
