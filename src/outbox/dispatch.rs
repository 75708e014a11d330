//! What to send next to one destination, and what to remember of it. No I/O.
//!
//! New events and retries wait in separate lanes, so that neither holds up the other. The cursor passes an event
//! once it is sent: if it is not acknowledged by the next save, a `Delivery` row stands for it.

use std::collections::{HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

use super::{
    Message,
    retry::{self, Brake},
    transport::{Blame, Capacity, Failure},
};
use crate::{
    model::Event,
    store::delivery::{Delivery, Destination, State},
};

pub(super) struct Dispatch {
    /// As it will be saved next.
    pub(super) destination: Destination,
    saved_cursor: u64,
    retry_for: SignedDuration,
    capacity: Capacity,
    lanes: [Queue; 2],
    last_lane: Lane,
    in_flight: HashMap<u64, Delivery>,
    unsaved: Vec<Delivery>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    New,
    Retry,
}

struct Queue {
    waiting: VecDeque<(Delivery, Event)>,
    sends: usize,
    max_sends: usize,
    brake: Brake,
}

impl Dispatch {
    pub(super) fn new(destination: Destination, retry_for: SignedDuration, capacity: Capacity) -> Self {
        let queue = |max_sends, tolerated, interval_ms| {
            let brake = Brake::new(tolerated, SignedDuration::from_millis(interval_ms));
            Queue { waiting: VecDeque::new(), sends: 0, max_sends, brake }
        };
        Self {
            saved_cursor: destination.cursor_seq,
            destination,
            retry_for,
            capacity,
            // Retries that hang take half of the connections at most.
            lanes: [queue(capacity.sends_at_once, 256, 1000), queue(capacity.sends_at_once.div_ceil(2), 64, 200)],
            last_lane: Lane::New,
            in_flight: HashMap::new(),
            unsaved: Vec::new(),
        }
    }

    pub(super) fn waiting(&self, lane: Lane) -> usize {
        self.lanes[lane as usize].waiting.len()
    }

    /// The last `seq` that is sent or waits to be.
    pub(super) fn last_read(&self) -> u64 {
        self.lanes[Lane::New as usize].waiting.back().map_or(self.destination.cursor_seq, |(last, _)| last.seq)
    }

    pub(super) fn add_new(&mut self, events: Vec<(u64, Event)>, now: Timestamp) {
        let events = events.into_iter().map(|(seq, event)| (retry::untried(seq, now), event));
        self.lanes[Lane::New as usize].waiting.extend(events);
    }

    /// They must have been read with nothing unsaved, or some might be over already.
    pub(super) fn add_retries(&mut self, due: Vec<(Delivery, Event)>) {
        let due = due.into_iter().filter(|(delivery, _)| !self.in_flight.contains_key(&delivery.seq));
        self.lanes[Lane::Retry as usize].waiting.extend(due);
    }

    /// The next send, if one may begin. The lanes take turns.
    pub(super) fn begin(&mut self, now: Timestamp) -> Option<(Lane, Vec<Message>)> {
        if self.lanes.iter().map(|queue| queue.sends).sum::<usize>() == self.capacity.sends_at_once {
            return None;
        }
        let turns = if self.last_lane == Lane::New { [Lane::Retry, Lane::New] } else { [Lane::New, Lane::Retry] };
        let (lane, count) = turns.into_iter().find_map(|lane| {
            let queue = &mut self.lanes[lane as usize];
            let room = if queue.sends < queue.max_sends { self.capacity.messages_per_send } else { 0 };
            Some((lane, queue.brake.admit(queue.waiting.len().min(room), now))).filter(|(_, count)| *count > 0)
        })?;
        self.last_lane = lane;
        let queue = &mut self.lanes[lane as usize];
        queue.sends += 1;
        let messages = queue.waiting.drain(..count).map(|(delivery, event)| {
            let seq = delivery.seq;
            self.destination.cursor_seq = self.destination.cursor_seq.max(seq);
            self.in_flight.insert(seq, delivery);
            Message { seq, event }
        });
        Some((lane, messages.collect()))
    }

    pub(super) fn finish(&mut self, lane: Lane, outcomes: Vec<(u64, Result<(), Failure>)>, now: Timestamp) {
        self.lanes[lane as usize].sends -= 1;
        for (seq, outcome) in outcomes {
            let delivery = self.in_flight.remove(&seq).expect("it was begun");
            match outcome {
                Ok(()) => self.acknowledge(delivery),
                Err(failure) => self.fail(lane, delivery, failure, now),
            }
        }
    }

    fn acknowledge(&mut self, delivery: Delivery) {
        self.lanes.iter_mut().for_each(|queue| queue.brake.release());
        self.destination.failing_since = None;
        if delivery.seq <= self.saved_cursor {
            self.unsaved.push(Delivery { state: State::Acknowledged, ..delivery });
        }
    }

    fn fail(&mut self, lane: Lane, delivery: Delivery, failure: Failure, now: Timestamp) {
        // However many messages were refused, the next new one may be fine.
        if lane == Lane::Retry || failure.blame == Blame::Destination {
            self.lanes[lane as usize].brake.count_failure();
        }
        self.destination.failing_since.get_or_insert(now);
        self.destination.last_error = Some(failure.reason.clone());
        self.unsaved.push(retry::after_failure(delivery, failure, self.retry_for, now, rand::random()));
    }

    /// Makes dead letters of the new events that an outage has kept waiting for all of `retry_for`.
    pub(super) fn give_up_on_new(&mut self, now: Timestamp) {
        let queue = &mut self.lanes[Lane::New as usize];
        let Some(since) = self.destination.failing_since.filter(|_| queue.brake.is_on()) else { return };
        let is_overdue = |event: &Event| event.timestamp.max(since) + self.retry_for <= now;
        while let Some((delivery, _)) = queue.waiting.pop_front_if(|(_, event)| is_overdue(event)) {
            self.destination.cursor_seq = delivery.seq;
            let last_error = self.destination.last_error.clone();
            self.unsaved.push(Delivery { state: State::Dead, last_error, ..delivery });
        }
    }

    /// If so, a retry's time may run out before its turn comes.
    pub(super) fn brakes_retries(&self) -> bool {
        self.lanes[Lane::Retry as usize].brake.is_on()
    }

    /// They are read again at the next tick.
    pub(super) fn forget_retries(&mut self) {
        self.lanes[Lane::Retry as usize].waiting.clear();
    }

    pub(super) fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty() || self.destination.cursor_seq > self.saved_cursor
    }

    /// The rows to save with the cursor.
    pub(super) fn unsaved(&self) -> impl Iterator<Item = &Delivery> {
        self.unsaved.iter().chain(self.in_flight.values().filter(|delivery| delivery.seq > self.saved_cursor))
    }

    pub(super) fn mark_saved(&mut self) {
        self.unsaved.clear();
        self.saved_cursor = self.destination.cursor_seq;
    }
}
