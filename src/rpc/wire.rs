//! JSON-RPC envelopes. Replies are matched to calls by id, and a call without a reply is an error.

use std::fmt::Display;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use super::{Fault, FaultKind};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: &'static str,
    pub params: Value,
}

#[derive(Serialize)]
struct Request<'a> {
    jsonrpc: &'static str,
    id: usize,
    method: &'static str,
    params: &'a Value,
}

#[derive(Deserialize)]
pub struct Reply<T> {
    #[serde(default)]
    id: Value,
    result: Option<T>,
    error: Option<Error>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Error {
    Object {
        #[serde(default)]
        code: i64,
        #[serde(default)]
        message: String,
    },
    Text(String),
}

/// Turns a body into replies.
pub type Parser<'a, T> = fn(&'a [u8]) -> Result<Vec<Reply<T>>, Fault>;

impl Call {
    pub fn new(method: &'static str, params: Value) -> Self {
        Self { method, params }
    }
}

/// A lone call goes bare, which also suits endpoints that take no batches.
pub fn encode(calls: &[Call]) -> Vec<u8> {
    let requests: Vec<_> = (calls.iter().enumerate())
        .map(|(id, Call { method, params })| Request { jsonrpc: "2.0", id, method, params })
        .collect();
    let encoded = match &requests[..] {
        [request] => serde_json::to_vec(request),
        batch => serde_json::to_vec(batch),
    };
    encoded.expect("JSON values serialise")
}

/// The outcome of each call in the order sent, or of the request as a whole.
pub fn decode<'a, T>(parse: Parser<'a, T>, body: &'a [u8], calls: usize) -> Result<Vec<Result<T, Fault>>, Fault> {
    let mut outcomes: Vec<_> = (0..calls).map(|_| None).collect();
    let mut stray = None;
    for Reply { id, result, error } in parse(body)? {
        let place = id.as_u64().and_then(|id| outcomes.get_mut(usize::try_from(id).ok()?));
        match (place, error.map(Error::into_fault)) {
            (Some(place @ None), Some(fault)) => *place = Some(Err(fault)),
            (Some(place @ None), None) => {
                *place = Some(result.ok_or_else(|| Fault::new(FaultKind::Missing, "answered null")));
            }
            (None, Some(fault)) => stray = Some(fault),
            _ => return Err(Fault::new(FaultKind::Invalid, "answered a call that was not made")),
        }
    }
    if outcomes.iter().all(Option::is_some) {
        return Ok(outcomes.into_iter().flatten().collect());
    }
    // An error about the whole batch comes with no id or, from geth, with that of the first call.
    let refusal = stray.or_else(|| outcomes.into_iter().flatten().find_map(Result::err));
    Err(refusal.unwrap_or_else(|| Fault::new(FaultKind::Invalid, "left a call unanswered")))
}

/// The errors in a body, whatever they answer.
pub fn errors(body: &[u8]) -> impl Iterator<Item = Fault> {
    let replies = replies::<IgnoredAny>(body).unwrap_or_default();
    replies.into_iter().filter_map(|reply| reply.error.map(Error::into_fault))
}

pub fn replies<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<Vec<Reply<T>>, Fault> {
    // One check of the whole is quicker than the parser's check of each string.
    let text = str::from_utf8(body).unwrap_or_default();
    one_or_many(text.as_bytes(), || serde_json::from_str(text), || serde_json::from_str(text))
}

/// A fifth faster, but it keeps no raw values and follows only 255 levels, which is too few for traces.
pub fn bulk_replies<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<Vec<Reply<T>>, Fault> {
    one_or_many(body, || sonic_rs::from_slice(body), || sonic_rs::from_slice(body))
}

fn one_or_many<T, E: Display>(
    body: &[u8],
    one: impl FnOnce() -> Result<T, E>,
    many: impl FnOnce() -> Result<Vec<T>, E>,
) -> Result<Vec<T>, Fault> {
    let replies = match body.trim_ascii_start() {
        [b'[', ..] => many(),
        [b'{', ..] => one().map(|reply| vec![reply]),
        _ => return Err(Fault::new(FaultKind::Unreachable, "answered with something other than JSON-RPC")),
    };
    // What follows the first line quotes the body.
    let cause = |error: E| error.to_string().lines().next().unwrap_or_default().to_owned();
    replies.map_err(|error| Fault::new(FaultKind::Invalid, format!("sent a malformed answer: {}", cause(error))))
}

impl Error {
    fn into_fault(self) -> Fault {
        match self {
            Self::Object { code, message } => Fault::of_error(code, &message),
            Self::Text(message) => Fault::of_error(0, &message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use FaultKind::*;

    fn kinds(body: &str) -> Result<Vec<Result<u8, FaultKind>>, FaultKind> {
        let [usual, bulk] = [replies, bulk_replies].map(|parse| {
            let outcomes = decode(parse, body.as_bytes(), 2).map_err(|fault| fault.kind)?;
            Ok(outcomes.into_iter().map(|outcome| outcome.map_err(|fault| fault.kind)).collect())
        });
        assert_eq!(usual, bulk);
        usual
    }

    #[test]
    fn replies_are_matched_by_id() {
        assert_eq!(kinds(r#"[{"result":8,"id":1},{"id":0,"result":7,"error":null}]"#), Ok(vec![Ok(7), Ok(8)]));
        assert_eq!(kinds(r#"[{"id":0,"result":null},{"id":1}]"#), Ok(vec![Err(Missing), Err(Missing)]));
        let cut_short = r#"[{"id":0,"result":7},{"id":1,"error":{"code":-32003,"message":"response too large"}}]"#;
        assert_eq!(kinds(cut_short), Ok(vec![Ok(7), Err(TooLarge)]));
    }

    #[test]
    fn endless_nesting_overflows_no_stack() {
        for opening in ["[", r#"{"a":"#] {
            for field in ["unknown", "id", "error"] {
                assert_eq!(kinds(&format!(r#"[{{"{field}":{}"#, opening.repeat(1 << 20))), Err(Invalid));
            }
        }
    }

    #[test]
    fn a_batch_that_is_not_answered_in_full_fails_whole() {
        for (body, kind) in [
            (r#"[{"id":0,"result":7}]"#, Invalid),
            (r#"[{"id":0,"result":7},{"id":0,"result":7}]"#, Invalid),
            (r#"[{"id":0,"result":7},{"id":2,"result":7}]"#, Invalid),
            (r#"[{"id":0,"result":7},{"id":1,"resu"#, Invalid),
            (r#"[{"id":0,"error":{"code":-32600,"message":"batch too large"}}]"#, TooLarge),
            (r#"{"id":null,"error":"rate limit"}"#, Throttled),
            ("<html>", Unreachable),
        ] {
            assert_eq!(kinds(body), Err(kind), "{body}");
        }
    }
}
