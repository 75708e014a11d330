//! The routes that partners call. They take a signature in place of a key, and sign their replies; docs/transfers.md
//! describes them, not the OpenAPI document.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::to_bytes,
    extract::Request,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    response::{IntoResponse, Response},
    routing::post,
};
use jiff::Timestamp;
use strum::IntoEnumIterator;

use super::{
    guard::{self, Rate, Rule},
    problem::Problem,
    routes::App,
    transfers::{check_ready, problem},
};
use crate::{
    service::Service,
    transfer::{self, Route, signature},
};

const MAX_BODY_BYTES: usize = 64 << 10;
const WAIT_FOR_BODY: Duration = Duration::from_secs(30);

/// Empty while transfers are off.
pub fn router(service: &Service) -> Router<Arc<Service>> {
    let routes = Route::iter().filter(|_| !service.channels.all().is_empty());
    routes.fold(Router::new(), |router, route| {
        let rule = Rule::Open(Rate::new(service.config.api.requests_per_second, "requests to this route"));
        let handler = post(move |app: App, request: Request| serve(app, route, request));
        router.route(&route.path(), handler.route_layer(middleware::from_fn_with_state(Arc::new(rule), guard::admit)))
    })
}

async fn serve(app: App, route: Route, request: Request) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    let body = tokio::time::timeout(WAIT_FOR_BODY, to_bytes(body, MAX_BODY_BYTES)).await.ok().and_then(Result::ok);
    let body = body.ok_or_else(|| Problem::invalid("the body must be at most 64 KiB, and arrive within 30 s"))?;

    let unproven = |error: anyhow::Error| Problem::new(StatusCode::UNAUTHORIZED, error.to_string());
    let request = signature::Request::received(&route.path(), &parts.headers, &body).map_err(unproven)?;
    let link = app.channels.named(&request.sender).ok().filter(|link| link.channel.our_id == request.recipient);
    let link = link.ok_or_else(|| unproven(anyhow::anyhow!("no channel has this sender and this recipient")))?;
    request.covered().verify(&parts.headers, &link.keys()?.partners, Timestamp::now()).map_err(unproven)?;

    let answer = async {
        check_ready(link).await?;
        Ok::<_, Problem>((
            [(CONTENT_TYPE, "application/json")],
            transfer::answer(link, route, &body).await.map_err(problem)?,
        ))
    };
    let (mut parts, reply) = answer.await.into_response().into_parts();
    let reply = to_bytes(reply, usize::MAX).await?;
    parts.headers.extend(request.reply(parts.status.as_u16(), &reply).sign(&link.keys()?.ours, Timestamp::now())?);
    Ok(Response::from_parts(parts, reply.into()))
}
