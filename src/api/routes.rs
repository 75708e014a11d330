//! A route cannot be added without saying who may call it, and that one statement both guards and documents it.

use std::sync::Arc;

use axum::{Router, extract::State, middleware};
use utoipa::openapi::{
    OpenApi, RefOr,
    path::{Operation, ParameterIn, Paths},
};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::{
    document,
    guard::{self, Gate, Keyed, Rate, Rule},
};
use crate::{model::Role, service::Service};

/// The handlers' state.
pub(super) type App = State<Arc<Service>>;

/// What `utoipa_axum::routes!` makes of one handler.
type Route = UtoipaMethodRouter<Arc<Service>>;

pub const ANY_ROLE: &[Role] = &[Role::Platform, Role::Finance, Role::Ops];

#[derive(Default)]
pub struct Routes(Vec<(Option<Vec<Role>>, Route)>);

impl Routes {
    /// For keys with one of these roles, and for `admin`.
    pub fn allow(mut self, roles: &[Role], route: Route) -> Self {
        self.0.push((Some([roles, &[Role::Admin]].concat()), route));
        self
    }

    /// For anyone, without a key.
    pub fn open(mut self, route: Route) -> Self {
        self.0.push((None, route));
        self
    }
}

pub type Subject = (&'static str, fn() -> Routes);

pub fn assemble(subjects: &[Subject], gate: &Arc<Gate>) -> (Router<Arc<Service>>, OpenApi) {
    let mut all = OpenApiRouter::with_openapi(document::outline());
    for (tag, routes) in subjects {
        for (roles, (schemas, mut paths, handler)) in routes().0 {
            for (name, schema) in &schemas {
                let known = all.get_openapi().components.as_ref().and_then(|parts| parts.schemas.get(name));
                debug_assert!(known.is_none_or(|known| known == schema), "two schemas are named {name}: rename one");
            }
            let mut parameters = Vec::new();
            for operation in operations(&mut paths) {
                document::complete(operation, tag, roles.as_deref());
                parameters.extend(query_parameters(operation));
            }
            let rule = match roles {
                Some(roles) => Rule::Keyed(Keyed { gate: gate.clone(), roles, parameters }),
                None => Rule::Open(Rate::new(gate.requests_per_second, "requests to this route")),
            };
            let handler = handler.route_layer(middleware::from_fn_with_state(Arc::new(rule), guard::admit));
            all = all.routes((schemas, paths, handler));
        }
    }
    all.split_for_parts()
}

fn operations(paths: &mut Paths) -> impl Iterator<Item = &mut Operation> {
    let items = paths.paths.values_mut();
    items.flat_map(|item| [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete]).flatten()
}

fn query_parameters(operation: &Operation) -> impl Iterator<Item = String> {
    operation.parameters.iter().flatten().filter_map(|parameter| match parameter {
        RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => Some(parameter.name.clone()),
        _ => None,
    })
}
