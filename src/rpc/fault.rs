//! What went wrong with a request, named by what to do next.

use std::fmt;

use crate::{config::Chain, source::SourceError};

/// Its text may quote the provider, so it is shown only through `Endpoint::describe`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub text: String,
    /// The method that was refused, where one was.
    pub method: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FaultKind {
    /// No reply, or a server's error: retry.
    Unreachable,
    /// Back off.
    Throttled,
    /// Ask for less.
    TooLarge,
    /// A limit was just learnt: ask again at once.
    Adapted,
    /// The method is off here: use another, or another endpoint.
    Unsupported,
    /// A null or "not found", which is never an empty answer: ask elsewhere.
    Missing,
    /// It does not claim to have that block yet.
    Behind,
    /// It no longer has that state or history.
    Pruned,
    /// The contract that was called failed.
    Reverted,
    /// An error that no rule here knows.
    Refused,
    /// The answer is malformed or contradicts itself.
    Invalid,
    /// A hash or root does not recompute: a bad endpoint, or a hard fork.
    Unproven,
    WrongChain,
}

use FaultKind::*;

/// Providers reuse codes (-32005 has three meanings), so text decides first. The first match wins.
const BY_TEXT: &[(FaultKind, &[&str])] = &[
    (Reverted, &["revert", "invalid opcode", "invalid jump"]),
    (Missing, &["beyond current head", "greater than latest", "after last accepted"]),
    (Throttled, &["rate limit", "ratelimit", "rate-limit", "too many requests", "per second", "/second", "concurren"]),
    (Pruned, &["pruned", "missing trie node", "historical state", "state is not available", "state unavailable"]),
    (Pruned, &["archive", "state histories", "no state available", "blockoutofrange"]),
    (TooLarge, &["too large", "too big", "too wide", "returned more than", "response size", "max results"]),
    (TooLarge, &["block range", "blocks range", "range limit", "max range", "exceeds limit", "is limited to"]),
    (TooLarge, &["batch", "max addresses", "too many", "out of gas", "outofgas", "code size", "size limit"]),
    (Throttled, &["request limit", "credits", "quota", "capacity", "compute units", "request rate", "throttl"]),
    (Unreachable, &["timeout", "timed out", "internal error", "try again", "temporar", "already in progress"]),
    (Unsupported, &["method not", "does not exist/is not", "unknown method", "unsupported", "not supported"]),
    (Unsupported, &["not implemented", "not allowed", "whitelist", "disabled", "not enabled", "tier", "your plan"]),
    (Missing, &["not found", "unknown block", "not traceable", "indexing", "height out of range"]),
];

impl Fault {
    pub fn new(kind: FaultKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), method: None }
    }

    /// A JSON-RPC error.
    pub fn of_error(code: i64, message: &str) -> Self {
        let text = message.to_lowercase();
        let by_text = BY_TEXT.iter().find(|(_, phrases)| phrases.iter().any(|phrase| text.contains(phrase)));
        let kind = match (by_text, code) {
            (Some((Throttled, _)), _) | (_, 429) => Throttled,
            // Whatever else the text says: "the method debug_traceBlock was not found" is no missing block.
            (_, -32601) => Unsupported,
            (Some((kind, _)), _) => *kind,
            // BSC's public nodes say just this of a method that they have turned off.
            (None, -32005) if text == "limit exceeded" => Unsupported,
            (None, -32005 | -32007 | -32012 | -32016) => Throttled,
            (None, -32004) => Unsupported,
            (None, 4444) => Pruned,
            // Bitcoin Core, of a transaction in a pruned block.
            (None, -1) if text == "block not available" => Pruned,
            (None, 3) => Reverted,
            (None, -32603) => Unreachable,
            (None, _) => Refused,
        };
        Self::new(kind, format!("{message} (error {code})"))
    }

    /// An HTTP failure that holds no JSON-RPC error.
    pub fn of_status(status: u16) -> Self {
        let (kind, hint) = match status {
            429 => (Throttled, ", too many requests"),
            413 => (TooLarge, ", too large"),
            401..=403 => (Refused, ": check its key or password, and its plan"),
            300..=399 => (Refused, ", a redirect: give the URL that it leads to"),
            400..=499 => (Refused, ""),
            _ => (Unreachable, ""),
        };
        Self::new(kind, format!("HTTP {status}{hint}"))
    }

    /// Whether asking the same endpoint again soon may give another result.
    pub fn may_pass(&self) -> bool {
        matches!(self.kind, Unreachable | Throttled | Adapted | Missing | Refused | Invalid | Unproven)
    }

    /// Whether it blames a query's range or results, which a smaller batch would not cure.
    pub(super) fn is_about_one_call(&self) -> bool {
        let text = self.text.to_lowercase();
        ["range", "results", "log response"].iter().any(|word| text.contains(word))
    }

    /// Whether the endpoint has no way to answer this, now or later.
    pub fn is_inability(&self) -> bool {
        matches!(self.kind, Unsupported | Pruned | TooLarge)
    }
}

/// Why each endpoint that was asked gave no answer. Safe to show.
#[derive(Clone, Debug, Default)]
pub struct Failures(pub(super) Vec<(FaultKind, String)>);

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn any(&self, kind: FaultKind) -> bool {
        self.0.iter().any(|(failed, _)| *failed == kind)
    }

    /// False if nobody failed.
    pub fn all(&self, kinds: &[FaultKind]) -> bool {
        !self.is_empty() && self.0.iter().all(|(failed, _)| kinds.contains(failed))
    }

    /// Why a chain cannot be started on, when these are all of its endpoints.
    pub fn none_admitted(&self, Chain { name, id, .. }: &Chain) -> SourceError {
        if self.all(&[WrongChain]) {
            let key = if id.network().is_some() { "network" } else { "chain_id" };
            SourceError::Misconfigured(format!("{self}: correct {key} or rpc in [chains.{name}]"))
        } else {
            SourceError::Unavailable(format!(
                "no endpoint of {name} answers ({self}): check that the node is up, and rpc in [chains.{name}]"
            ))
        }
    }

    pub fn unavailable(&self, what: impl fmt::Display) -> SourceError {
        SourceError::Unavailable(format!("cannot read {what}: {self}"))
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> = self.0.iter().map(|(_, text)| text.as_str()).collect();
        f.write_str(&if texts.is_empty() { "too few endpoints are in service".into() } else { texts.join("; ") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn providers_errors_are_told_apart_by_text_then_code() {
        for (code, message, kind) in [
            (-32005, "query returned more than 10000 results", TooLarge),
            (-32602, "range 1000000 exceeds limit of 10000", TooLarge),
            (-32602, "Log response size exceeded", TooLarge),
            (-32600, "Under the Free tier plan, you can make requests with up to a 500 block range", TooLarge),
            (-32000, "Block range is too large", TooLarge),
            (-32020, "backend response too large", TooLarge),
            (-32602, "query exceeds max results 20000", TooLarge),
            (-32000, "exceed max addresses or topics per search position", TooLarge),
            (-32600, "batch too large", TooLarge),
            (-32003, "response too large", TooLarge),
            (-32005, "limit exceeded", Unsupported),
            (-32601, "the method trace_block does not exist/is not available", Unsupported),
            (-32601, "debug_traceBlockByHash was not found", Unsupported),
            (-32600, "debug_traceBlockByHash is not available on the Free tier", Unsupported),
            (429, "slow down", Throttled),
            (429, "too many", Throttled),
            (-32000, "Too many concurrent requests", Throttled),
            (-32005, "project ID request rate limit exceeded", Throttled),
            (-32005, "daily request count exceeded", Throttled),
            (-32007, "100/second request limit reached", Throttled),
            (-32012, "credits limited to 6000/sec", Throttled),
            (-32016, "over the limit", Throttled),
            (-32602, "block range extends beyond current head block", Missing),
            (-32000, "unknown block", Missing),
            (-32000, "header not found", Missing),
            (-1, "Block not available", Pruned),
            (-1, "Block not available (pruned data)", Pruned),
            (-8, "Block height out of range", Missing),
            (4444, "pruned history unavailable", Pruned),
            (-32000, "missing trie node 1a2b (path ) state 0x1a2b is not available", Pruned),
            (-32000, "required historical state unavailable (reexec=128)", Pruned),
            (3, "execution reverted: rate limit", Reverted),
            (-32000, "execution timeout", Unreachable),
            (-32000, "something new", Refused),
        ] {
            assert_eq!(Fault::of_error(code, message).kind, kind, "{message}");
        }
    }
}
