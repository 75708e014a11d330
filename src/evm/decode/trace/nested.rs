//! geth's `callTracer`: a tree of frames for each transaction, reduced to payments while it is parsed.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Execution, FrameKind, Payment};
use crate::{
    evm::decode::{DecodeError, hex::Hex, mismatch},
    model::{BlockRef, Hash},
};

/// Anyone can send a transaction whose calls nest 1,024 deep, and the JSON parser gives up at about 60.
/// Frames below this many are therefore set aside, and parsed afresh.
const DEPTH_PER_PASS: usize = 32;
const MAX_DEPTH: usize = 2048;

/// An item of `debug_traceBlockByHash`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallTrace {
    tx_hash: Option<Hex<Hash>>,
    /// Absent where the node failed to trace this one transaction.
    result: Option<CallFrame>,
}

/// A transaction's outermost call.
#[derive(Debug)]
struct CallFrame(Execution);

pub(super) fn executions(traces: &[CallTrace], block: BlockRef) -> Result<Vec<Execution>, DecodeError> {
    let execution = |trace: &CallTrace| match &trace.result {
        Some(frame) => Ok(Execution { tx_hash: trace.tx_hash.map(|hash| hash.0), ..frame.0.clone() }),
        None => mismatch!("the node failed to trace a transaction of block {}", block.number),
    };
    traces.iter().map(execution).collect()
}

enum Step<'de> {
    Paid(Payment),
    SetAside { frame: &'de RawValue, depth: usize },
}

impl<'de> Deserialize<'de> for CallFrame {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut steps = Vec::new();
        let mut execution = Frame { steps: &mut steps, depth: 0 }.deserialize(deserializer)?;
        // As a stack, with the next step on top.
        steps.reverse();
        while let Some(step) = steps.pop() {
            match step {
                Step::Paid(payment) => execution.inner.push(payment),
                Step::SetAside { depth: MAX_DEPTH.., .. } => return Err(de::Error::custom("calls nest too deeply")),
                Step::SetAside { frame, depth } => {
                    let start = steps.len();
                    Frame { steps: &mut steps, depth }.deserialize(frame).map_err(de::Error::custom)?;
                    steps[start..].reverse();
                }
            }
        }
        Ok(Self(execution))
    }
}

/// Appends the payments of a frame and those under it, unless it failed. The outermost keeps its own apart.
struct Frame<'s, 'de> {
    steps: &'s mut Vec<Step<'de>>,
    depth: usize,
}

/// The frames under one.
struct Calls<'s, 'de>(Frame<'s, 'de>);

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Field {
    Type,
    From,
    To,
    Value,
    Error,
    Calls,
    #[serde(other)]
    Other,
}

impl<'de> DeserializeSeed<'de> for Frame<'_, 'de> {
    type Value = Execution;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Execution, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Frame<'_, 'de> {
    type Value = Execution;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a call frame")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Execution, M::Error> {
        let start = self.steps.len();
        let (mut kind, mut from, mut to, mut value, mut failed) = (None, None, None, None, false);
        while let Some(field) = map.next_key()? {
            match field {
                Field::Type => kind = Some(map.next_value::<FrameKind>()?),
                Field::From => from = map.next_value::<Option<Hex<_>>>()?.map(|from| from.0),
                Field::To => to = map.next_value::<Option<Hex<_>>>()?.map(|to| to.0),
                Field::Value => value = map.next_value::<Option<Hex<_>>>()?.map(|value| value.0),
                Field::Error => failed = map.next_value::<Option<String>>()?.is_some_and(|error| !error.is_empty()),
                Field::Calls => map.next_value_seed(Calls(Frame { steps: self.steps, depth: self.depth + 1 }))?,
                Field::Other => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        let outer = kind.ok_or_else(|| de::Error::missing_field("type"))?.payment(from, to, value);
        if failed {
            // The frames under a failed one show no error of their own.
            self.steps.truncate(start);
        } else if let (Some(payment), 1..) = (outer, self.depth) {
            self.steps.insert(start, Step::Paid(payment));
        }
        Ok(Execution { sender: from, failed, outer, ..Execution::default() })
    }
}

impl<'de> DeserializeSeed<'de> for Calls<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Calls<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of call frames")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut calls: S) -> Result<(), S::Error> {
        let Frame { steps, depth } = self.0;
        if depth.is_multiple_of(DEPTH_PER_PASS) {
            while let Some(frame) = calls.next_element()? {
                steps.push(Step::SetAside { frame, depth });
            }
        } else {
            while calls.next_element_seed(Frame { steps, depth })?.is_some() {}
        }
        Ok(())
    }
}
