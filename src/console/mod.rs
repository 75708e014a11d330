//! The web console: static files, built into the binary. Its pages are a client of the API, and have no route of their own.

use axum::{
    Router,
    http::{
        HeaderMap, HeaderName, StatusCode,
        header::{
            CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY,
            X_CONTENT_TYPE_OPTIONS,
        },
    },
    response::{IntoResponse, Redirect, Response},
    routing::get,
};

/// Each file's name and content.
macro_rules! assets {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("assets/", $name)))),*]
    };
}

const ASSETS: &[(&str, &str)] = &assets! {
    "api.js" "index.html" "logo.svg" "main.js" "routes.js" "shell.js"
    "pages/acts.js" "pages/breaks.js" "pages/calendar.js" "pages/day.js" "pages/delivery.js" "pages/deposit.js"
    "pages/deposits.js" "pages/diagnosis.js" "pages/overview.js" "pages/rescans.js" "pages/search.js" "pages/sign-in.js"
    "pages/sweeps.js" "pages/transfers.js" "pages/upload.js" "pages/user.js"
    "styles/dialog.css" "styles/overview.css" "styles/pages.css" "styles/parts.css" "styles/shell.css"
    "styles/table.css" "styles/theme.css"
    "ui/chart.js" "ui/dialog.js" "ui/dom.js" "ui/format.js" "ui/icons.js" "ui/live.js" "ui/parts.js" "ui/table.js"
};

/// Nothing inline and nothing from elsewhere. Trusted types leave no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "same-origin"),
    // Asked for again each time, so that an upgrade never mixes old files with new.
    (CACHE_CONTROL, "no-cache"),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    // Relative, as all of the console's links are, so that a proxy may serve it under a prefix.
    let enter = get(async || Redirect::temporary("console/"));
    let mut router = Router::new().route("/", enter.clone()).route("/console", enter);
    for &(name, content) in ASSETS {
        let (path, tag) = (name.trim_end_matches("index.html"), format!("\"{}\"", blake3::hash(content.as_bytes())));
        let handler = async move |request: HeaderMap| serve(name, content, tag, &request);
        router = router.route(&format!("/console/{path}"), get(handler));
    }
    router
}

fn serve(name: &str, content: &'static str, tag: String, request: &HeaderMap) -> Response {
    if request.get(IF_NONE_MATCH).is_some_and(|held| *held == tag) {
        return (StatusCode::NOT_MODIFIED, HEADERS, [(ETAG, tag)]).into_response();
    }
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    };
    (HEADERS, [(CONTENT_TYPE, kind)], [(ETAG, tag)], content).into_response()
}
