//! Takes over addresses that another system issued. An import is stored whole or not at all.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::{
    catalog,
    config::Chain,
    model::{Address, AnyAddress, ChainId, ScriptAddress, check_user_id},
    progress::Progress,
    store::{self, Store, addresses::WatchedAddress, chains::ChainState, rescans::Only},
    table::{self, Table},
};

const USER_COLUMN: &[&str] = &["user_id", "uid", "user", "customer_id", "account_id", "用户ID", "用户"];
const ADDRESS_COLUMN: &[&str] = &["address", "deposit_address", "wallet_address", "地址", "充值地址"];
const MAX_ADDRESSES: usize = 50_000_000;
const ROWS_AT_ONCE: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub address: Address,
    pub line: u32,
    pub user_id: Box<str>,
    /// Boxed, as a file may hold tens of millions of addresses that have none.
    pub spelling: Option<Box<ScriptAddress>>,
}

impl Claim {
    fn spelled(&self) -> AnyAddress {
        AnyAddress::new(self.address, self.spelling.as_deref().copied())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Imported {
    pub added: usize,
    pub already_watched: usize,
    /// The rescan that will read the blocks from the cut-over up to the follower's position.
    pub rescan: Option<u64>,
}

/// Each address once, in order of address.
pub fn read_import_file(path: &Path, chain: ChainId, options: &table::Options) -> Result<Vec<Claim>> {
    let table = Table::open(path, options, &[USER_COLUMN, ADDRESS_COLUMN].concat())?;
    let (user_column, address_column) = (table.required_column(USER_COLUMN)?, table.required_column(ADDRESS_COLUMN)?);
    let mut claims = Vec::new();
    table.for_each_row(|row| {
        ensure!(claims.len() < MAX_ADDRESSES, "a file has at most {MAX_ADDRESSES} addresses: split it");
        let (user_id, address) = (row.text(user_column)?, row.text(address_column)?);
        check_user_id(user_id)?;
        let address = AnyAddress::parse_for(chain, address).with_context(|| format!("address {address:.80?}"))?;
        let spelling = address.spelling().map(Box::new);
        claims.push(Claim { address: address.key(), line: row.place.line, user_id: user_id.into(), spelling });
        Ok(())
    })?;
    ensure!(!claims.is_empty(), "{} has a header and no addresses", table.name());

    claims.sort_unstable_by_key(|claim| (claim.address, claim.line));
    if let Some([first, second]) =
        claims.array_windows().find(|[a, b]| a.address == b.address && a.user_id != b.user_id)
    {
        let (Claim { line, user_id, .. }, address) = (second, second.spelled());
        let earlier = format!("line {} gives it to {:?}", first.line, first.user_id);
        bail!("{}, line {line}: {address} is given to {user_id:?}, but {earlier}: correct one", table.name());
    }
    claims.dedup_by_key(|claim| claim.address);
    Ok(claims)
}

/// Watches the addresses on this chain. What reached them before block `credit_from` is `historical`.
pub async fn import(store: &Store, chain: &Chain, claims: &[Claim], credit_from: u64) -> Result<Imported> {
    let mut tx = store.write().await?;
    let mut state = catalog::register_chain(&mut tx, chain).await?;
    let first_seq = store::addresses::last_seq(&mut tx).await? + 1;
    let progress = Progress::new("import", "addresses", claims.len() as u64);

    let mut imported = Imported::default();
    for claims in claims.chunks(ROWS_AT_ONCE) {
        let addresses: Vec<_> = claims.iter().map(|claim| claim.address).collect();
        let mut stored: HashMap<_, Vec<_>> = HashMap::new();
        for row in store::addresses::find(&mut tx, &addresses).await? {
            stored.entry(row.address).or_default().push(row);
        }
        let mut new = Vec::new();
        for claim in claims {
            let rows = stored.get(&claim.address).map_or(&[][..], Vec::as_slice);
            if is_new(claim, rows, &state, credit_from)
                .with_context(|| format!("nothing was imported: line {}", claim.line))?
            {
                new.push((&*claim.user_id, claim.spelled()));
            }
        }
        store::addresses::add_imported(&mut tx, chain.id, credit_from, &new).await?;
        imported.added += new.len();
        imported.already_watched += claims.len() - new.len();
        progress.add(claims.len() as u64);
    }

    // The genesis block holds no transfers.
    let (first_owed, next_block) = (credit_from.max(1), state.next_block(chain.start_block));
    if imported.added > 0 && first_owed < next_block {
        let only = Only { addresses: Some(first_seq..=store::addresses::last_seq(&mut tx).await?), ..Only::default() };
        imported.rescan = Some(store::rescans::add(&mut tx, chain.id, first_owed..=next_block - 1, &only).await?);
        // The rescan ends where the follower begins, so that must no longer move.
        state.first_block.get_or_insert(next_block);
        store::chains::save(&mut tx, &state).await?;
    }
    tx.commit().await?;
    Ok(imported)
}

/// Fails if the claim contradicts the address's stored rows.
fn is_new(claim: &Claim, stored: &[WatchedAddress], chain: &ChainState, credit_from: u64) -> Result<bool> {
    let (address, user_id) = (claim.spelled(), &claim.user_id);
    for row in stored {
        ensure!(
            *row.user_id == **user_id,
            "{address} belongs to {:?}, not to {user_id:?}: correct the file",
            row.user_id
        );
        ensure!(
            row.credit_from.is_some() || !row.is_watched_on(chain),
            "{address} was issued here, and cannot be given a cut-over: take it out of the file, and do not rescan \
             blocks in which another system paid it"
        );
        if let Some(stored) = row.credit_from.filter(|stored| row.is_watched_on(chain) && *stored != credit_from) {
            bail!("{address} was imported with --credit-from {stored}: use that, or take it out of the file");
        }
    }
    Ok(!stored.iter().any(|row| row.is_watched_on(chain)))
}
