//! Reconciled days: their runs and reports, and signing them off.

use axum::{
    Json,
    http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    response::IntoResponse,
};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    guard::Caller,
    input::{Body, Path, Query, Why},
    page::Page,
    problem::{Problem, Reply},
    routes::{App, Routes},
    tasks,
};
use crate::{
    closing::{self, Day},
    model::{
        Refusal,
        Role::{Finance, Ops},
    },
    reconcile::Reports,
    store::{self, closing::DayRun},
    window,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Dates {
    /// The first day, in the configuration's time zone.
    #[param(value_type = String, format = Date)]
    from: Date,
    /// The last day, at most 366 days later.
    #[param(value_type = String, format = Date)]
    to: Date,
}

#[derive(Serialize, ToSchema)]
struct DayWithSummary {
    #[serde(flatten)]
    day: Day,
    /// The run's `summary.json`.
    #[schema(value_type = Object)]
    summary: serde_json::Value,
    /// The names of its reports. Empty for a run on the command line, which wrote them elsewhere.
    reports: Vec<&'static str>,
    /// The job that ran it, unless the command line did.
    job: Option<String>,
}

const MAX_DAYS: i64 = 366;

/// The page quotes a business's file, so it gets an origin of its own, without our cookie or API.
const REPORT_POLICY: &str = "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox; default-src 'none'; \
    style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'none'";

pub fn routes() -> Routes {
    Routes::default()
        .allow(&[Finance, Ops], routes!(list_days))
        .allow(&[Finance, Ops], routes!(get_day))
        .allow(&[Finance, Ops], routes!(get_report))
        .allow(&[Finance], routes!(sign_day_off))
}

/// List the runs whose windows touch these days, superseded ones too
#[utoipa::path(get, path = "/v1/days", params(Dates), responses((status = OK, body = Page<Day>)))]
async fn list_days(app: App, Query(Dates { from, to }): Query<Dates>) -> Reply<Page<Day>> {
    let fits = (0..=MAX_DAYS * 24).contains(&to.duration_since(from).as_hours());
    Refusal::unless(fits, || format!("`to` must be from 0 to {MAX_DAYS} days after `from`"))?;
    let day = |date| window::day(date, &app.config.time_zone).map_err(|error| Problem::invalid(error.to_string()));
    let (times, mut tx) = (day(from)?.start..day(to)?.end, app.store.read().await?);
    let runs = store::closing::runs(&mut tx, &times).await?;
    Ok(Page::whole(closing::days(&mut tx, runs).await?))
}

/// Get a run, with its counts and totals
#[utoipa::path(
    get,
    path = "/v1/days/{run}",
    params(("run" = u64, Path)),
    responses((status = OK, body = DayWithSummary), (status = NOT_FOUND, description = "No such run"))
)]
async fn get_day(app: App, Path(id): Path<u64>) -> Reply<DayWithSummary> {
    let mut tx = app.store.read().await?;
    let run = closing::find_run(&mut tx, id).await?;
    Ok(Json(DayWithSummary {
        day: closing::day(&mut tx, run).await?,
        summary: store::days::summary(&mut tx, id).await?,
        job: store::days::job(&mut tx, id).await?,
        reports: store::days::report_folder(&mut tx, id).await?.map_or_else(Vec::new, |_| Reports::FILES.into()),
    }))
}

/// Get one of a run's reports
#[utoipa::path(
    get,
    path = "/v1/days/{run}/reports/{name}",
    params(("run" = u64, Path), ("name" = String, Path, example = "report.html")),
    responses(
        (status = OK, content((String = "text/html"), (String = "application/octet-stream"))),
        (status = NOT_FOUND, description = "No such run or report, or it is not in this instance's archive"),
    )
)]
async fn get_report(app: App, Path((id, name)): Path<(u64, String)>) -> Result<impl IntoResponse, Problem> {
    if !Reports::FILES.contains(&name.as_str()) {
        return Err(Refusal::NotFound(format!("a run's reports are {}", Reports::FILES.join(", "))).into());
    }
    let mut tx = app.store.read().await?;
    closing::find_run(&mut tx, id).await?;
    let elsewhere = || Refusal::NotFound(format!("run {id} was made on the command line: see its --out folder"));
    let folder = store::days::report_folder(&mut tx, id).await?.ok_or_else(elsewhere)?;
    let (kind, disposition) = match name.ends_with(".html") {
        true => ("text/html; charset=utf-8", "inline"),
        false => ("application/octet-stream", "attachment"),
    };
    let headers = [(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, disposition), (CONTENT_SECURITY_POLICY, REPORT_POLICY)];
    Ok((headers, tasks::archived(&app, &format!("{folder}/{name}")).await?))
}

/// Sign a day off, by the run that you looked at
#[utoipa::path(
    post,
    path = "/v1/days/{run}/sign-off",
    params(("run" = u64, Path)),
    request_body = Why,
    responses(
        (status = OK, body = DayRun),
        (status = NOT_FOUND, description = "No such run"),
        (status = CONFLICT, description = "It has open breaks, is superseded, or its deposits have changed since"),
    )
)]
async fn sign_day_off(app: App, caller: Caller, Path(id): Path<u64>, Body(why): Body<Why>) -> Reply<DayRun> {
    Ok(Json(closing::sign_off(&app.store, id, &why.act(&caller)?).await?))
}
