//! The export's rows, spelled straight from the stored text. A reader that needs few columns pays for few.

use std::fmt::Write;

use anyhow::Result;
use hashbrown::{HashMap, hash_map::Entry};
use jiff::Timestamp;
use strum::{EnumCount, VariantArray, VariantNames};

use crate::{
    catalog::Catalog,
    model::{Address, Amount, ChainId, DepositId, write_whole_units},
    store::{
        Tx,
        chains::{ChainState, KnownAsset},
        deposit_texts::{self, Field, Text, Texts},
    },
    window::Window,
};

const DEPOSITS_A_PAGE: u64 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Column {
    Id,
    Chain,
    BlockNumber,
    BlockHash,
    BlockTime,
    TxHash,
    Kind,
    From,
    Address,
    UserId,
    Asset,
    Amount,
    AmountRaw,
    Fee,
    Net,
    Status,
    CreditedAt,
}

/// What is absent, or was not asked for, is empty.
pub type Cells = [String; Column::COUNT];

/// Reads a window's deposits a page at a time.
pub struct Pages {
    unread: Window,
    /// Where the next page ends. It is found beforehand, so that the long query is the first that `next` sends.
    next_end: Option<Timestamp>,
}

pub struct Page {
    texts: Texts,
    columns: Vec<Column>,
}

impl Pages {
    pub fn new(window: Window) -> Self {
        Self { unread: window, next_end: None }
    }

    pub async fn next(&mut self, tx: &mut Tx, columns: &[Column]) -> Result<Option<Page>> {
        if self.unread.is_empty() {
            return Ok(None);
        }
        let end = match self.next_end {
            Some(end) => end,
            None => deposit_texts::page_end(tx, &self.unread, DEPOSITS_A_PAGE).await?,
        };
        let texts = deposit_texts::within(tx, &(self.unread.start..end), &fields_for(columns)).await?;
        self.unread.start = end;
        self.next_end = Some(deposit_texts::page_end(tx, &self.unread, DEPOSITS_A_PAGE).await?);
        Ok(Some(Page { texts, columns: columns.into() }))
    }
}

impl Page {
    pub async fn of(tx: &mut Tx, ids: &[DepositId]) -> Result<Self> {
        Ok(Self { texts: deposit_texts::by_ids(tx, ids, &fields_for(Column::ALL)).await?, columns: Column::ALL.into() })
    }

    pub fn for_each_row(&self, catalog: &Catalog, mut take: impl FnMut(&mut Cells) -> Result<()>) -> Result<()> {
        let (mut cells, mut listed) = (Cells::default(), HashMap::new());
        for text in self.texts.iter() {
            let (chain, asset) = match listed.entry((text.get(Field::Chain), text.get(Field::Asset))) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let (chain, asset) = (ChainId(new.key().0.parse::<i64>()?.cast_unsigned()), new.key().1.parse()?);
                    *new.insert((catalog.chain(chain)?, catalog.asset(chain, asset)?))
                }
            };
            for &column in &self.columns {
                let cell = &mut cells[column as usize];
                cell.clear();
                column.write(&text, chain, asset, cell)?;
            }
            take(&mut cells)?;
        }
        Ok(())
    }
}

fn fields_for(columns: &[Column]) -> Vec<Field> {
    let fee = columns.contains(&Column::Net).then_some(Field::Fee);
    columns.iter().map(|column| column.field()).chain([Field::Id, Field::Chain, Field::Asset]).chain(fee).collect()
}

impl Column {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    pub fn names() -> Vec<String> {
        <Self as VariantNames>::VARIANTS.iter().map(|&name| name.into()).collect()
    }

    fn field(self) -> Field {
        match self {
            Self::Id => Field::Id,
            Self::Chain => Field::Chain,
            Self::BlockNumber => Field::BlockNumber,
            Self::BlockHash => Field::BlockHash,
            Self::BlockTime => Field::BlockTime,
            Self::TxHash => Field::TxHash,
            Self::Kind => Field::Kind,
            Self::From => Field::Sender,
            Self::Address => Field::Address,
            Self::UserId => Field::UserId,
            Self::Asset => Field::Asset,
            Self::Amount | Self::AmountRaw | Self::Net => Field::Amount,
            Self::Fee => Field::Fee,
            Self::Status => Field::Status,
            Self::CreditedAt => Field::CreditedAt,
        }
    }

    fn write(self, text: &Text<'_>, chain: &ChainState, asset: &KnownAsset, cell: &mut String) -> Result<()> {
        let stored = text.get(self.field());
        match self {
            _ if stored.is_empty() => {}
            Self::Chain => cell.push_str(&chain.name),
            Self::Asset => cell.push_str(&asset.symbol),
            Self::BlockHash | Self::TxHash => cell.push_str(chain.id.respell(stored)),
            Self::BlockTime | Self::CreditedAt => write!(cell, "{}", Timestamp::from_millisecond(stored.parse()?)?)?,
            Self::From | Self::Address if stored.starts_with("0x") => write!(cell, "{}", stored.parse::<Address>()?)?,
            Self::Net if text.get(Field::Fee) != "0" => {
                let net = stored.parse::<Amount>()?.saturating_sub(text.get(Field::Fee).parse()?);
                cell.push_str(&net.to_decimal(asset.decimals));
            }
            Self::Amount | Self::Fee | Self::Net => write_whole_units(stored, asset.decimals, cell),
            _ => cell.push_str(stored),
        }
        Ok(())
    }
}
