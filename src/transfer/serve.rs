//! Answers a partner's verified requests.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};

use super::{Link, clerk::Write, pause::Paused, route::Route, statement, tree};
use crate::model::{Refusal, Settlement};

#[derive(Serialize)]
struct Reply {
    payer_serial: String,
    #[serde(flatten)]
    settlement: Option<Settlement>,
}

/// The body of the reply.
pub async fn answer(link: &Link, route: Route, body: &[u8]) -> Result<Vec<u8>> {
    let _turn = if route == Route::Transfers {
        None
    } else {
        Paused::check_records(&mut link.store.read().await?, &link.channel.name).await?;
        Some(link.queries.acquire().await?)
    };
    Ok(match route {
        Route::Transfers => {
            let transfer = link.clerk.write(Write::Receive(parse(body)?)).await?.transfer;
            serde_json::to_vec(&Reply { payer_serial: transfer.terms.payer_serial, settlement: transfer.settlement })?
        }
        Route::Totals => serde_json::to_vec(&statement::totals(link, &parse(body)?).await?)?,
        Route::Statement => serde_json::to_vec(&statement::page(link, &parse(body)?).await?)?,
        Route::Tree => serde_json::to_vec(&tree::answer(link, &parse(body)?).await?)?,
    })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| Refusal::Invalid(format!("the body is malformed: {error}")))
}
