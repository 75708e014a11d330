//! Issuing and importing deposit addresses.

use std::collections::BTreeSet;

use alloy::primitives::Address;
use futures_util::future::join_all;

use crate::support::{Anvil, Engine, Project, Proxy, derived, ether};

on_both_engines!(
    concurrent_processes_give_each_user_one_address,
    an_address_made_while_blocks_are_prefetched_is_watched,
    an_imported_address_is_credited_from_its_cut_over,
    an_import_behind_the_follower_is_caught_up,
    an_import_with_a_conflicting_owner_is_refused_whole,
    issuing_skips_imported_addresses,
    a_payment_on_the_wrong_network_is_seen,
);

const OLD_ADDRESS: Address = Address::repeat_byte(0x01);

/// The deepest xpub of BIP32's test vectors 1 to 4, and its children 0/0 and 0/1 as ethers derives them from the
/// vector's seed, through the private keys.
const VECTORS: [(&str, [&str; 2]); 4] = [
    (
        "xpub6H1LXWLaKsWFhvm6RVpEL9P4KfRZSW7abD2ttkWP3SSQvnyA8FSVqNTEcYFgJS2UaFcxupHiYkro49S8yGasTvXEYBVPamhGW6cFJodrTHy",
        ["0x2c81293A91436053E346dB5a2A15b864d3259Bf5", "0x82B426a6fA11Ef4A5286ff087E8eD0D74Bbb5F58"],
    ),
    (
        "xpub6FnCn6nSzZAw5Tw7cgR9bi15UV96gLZhjDstkXXxvCLsUXBGXPdSnLFbdpq8p9HmGsApME5hQTZ3emM2rnY5agb9rXpVGyy3bdW6EEgAtqt",
        ["0xFe05393731755746792C7898fEa291677c72336b", "0x3D354A13bb077f15E31e02Bf169C103aa60Af90a"],
    ),
    (
        "xpub68NZiKmJWnxxS6aaHmn81bvJeTESw724CRDs6HbuccFQN9Ku14VQrADWgqbhhTHBaohPX4CjNLf9fq9MYo6oDaPPLPxSb7gwQN3ih19Zm4Y",
        ["0x21094C1DffB0614fABbf07941C66E1F76857e35F", "0xD24786932e07E5Ef219D38Ce491114b4D7E53871"],
    ),
    (
        "xpub6BJA1jSqiukeaesWfxe6sNK9CCGaujFFSJLomWHprUL9DePQ4JDkM5d88n49sMGJxrhpjazuXYWdMf17C9T5XnxkopaeS7jGk1GyyVziaMt",
        ["0x3d96621dcF9318Ee5C2B52e1891C3ad46162C74e", "0xA3A24c102dD2dDAF8ec2Dc8b728593358B5F6651"],
    ),
];

#[tokio::test]
async fn the_bip32_vectors_hold() {
    let anvil = Anvil::start().await;
    for (xpub, addresses) in VECTORS {
        let project = Project::empty(Engine::Sqlite).await;
        project.add_chain("local", &anvil).await;
        project.set("chains.local.xpub", xpub);
        project.ok("init").await;
        for (user, address) in ["alice", "bob"].into_iter().zip(addresses) {
            assert_eq!(project.ok(&format!("address new {user} --chain local")).await, format!("{address}\n"));
        }
    }
}

async fn concurrent_processes_give_each_user_one_address(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let users: Vec<_> = (0..24).map(|process| format!("user{}", process % 8)).collect();

    let addresses = join_all(users.iter().map(|user| project.address(user))).await;

    assert_eq!(users.iter().zip(&addresses).collect::<BTreeSet<_>>().len(), 8, "a user got two addresses");
    assert_eq!(BTreeSet::from_iter(addresses), (0..8).map(derived).collect());
}

async fn an_address_made_while_blocks_are_prefetched_is_watched(engine: Engine) {
    let anvil = Anvil::start().await;
    let (project, proxy) = (Project::following(&anvil, engine).await, Proxy::to(&anvil));
    project.set("chains.local.rpc", [proxy.url()]);
    project.address("alice").await;
    anvil.pay(derived(0), ether("1")).await;
    anvil.mine(150).await;
    anvil.pay(derived(1), ether("2")).await;

    // The follower has read the addresses and waits for its first block, with later ones already fetched.
    proxy.hold(|call| {
        call["method"] == "eth_getBlockByNumber" && call["params"][0] == "0x1" && call["params"][1] == true
    });
    let _service = project.run().await;
    proxy.wait_until_holding().await;
    assert_eq!(project.address("bob").await, derived(1));
    proxy.release();

    project.eventually(&["alice 1 ETH credited", "bob 2 ETH credited"]).await;
}

async fn an_imported_address_is_credited_from_its_cut_over(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    anvil.pay(OLD_ADDRESS, ether("1")).await;
    let cut_over = anvil.pay(OLD_ADDRESS, ether("2")).await.block;

    project.import("olga", OLD_ADDRESS, cut_over).await;
    project.import("olga", OLD_ADDRESS, cut_over).await;

    project.sync_to(&["olga 1 ETH historical", "olga 2 ETH credited"]).await;
}

async fn an_import_behind_the_follower_is_caught_up(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    anvil.pay(OLD_ADDRESS, ether("1")).await;
    let cut_over = anvil.pay(OLD_ADDRESS, ether("2")).await.block;
    let _service = project.run().await;
    project.wait_for_block(cut_over).await;

    project.import("olga", OLD_ADDRESS, cut_over).await;
    anvil.pay(OLD_ADDRESS, ether("4")).await;

    project.eventually(&["olga 2 ETH credited", "olga 4 ETH credited"]).await;
}

async fn an_import_with_a_conflicting_owner_is_refused_whole(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let issued = project.address("alice").await;
    project.import("olga", OLD_ADDRESS, 1).await;
    let new = Address::repeat_byte(0x02);

    for taken in [issued, OLD_ADDRESS, new] {
        project.write("more.csv", format!("user_id,address\nnina,{new}\nmallory,{taken}\n"));
        let import = "address import more.csv --chain local --credit-from 1";
        project.refuses(import, &["line 3", &taken.to_string(), "mallory"]).await;
    }
}

async fn issuing_skips_imported_addresses(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    project.import("olga", derived(1), 1).await;

    assert_eq!([project.address("alice").await, project.address("bob").await], [derived(0), derived(2)]);
}

async fn a_payment_on_the_wrong_network_is_seen(engine: Engine) {
    let (anvil, other) = (Anvil::start().await, Anvil::with(&["--chain-id", "1337"]).await);
    let project = Project::following(&anvil, engine).await;
    project.add_chain("other", &other).await;

    other.pay(project.address("alice").await, ether("1")).await;

    project.sync_to(&["alice 1 ETH credited"]).await;
    assert_eq!(project.deposits().await[0]["chain"], "other");
}

#[tokio::test]
async fn a_chain_that_is_given_the_xpub_while_it_is_followed_watches_earlier_addresses() {
    let (first, second) = (Anvil::start().await, Anvil::with(&["--chain-id", "1337"]).await);
    let project = Project::following(&first, Engine::Sqlite).await;
    project.add_chain("second", &second).await;
    let xpub = project.unset("chains.second.xpub");
    let alice = project.address("alice").await;
    second.mine(1).await;
    let _service = project.run().await;
    let is_followed = async || project.database.count("chain WHERE cursor_number = 1").await == 1;
    crate::support::wait_until("the second chain", is_followed).await;

    project.set("chains.second.xpub", xpub);
    project.ok("address new alice --chain second").await;
    second.pay(alice, ether("1")).await;
    project.eventually(&["alice 1 ETH credited"]).await;

    project.write("issued.csv", format!("user_id,address\nalice,{alice}\n"));
    assert!(project.fails("address import issued.csv --chain local --credit-from 9").await.contains("issued here"));
}
