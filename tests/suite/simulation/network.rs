//! The endpoints as the product meets them: bytes in, bytes out, with the present faults in between.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use chaintally::rpc::{Response, Transport};
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::{
    dice::Dice,
    faults::{Fault, Spell, spoil},
    node::{Answer, Node},
    plan::{Plan, Traits},
    world::World,
};

/// What happens during a held reply may need the very slot that its request occupies.
const LONGEST_HOLD: Duration = Duration::from_millis(150);

pub struct Network {
    pub world: World,
    pub spells: Vec<Option<Spell>>,
    seed: u64,
    nodes: Vec<Traits>,
    /// How often each request has come. Its luck depends on that, and not on the order of requests.
    repeats: HashMap<u64, u64>,
    /// After how many more requests a reply is held, and who waits for that.
    hold: Option<(u64, oneshot::Sender<Held>)>,
}

/// The reply goes on its way when this is dropped.
pub type Held = oneshot::Sender<()>;

pub struct Line {
    pub network: Arc<Mutex<Network>>,
    pub position: usize,
}

#[async_trait]
impl Transport for Line {
    async fn post(&self, body: Vec<u8>) -> Result<Response, String> {
        let (held, released) = oneshot::channel();
        let response = {
            let mut network = self.network.lock().unwrap();
            network.count_down(held);
            network.respond(self.position, &body)
        };
        let _ = timeout(LONGEST_HOLD, released).await;
        response
    }
}

impl Network {
    pub fn new(seed: u64, plan: &Plan) -> Self {
        let (nodes, spells) = (plan.nodes.clone(), vec![None; plan.nodes.len()]);
        Self { world: World::new(plan), spells, seed, nodes, repeats: HashMap::new(), hold: None }
    }

    /// Lets this many requests pass, and holds the reply to the next.
    pub fn hold_after(&mut self, requests: u64) -> oneshot::Receiver<Held> {
        let (sender, receiver) = oneshot::channel();
        self.hold = Some((requests, sender));
        receiver
    }

    fn count_down(&mut self, held: Held) {
        match self.hold.take() {
            Some((0, waiting)) => drop(waiting.send(held)),
            later => self.hold = later.map(|(requests, waiting)| (requests - 1, waiting)),
        }
    }

    fn respond(&mut self, position: usize, body: &[u8]) -> Result<Response, String> {
        let dice = &mut self.dice_for(position, body);
        let spell = self.spells[position].as_ref().filter(|spell| dice.chance(spell.percent));
        let (fault, canonical) = (spell.map(|spell| spell.fault), &self.world.canonical);
        let behind = canonical.up_to(canonical.height().saturating_sub(dice.roll(1..=3)));
        let view = match spell {
            Some(Spell { branch: Some(branch), .. }) => branch,
            Some(Spell { fault: Fault::Lags, .. }) => &behind,
            _ => canonical,
        };
        let node = Node { traits: self.nodes[position], view, world: &self.world };

        let request: Value = serde_json::from_slice(body).unwrap();
        let calls = request.as_array().map_or(std::slice::from_ref(&request), Vec::as_slice);
        if calls.len() > node.traits.max_batch {
            return Ok(response(200, json!([reply(&calls[0], Err((-32600, "batch too large")))])));
        }
        match fault {
            Some(Fault::Outage) => return Err("connection refused".into()),
            Some(Fault::Garbles) => {
                return Ok(response(dice.pick([200, 502]), dice.pick(["<html>", "[{\"id\":0,", ""])));
            }
            Some(Fault::Throttles) if dice.chance(60) => {
                return Ok(Response { retry_after: Some(Duration::from_secs(1)), ..response(429, "") });
            }
            _ => {}
        }

        let answer = |call: &Value| {
            let (method, params) = (call["method"].as_str().unwrap(), &call["params"]);
            let answer = match fault {
                Some(Fault::Throttles) if dice.chance(50) => Err((-32005, "rate limit exceeded")),
                Some(fault) => spoil(fault, dice, &node, method, params),
                None => node.answer(method, params),
            };
            reply(call, answer)
        };
        let mut replies: Vec<_> = calls.iter().map(answer).collect();
        if !request.is_array() {
            return Ok(response(200, &replies[0]));
        }
        match fault {
            Some(Fault::ReordersBatches) => replies.reverse(),
            Some(Fault::PartialBatches) => drop(replies.remove(dice.pick(0..replies.len()))),
            _ => {}
        }
        Ok(response(200, Value::from(replies)))
    }

    fn dice_for(&mut self, position: usize, body: &[u8]) -> Dice {
        let mut hasher = DefaultHasher::new();
        (self.seed, position, body).hash(&mut hasher);
        let repeats = self.repeats.entry(hasher.finish()).or_default();
        *repeats += 1;
        Dice::new(hasher.finish().wrapping_add(*repeats))
    }
}

fn reply(call: &Value, answer: Answer) -> Value {
    let (key, value) = match answer {
        Ok(result) => ("result", result),
        Err((code, message)) => ("error", json!({ "code": code, "message": message })),
    };
    Value::from_iter([("jsonrpc", "2.0".into()), ("id", call["id"].clone()), (key, value)])
}

fn response(status: u16, body: impl ToString) -> Response {
    Response { status, retry_after: None, body: body.to_string().into() }
}
