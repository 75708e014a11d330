//! The partner API's routes, for the side that calls and the side that answers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Route {
    Transfers,
    Totals,
    Statement,
    Tree,
}

impl Route {
    pub fn path(self) -> String {
        format!("/partner/v1/{self}")
    }
}
