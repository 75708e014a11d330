//! Jobs, and the tasks that run them.

use std::time::Duration;

use axum::{
    Json,
    body::Body as RawBody,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use futures_util::TryStreamExt;
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::{
    fs::{self, File},
    io::{AsyncWriteExt, BufWriter},
    time::timeout,
};
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    guard::Caller,
    input::{Body, Path, Query, Why},
    page::{Page, Paging},
    problem::{Problem, Reply},
    routes::{ANY_ROLE, App, Routes},
};
use crate::{
    config::Tasks,
    jobs::{self, JobStatus, Request},
    model::{
        Refusal,
        Role::{Finance, Ops, Platform},
        Task, TaskState, Trigger,
    },
    store::{self, tasks::Filter},
};

type Accepted = Result<(StatusCode, Json<Task>), Problem>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TaskFilter {
    job: Option<String>,
    state: Option<TaskState>,
    file_name: Option<String>,
}

const UPLOAD_SILENCE: Duration = Duration::from_secs(60);
const CHUNK_BYTES: usize = 1 << 18;

pub fn routes() -> Routes {
    Routes::default()
        .allow(ANY_ROLE, routes!(list_jobs))
        .allow(ANY_ROLE, routes!(list_tasks))
        .allow(&[Platform, Finance], routes!(start_task))
        .allow(&[Platform, Finance], routes!(upload_task))
        .allow(ANY_ROLE, routes!(get_task))
        .allow(&[Platform, Finance], routes!(get_task_result))
        .allow(&[Finance, Ops], routes!(cancel_task))
}

/// List jobs
#[utoipa::path(get, path = "/v1/jobs", responses((status = OK, body = Page<JobStatus>)))]
async fn list_jobs(app: App) -> Reply<Page<JobStatus>> {
    Ok(Page::whole(jobs::status(&mut app.store.read().await?, &app.config).await?))
}

/// List tasks
#[utoipa::path(get, path = "/v1/tasks", params(TaskFilter, Paging), responses((status = OK, body = Page<Task>)))]
async fn list_tasks(app: App, Query(filter): Query<TaskFilter>, Query(paging): Query<Paging>) -> Reply<Page<Task>> {
    let filter = Filter { job: filter.job, state: filter.state, file_name: filter.file_name };
    let tasks = store::tasks::page(&mut app.store.read().await?, &filter, paging.keyset()?).await?;
    paging.page(tasks, |_, task| Ok(task))
}

/// Run a job on the file that it fetches
#[utoipa::path(
    post,
    path = "/v1/tasks",
    request_body = Request,
    responses(
        (status = ACCEPTED, body = Task),
        (status = NOT_FOUND, description = "No such job"),
        (status = CONFLICT, description = "A task for this file and window is not over yet"),
    )
)]
async fn start_task(app: App, Body(request): Body<Request>) -> Accepted {
    Ok((StatusCode::ACCEPTED, Json(jobs::submit(&app.config, &app.store, &request, Trigger::Http, None).await?)))
}

/// Run a job on an uploaded file
///
/// The body is the file itself.
#[utoipa::path(
    post,
    path = "/v1/uploads",
    params(Request),
    request_body(content = String, content_type = "application/octet-stream"),
    responses(
        (status = ACCEPTED, body = Task),
        (status = NOT_FOUND, description = "No such job"),
        (status = CONFLICT, description = "A task for this file and window is not over yet"),
    )
)]
async fn upload_task(app: App, Query(request): Query<Request>, body: RawBody) -> Accepted {
    app.config.job_named(&request.job)?;
    let upload = receive(body, &app.config.tasks).await?;
    let task = jobs::submit(&app.config, &app.store, &request, Trigger::Http, Some(upload.path())).await?;
    Ok((StatusCode::ACCEPTED, Json(task)))
}

async fn receive(body: RawBody, settings: &Tasks) -> Result<NamedTempFile, Problem> {
    fs::create_dir_all(&*settings.archive).await?;
    let upload = NamedTempFile::new_in(&*settings.archive)?;
    let mut file = BufWriter::with_capacity(CHUNK_BYTES, File::from_std(upload.reopen()?));
    let (mut chunks, mut bytes) = (body.into_data_stream(), 0);
    loop {
        let chunk = timeout(UPLOAD_SILENCE, chunks.try_next()).await;
        let chunk = chunk.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the upload stalled"))?;
        let Some(chunk) = chunk.map_err(|_| Problem::invalid("the upload was cut short"))? else { break };
        bytes += chunk.len() as u64;
        if bytes > settings.max_upload_bytes {
            let detail = "the file is larger than [tasks] max_upload_bytes: gzip it, or have the job fetch it";
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        file.write_all(&chunk).await?;
    }
    Refusal::unless(bytes > 0, || "send the file as the request's body".into())?;
    file.flush().await?;
    Ok(upload)
}

/// Get a task
#[utoipa::path(
    get,
    path = "/v1/tasks/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = Task), (status = NOT_FOUND, description = "No such task"))
)]
async fn get_task(app: App, Path(id): Path<String>) -> Reply<Task> {
    Ok(Json(jobs::find(&mut app.store.read().await?, &id).await?))
}

/// Download a task's result file
#[utoipa::path(
    get,
    path = "/v1/tasks/{id}/result",
    params(("id" = String, Path)),
    responses(
        (status = OK, body = String, content_type = "application/octet-stream"),
        (status = NOT_FOUND, description = "No such task, or its result is not in this instance's archive"),
        (status = CONFLICT, description = "It has no result"),
    )
)]
async fn get_task_result(app: App, Path(id): Path<String>) -> Result<impl IntoResponse, Problem> {
    let Task { state, result_path, .. } = jobs::find(&mut app.store.read().await?, &id).await?;
    let path = result_path.ok_or_else(|| Refusal::Conflict(format!("the task is {state}, and has no result")))?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], archived(&app, &path).await?))
}

/// Streams a file of the archive.
pub async fn archived(app: &App, path: &str) -> Result<RawBody, Problem> {
    let file = File::open(app.config.tasks.archive.join(path)).await;
    let file = file.map_err(|_| Refusal::NotFound(format!("{path} is not in this instance's archive")))?;
    Ok(RawBody::from_stream(ReaderStream::with_capacity(file, CHUNK_BYTES)))
}

/// Terminate a task
#[utoipa::path(
    post,
    path = "/v1/tasks/{id}/cancel",
    params(("id" = String, Path)),
    request_body = Why,
    responses(
        (status = OK, body = Task),
        (status = NOT_FOUND, description = "No such task"),
        (status = CONFLICT, description = "It is over already"),
    )
)]
async fn cancel_task(app: App, caller: Caller, Path(id): Path<String>, Body(why): Body<Why>) -> Reply<Task> {
    Ok(Json(jobs::cancel(&app.store, &id, &why.act(&caller)?).await?))
}
