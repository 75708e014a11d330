//! Data-Reconcile's two routes, in its shapes: a refusal is HTTP 200 with code 3000.

use anyhow::Result;
use axum::{
    Json,
    extract::{RawQuery, rejection::BytesRejection},
};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    input::{Path, Query},
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    config::{Config, Job},
    jobs::{self, Request},
    model::{
        FileName, Refusal,
        Role::{Finance, Platform},
        Task, Trigger,
    },
    store::{self, Tx, tasks::Filter},
};

#[derive(Serialize, ToSchema)]
#[schema(as = DataReconcileAnswer)]
struct Answer {
    /// 200, or 3000 for a refusal.
    code: u16,
    msg: String,
    data: Value,
}

#[derive(Default, IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
struct Parameters {
    /// Required, here or in a form.
    file_name: Option<String>,
    /// As `2020-05-22 00:00:00`, in the job's time zone. Without the two, the window starts on the date in the name.
    data_range_begin_time: Option<String>,
    /// The first instant past the window, or its last second if it ends in `59:59`.
    data_range_end_time: Option<String>,
    /// Needed only if there are several, and the file's name does not say which.
    job: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ByName {
    #[serde(rename = "fileName")]
    file_name: Option<String>,
}

const REFUSED: u16 = 3000;

pub fn routes() -> Routes {
    let mut request = routes!(request_reconcile);
    for item in request.1.paths.values_mut() {
        // An id names one operation alone.
        for operation in [&mut item.get, &mut item.put, &mut item.patch, &mut item.delete].into_iter().flatten() {
            operation.operation_id = None;
        }
    }
    Routes::default()
        .allow(&[Platform, Finance], request)
        .allow(ANY_ROLE, routes!(get_reconcile_result))
        .allow(ANY_ROLE, routes!(get_reconcile_result_by_name))
}

/// Run a job on a file
///
/// `data` is the task's id.
#[utoipa::path(
    method(get, post, put, patch, delete),
    path = "/reconcile/requestReconcile",
    params(Parameters),
    responses((status = OK, body = Answer))
)]
async fn request_reconcile(app: App, RawQuery(query): RawQuery, form: Result<Bytes, BytesRejection>) -> Reply<Answer> {
    let form = form.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
    let submit = async {
        let request = Parameters::read(&query.unwrap_or_default(), &form).request(&app.config)?;
        jobs::submit(&app.config, &app.store, &request, Trigger::Http, None).await
    };
    Ok(Json(match submit.await {
        Ok(task) => Answer::of(task.id),
        Err(error) => match error.downcast()? {
            Refusal::Conflict(why) => Answer::refusal(format!("filename already exists: {why}")),
            refusal => Answer::refusal(refusal.to_string()),
        },
    }))
}

/// Get a task's state
///
/// `data` is the state's number, or a text if there is no such task. A file's name may stand for the id.
#[utoipa::path(
    get,
    path = "/reconcile/getReconcileResult/{taskId}",
    params(("taskId" = String, Path)),
    responses((status = OK, body = Answer))
)]
async fn get_reconcile_result(app: App, Path(id): Path<String>) -> Reply<Answer> {
    let mut tx = app.store.read().await?;
    Ok(Json(match store::tasks::find(&mut tx, &id).await? {
        Some(task) => Answer::of(task.state as i64),
        None => by_name(&mut tx, &app.config, &id).await?,
    }))
}

/// Get the state of a file's latest task
///
/// `data` is the state's number, and `msg` the result's path in the archive once there is one.
#[utoipa::path(get, path = "/reconcile/getReconcileResult", params(ByName), responses((status = OK, body = Answer)))]
async fn get_reconcile_result_by_name(app: App, Query(ByName { file_name }): Query<ByName>) -> Reply<Answer> {
    Ok(Json(match file_name {
        Some(name) => by_name(&mut app.store.read().await?, &app.config, &name).await?,
        None => Answer::refusal("fileName is required".into()),
    }))
}

async fn by_name(tx: &mut Tx, config: &Config, name: &str) -> Result<Answer> {
    let mut tasks = Vec::new();
    for job in &config.jobs {
        for spelling in job.spellings(name) {
            let filter = Filter { job: Some(job.name.clone()), file_name: Some(spelling), state: None };
            tasks.extend(jobs::latest(tx, &filter).await?);
        }
    }
    Ok(match tasks.into_iter().max_by_key(|task| task.created_at) {
        Some(Task { state, result_path, .. }) => {
            Answer { msg: result_path.unwrap_or_default(), ..Answer::of(state as i64) }
        }
        None => Answer::of("the task does not exist"),
    })
}

impl Parameters {
    fn read(query: &str, form: &[u8]) -> Self {
        let mut parameters = Self::default();
        for (name, value) in url::form_urlencoded::parse(form).chain(url::form_urlencoded::parse(query.as_bytes())) {
            *match &*name {
                "fileName" => &mut parameters.file_name,
                "dataRangeBeginTime" => &mut parameters.data_range_begin_time,
                "dataRangeEndTime" => &mut parameters.data_range_end_time,
                "job" => &mut parameters.job,
                _ => continue,
            } = Some(value.into());
        }
        parameters
    }

    fn request(self, config: &Config) -> Result<Request, Refusal> {
        let name: FileName = self.file_name.ok_or_else(|| Refusal::Invalid("fileName is required".into()))?.parse()?;
        let job = self.job.map_or_else(|| job_of(config, &name).map(|job| job.name.clone()), Ok)?;
        let (from, to) = (self.data_range_begin_time, self.data_range_end_time.map(past_the_end));
        Ok(Request { job, from, to, file_name: Some(name), ..Request::default() })
    }
}

/// Its ranges include their end, so its callers write a day as ending at 23:59:59.
fn past_the_end(end: String) -> String {
    let last_second = end.parse::<jiff::civil::DateTime>().ok().filter(|_| end.ends_with("59:59"));
    last_second.map_or(end, |last| last.saturating_add(jiff::SignedDuration::from_secs(1)).to_string())
}

fn job_of<'c>(config: &'c Config, name: &FileName) -> Result<&'c Job, Refusal> {
    let sole = |fits: &dyn Fn(&Job) -> bool| match config.jobs.iter().filter(|job| fits(job)).collect::<Vec<_>>()[..] {
        [job] => Some(job),
        _ => None,
    };
    sole(&|job| job.file.start(name).is_some())
        .or_else(|| sole(&|job| name.as_str().starts_with(&format!("{}_", job.business))))
        .or_else(|| sole(&|_| true))
        .ok_or_else(|| Refusal::Invalid(format!("{name} does not say which job it is for: add the parameter `job`")))
}

impl Answer {
    fn of(data: impl Serialize) -> Self {
        Self { code: 200, msg: String::new(), data: json!(data) }
    }

    fn refusal(msg: String) -> Self {
        Self { code: REFUSED, msg: format!("{msg:.1000}"), data: Value::Null }
    }
}
