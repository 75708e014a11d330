//! The OpenAPI document: what all routes have in common, around what each says of itself.

use utoipa::{
    OpenApi as _,
    openapi::{
        Content, OpenApi, Ref, RefOr, ResponseBuilder,
        path::Operation,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::{
    page::Order,
    problem::{self, Problem},
};
use crate::model::Role;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "chaintally",
        description = "Deposit addresses, deposits, balances and events for a wallet platform. Amounts are decimal \
            strings in whole units. Errors are RFC 9457 problem documents."
    ),
    components(schemas(Problem, Order))
)]
struct Outline;

const SCHEME: &str = "key";

const KEYED_PROBLEMS: [(&str, &str); 4] = [
    ("400", "The request is malformed or invalid"),
    ("401", "The key is missing, unknown or revoked"),
    ("403", "The key's role may not call this route"),
    ("503", "The database or a chain cannot be reached: try again"),
];

pub fn outline() -> OpenApi {
    let mut document = Outline::openapi();
    document.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme(SCHEME, bearer);
    document
}

/// Adds who may call it, and the problems that any such route may answer with.
/// An error response that the route declares without a body is a problem document too.
pub fn complete(operation: &mut Operation, tag: &str, roles: Option<&[Role]>) {
    operation.tags = Some(vec![tag.into()]);
    let mut problems = vec![("429", "Too many requests: wait for `Retry-After` seconds")];
    problems.extend(operation.request_body.as_ref().map(|_| ("413", "The body is too large")));
    if let Some(roles) = roles {
        let names: Vec<_> = roles.iter().map(Role::to_string).collect();
        operation.security = Some(names.iter().map(|role| SecurityRequirement::new(SCHEME, [role])).collect());
        let description = operation.description.take().unwrap_or_default();
        operation.description = Some(format!("{description}\n\nRoles: {}.", names.join(", ")).trim_start().into());
        problems.extend(KEYED_PROBLEMS);
    }
    let responses = &mut operation.responses.responses;
    for (status, meaning) in problems {
        responses.entry(status.into()).or_insert_with(|| ResponseBuilder::new().description(meaning).into());
    }
    for (_, response) in responses.range_mut("400".to_owned()..) {
        if let RefOr::T(response) = response
            && response.content.is_empty()
        {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content.insert(problem::MEDIA_TYPE.into(), content.into());
        }
    }
}
