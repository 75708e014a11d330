//! Decides which columns are the key and which are compared: as the rules say, or else by their names.

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Span};
use serde::Serialize;

use super::{
    Decimal, Kind, Pair, Rules, Side, number,
    roles::{Role, is_valuation},
    rules::{Basis, PerAsset},
    time,
};
use crate::table::{Table, fold_name, without_unit};

#[derive(Clone, Debug)]
pub struct Mapping {
    /// The key's fields come first.
    pub fields: Vec<Field>,
    pub keys: usize,
    /// The fields by which totals are grouped and summed.
    pub asset: Option<usize>,
    pub amount: Option<usize>,
    /// What a reader of the report should know about it.
    pub notes: Vec<String>,
}

/// A column of each side, as the first file of that side spells it.
#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub chain: String,
    pub ledger: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub key: bool,
    /// For a time, in seconds.
    pub tolerance: Option<PerAsset<Decimal>>,
    #[serde(skip)]
    pub role: Option<Role>,
    #[serde(skip)]
    origins: [Origin; 2],
}

/// How a side's files are searched for a field.
#[derive(Clone, Debug)]
enum Origin {
    Named(String),
    Recognised(Role),
    /// The asset is written beside the amount.
    Ticker(Box<Origin>),
}

struct Tables<'a>([&'a [Table]; 2]);

impl Mapping {
    pub fn new(chain: &[Table], ledger: &[Table], rules: &Rules) -> Result<Self> {
        let tables = Tables([chain, ledger]);
        let named = |pairs: &[Pair]| pairs.iter().map(|pair| tables.named(pair)).collect::<Result<Vec<_>>>();
        let mut fields = if rules.key.is_empty() { vec![tables.usual_key()?] } else { named(&rules.key)? };
        for field in &mut fields {
            ensure!(field.tolerance.is_none(), "the key {} cannot have a tolerance: move it to `compare`", field.chain);
            field.key = true;
            // 1.10 and 1.1 may be different references.
            if field.role.is_none() && field.kind == Kind::Number && rules.key.iter().all(|pair| pair.kind.is_none()) {
                field.kind = Kind::Text;
            }
        }
        let keys = fields.len();
        let compared =
            if rules.compare.is_empty() { tables.usual_comparisons(rules, &fields)? } else { named(&rules.compare)? };
        fields.extend(compared);

        let is_number = |field: &Field| field.kind == Kind::Number;
        let amount = fields.iter().position(|field| is_number(field) && field.role.is_some_and(Role::is_amount));
        let amount = amount.or_else(|| fields.iter().position(|field| is_number(field) && !field.key));
        let asset = fields.iter().position(|field| field.role == Some(Role::Asset) && field.kind != Kind::Number);
        let is_new =
            |field: &Field| fields[..keys].iter().all(|key| (&key.chain, &key.ledger) != (&field.chain, &field.ledger));
        ensure!(
            fields[keys..].iter().any(is_new) || (keys > 1 && amount.is_some()),
            "the mapping compares nothing but the key: name what must be equal with --compare CHAIN=LEDGER. {}: {}",
            ledger[0].name(),
            ledger[0].describe_columns()
        );
        let mut mapping = Self { notes: tables.notes(&fields, amount, asset)?, fields, keys, asset, amount };
        mapping.apply(rules)?;
        Ok(mapping)
    }

    /// Takes in the rules that are about the amount, or refuses them if they would have no effect.
    fn apply(&mut self, rules: &Rules) -> Result<()> {
        let scales = || rules.chain.scale.iter().chain(&rules.ledger.scale);
        let by_asset = matches!(rules.tolerance, Some(PerAsset::Each(_)))
            || scales().any(|scale| matches!(scale, PerAsset::Each(_)));
        ensure!(
            !by_asset || self.asset.is_some(),
            "a scale or tolerance by asset needs the asset among the compared columns"
        );
        ensure!(
            scales().next().is_none() || self.amount.is_some(),
            "a scale needs an amount among the compared columns"
        );
        if rules.tolerance.is_some() || rules.sum_by_key {
            let amount = self.amount.filter(|&amount| amount >= self.keys);
            let field = &mut self.fields
                [amount.context("`tolerance` and `sum_by_key` need an amount among the compared columns")?];
            field.tolerance = field.tolerance.take().or_else(|| rules.tolerance.clone());
        }
        let is_net = self.amount.is_some_and(|amount| self.fields[amount].role == Some(Role::Net));
        ensure!(rules.amount == Basis::Gross || is_net, "with amount = \"net\", compare the chain's column `net`");
        Ok(())
    }
}

impl Field {
    /// Its column in one file, and whether only the ticker in that column is meant.
    pub fn column_in(&self, table: &Table, side: Side) -> Result<(usize, bool)> {
        let origin = &self.origins[side as usize];
        Ok((origin.column_in(table)?, matches!(origin, Origin::Ticker(_))))
    }

    pub fn name(&self, side: Side) -> &str {
        match side {
            Side::Chain => &self.chain,
            Side::Ledger => &self.ledger,
        }
    }
}

impl Origin {
    fn column_in(&self, table: &Table) -> Result<usize> {
        match self {
            Self::Named(name) => table.required_column(&[name]),
            Self::Recognised(role) => column_of(table, *role)?.map_or_else(|| table.required_column(role.names()), Ok),
            Self::Ticker(amount) => amount.column_in(table),
        }
    }
}

/// The column that has this role.
pub fn column_of(table: &Table, role: Role) -> Result<Option<usize>> {
    if role == Role::DepositId {
        // Most ledgers have an `id` of their own, so ours is known by its looks, under any name.
        let is_ours =
            |cell: &str| cell.len() == 36 && cell.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("dep_"));
        let mut columns = 0..table.columns().len();
        let filled = |column| 2 * cells(table, column).filter(|cell| is_ours(cell)).count() > table.sample().len();
        return if table.sample().is_empty() {
            table.column(&["deposit_id", "id"])
        } else {
            Ok(columns.find(|&column| filled(column)))
        };
    }
    if role == Role::Amount { amount_column(table) } else { table.column(role.names()) }
}

/// By the best name: `Amount (USDT)` beats `Value`, though it has a unit. `Amount (USD)` comes last.
fn amount_column(table: &Table) -> Result<Option<usize>> {
    let names = Role::Amount.names();
    let ranked = table.columns().iter().enumerate().filter_map(|(column, name)| {
        let bare = without_unit(name);
        let best = names
            .iter()
            .position(|known| [name.as_str(), bare].iter().any(|name| fold_name(name) == fold_name(known)))?;
        (Role::of(name) == Some(Role::Amount)).then_some(((is_valuation(name), best, bare != name), column))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_unstable();
    match ranked[..] {
        [(rank, _), (next, _), ..] if rank == next => table.column(&[names[rank.1]]),
        _ => Ok(ranked.first().map(|&(_, column)| column)),
    }
}

/// The first filled cells of a column.
pub fn cells(table: &Table, column: usize) -> impl Iterator<Item = &str> {
    table
        .sample()
        .iter()
        .filter_map(move |row| row.cells.get(column))
        .map(String::as_str)
        .filter(|cell| !cell.is_empty())
}

impl Tables<'_> {
    fn first(&self, side: Side) -> &Table {
        &self.0[side as usize][0]
    }

    fn has(&self, side: Side, role: Role) -> Result<bool> {
        let tables = self.0[side as usize].iter();
        let found = tables.map(|table| column_of(table, role)).collect::<Result<Vec<_>>>()?;
        Ok(if role == Role::DepositId { found.iter().all(Option::is_some) } else { found.iter().any(Option::is_some) })
    }

    fn both_have(&self, role: Role) -> Result<bool> {
        Ok(self.has(Side::Chain, role)? && self.has(Side::Ledger, role)?)
    }

    fn field(&self, role: Option<Role>, origins: [Origin; 2]) -> Result<Field> {
        let name = |side: Side| {
            let table = self.first(side);
            anyhow::Ok(table.columns()[origins[side as usize].column_in(table)?].clone())
        };
        let (chain, ledger, kind) = (name(Side::Chain)?, name(Side::Ledger)?, role.map_or(Kind::Text, Role::kind));
        Ok(Field { chain, ledger, kind, key: false, tolerance: None, role, origins })
    }

    fn recognised(&self, chain: Role, ledger: Role) -> Result<Field> {
        self.field(Some(chain), [chain, ledger].map(Origin::Recognised))
    }

    fn usual_key(&self) -> Result<Field> {
        // Without rows an `id` cannot be told from ours, and the hash serves as well.
        let has_rows = |side| !self.first(side).sample().is_empty();
        let by_id = self.both_have(Role::DepositId)? && (has_rows(Side::Ledger) || !self.both_have(Role::TxHash)?);
        let role = if by_id { Role::DepositId } else { Role::TxHash };
        for side in [Side::Ledger, Side::Chain] {
            let table = self.first(side);
            ensure!(
                self.has(side, role)?,
                "{} has no column that is known as a transaction hash or deposit id; {}. Name the key with --key CHAIN=LEDGER",
                table.name(),
                table.describe_columns()
            );
        }
        self.recognised(role, role)
    }

    fn usual_comparisons(&self, rules: &Rules, key: &[Field]) -> Result<Vec<Field>> {
        let in_key = |role| key.iter().any(|field| field.role == Some(role));
        let mut fields = Vec::new();
        for role in [Role::TxHash, Role::Chain, Role::Address, Role::User, Role::Asset] {
            if !in_key(role) && self.both_have(role)? {
                fields.push(self.recognised(role, role)?);
            }
        }
        let amount_in_key = key.iter().any(|field| field.role.is_some_and(Role::is_amount));
        if amount_in_key {
            return Ok(fields);
        }
        let Some(amount) = self.usual_amount(rules)? else {
            let ledger = self.first(Side::Ledger);
            ensure!(
                fields.is_empty(),
                "{} has no column that is known as an amount; {}. Name each column to compare with --compare CHAIN=LEDGER",
                ledger.name(),
                ledger.describe_columns()
            );
            return Ok(fields);
        };
        if let [Some(chain), Some(ledger)] =
            [self.asset_origin(Side::Chain, &amount)?, self.asset_origin(Side::Ledger, &amount)?]
            && !self.both_have(Role::Asset)?
        {
            fields.push(self.field(Some(Role::Asset), [chain, ledger])?);
        }
        fields.push(amount);
        Ok(fields)
    }

    /// Where a side says its asset: in a column, or else beside the amount.
    fn asset_origin(&self, side: Side, amount: &Field) -> Result<Option<Origin>> {
        if self.has(side, Role::Asset)? {
            return Ok(Some(Origin::Recognised(Role::Asset)));
        }
        let (table, origin) = (self.first(side), &amount.origins[side as usize]);
        let first = cells(table, origin.column_in(table)?).next();
        Ok(first
            .filter(|cell| !number::ticker(cell.as_bytes()).is_empty())
            .map(|_| Origin::Ticker(origin.clone().into())))
    }

    fn usual_amount(&self, rules: &Rules) -> Result<Option<Field>> {
        let preferred = match rules.amount {
            Basis::Gross => [Role::Amount, Role::BaseUnits, Role::Net],
            Basis::Net => [Role::Net, Role::Amount, Role::BaseUnits],
        };
        let best = |side| {
            let found = preferred.iter().map(|&role| anyhow::Ok(self.has(side, role)?.then_some(role)));
            found.filter_map(Result::transpose).next().transpose()
        };
        let missing = |side| {
            let table = self.first(side);
            let (name, columns) = (table.name(), table.describe_columns());
            format!(
                "{name} has no column that is known as an amount; {columns}. Name each column to compare with --compare CHAIN=LEDGER"
            )
        };
        let (chain, ledger) = match (best(Side::Chain)?, best(Side::Ledger)?) {
            (None, None) => return Ok(None),
            (chain, ledger) => {
                (chain.with_context(|| missing(Side::Chain))?, ledger.with_context(|| missing(Side::Ledger))?)
            }
        };
        let unscaled = |side, role| role == Role::BaseUnits && rules.of(side).scale.is_none();
        let chain = match ledger {
            _ if unscaled(Side::Ledger, ledger) && self.has(Side::Chain, Role::BaseUnits)? => Role::BaseUnits,
            Role::Net if self.has(Side::Chain, Role::Net)? => Role::Net,
            _ => chain,
        };
        if unscaled(Side::Chain, chain) != unscaled(Side::Ledger, ledger) {
            let side = if unscaled(Side::Chain, chain) { Side::Chain } else { Side::Ledger };
            bail!(
                "the amounts of {} are in base units: give their decimals under [{side}] in a --rules file, \
                 as in scale = {{ USDT = 6, ETH = 18 }}",
                self.first(side).name()
            );
        }
        self.recognised(chain, ledger).map(Some)
    }

    fn named(&self, pair: &Pair) -> Result<Field> {
        let mut field = self.field(None, [&pair.chain, &pair.ledger].map(|name| Origin::Named(name.clone())))?;
        let mut sample = Vec::new();
        for side in [Side::Chain, Side::Ledger] {
            sample.extend(cells(self.first(side), field.column_in(self.first(side), side)?.0));
        }
        // A name is believed unless the cells speak against it.
        let fits = |role: &Role| match role.kind() {
            _ if *role == Role::DepositId => sample.iter().any(|cell| cell.starts_with("dep_")),
            Kind::Number => sample.is_empty() || sample.iter().any(|cell| number::is_number(cell)),
            Kind::Time => sample.is_empty() || sample.iter().any(|cell| time::is_time(cell)),
            _ => true,
        };
        field.role = Role::of(&field.chain).filter(fits).or_else(|| Role::of(&field.ledger).filter(fits));
        field.kind =
            pair.kind.or(field.role.map(Role::kind)).unwrap_or_else(|| kind_of(&sample, pair.tolerance.is_some()));
        if let Some(text) = &pair.tolerance {
            let tolerance = tolerance(text, field.kind).with_context(|| format!("the tolerance of {}", pair.chain))?;
            field.tolerance = Some(PerAsset::All(tolerance));
        }
        Ok(field)
    }

    fn notes(&self, fields: &[Field], amount: Option<usize>, asset: Option<usize>) -> Result<Vec<String>> {
        let (mut notes, mut left_out) = (Vec::new(), Vec::new());
        let amounts = amount.is_none().then_some(Role::Amount);
        for role in [Role::Chain, Role::Address, Role::User, Role::Asset].into_iter().chain(amounts) {
            if fields.iter().all(|field| field.role != Some(role)) && self.has(Side::Chain, role).unwrap_or(false) {
                left_out.push(role.names()[0]);
            }
        }
        if !left_out.is_empty() {
            notes.push(format!("These columns of the chain side were not compared: {}.", left_out.join(", ")));
        }
        if amount.is_some() && asset.is_none() && left_out.contains(&"asset") {
            notes.push("Since the asset is not compared, the totals add up all assets.".into());
        }
        for side in [Side::Chain, Side::Ledger] {
            if let (Some(amount), None) = (amount, asset)
                && let Some(Origin::Ticker(_)) = self.asset_origin(side, &fields[amount])?
            {
                notes.push(format!("The words beside the {side}'s amounts are not compared."));
            }
        }
        if amount.is_some_and(|amount| fields[amount].role == Some(Role::BaseUnits)) {
            notes.push("The chain's amounts are read in base units.".into());
        }
        Ok(notes)
    }
}

/// By most of the cells. Whole numbers stay text, since they are references as often as not.
fn kind_of(sample: &[&str], has_tolerance: bool) -> Kind {
    let most = |test: &dyn Fn(&str) -> bool| 2 * sample.iter().filter(|cell| test(cell)).count() > sample.len();
    let all_digits = sample.iter().all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()));
    if most(&|cell| cell.len() >= 32 && cell.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit())) {
        Kind::Hex
    } else if most(&|cell| number::is_number(cell) && number::ticker(cell.as_bytes()).is_empty()) {
        if all_digits && !has_tolerance { Kind::Text } else { Kind::Number }
    } else if most(&time::is_time) {
        Kind::Time
    } else {
        Kind::Text
    }
}

fn tolerance(text: &str, kind: Kind) -> Result<Decimal> {
    match kind {
        Kind::Number => text.parse(),
        Kind::Time => {
            let duration: SignedDuration =
                text.parse::<Span>()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours())?;
            Ok(Decimal::scaled(duration.as_secs().into(), 0))
        }
        _ => bail!("only a number or a time can have one: set type = \"number\" or \"time\""),
    }
}
