//! Notices a background task that has stopped getting anywhere.
//!
//! A watched task shows life whenever it asks for a transaction or hears from an endpoint, so a step may take hours.
//! One that shows none for too long is *stalled*: its step is dropped and begun again, which is as safe as a restart.
//! If that brings no life either, as when its thread is blocked or it has panicked, it is *stuck*, and only a
//! restart of the process helps. The probes then say so.

use std::{
    sync::{Arc, Mutex, MutexGuard, OnceLock},
    thread,
    time::Duration,
};

use anyhow::{Result, bail};
use metrics::counter;
use tokio::time::{Instant, sleep_until};

/// So many times the patience, and a task is stuck. By default that outlasts a wait for the turn to write.
const STUCK_AFTER_STALLS: u32 = 3;

static PATIENCE: OnceLock<Duration> = OnceLock::new();
static TASKS: Mutex<Vec<Arc<Task>>> = Mutex::new(Vec::new());

tokio::task_local!(static CURRENT: Arc<Task>);

struct Task {
    name: String,
    life: Mutex<Life>,
}

#[derive(Clone, Copy)]
struct Life {
    /// The last sign, or the end of a planned rest.
    shown_at: Instant,
    /// Zero once it has panicked, and absent where no watchdog runs.
    patience: Option<Duration>,
}

/// Lists the task for as long as it lives.
struct Registration(Arc<Task>);

/// Tasks that begin from now on are stalled after this long without a sign of life.
pub fn arm(patience: Duration) {
    PATIENCE.get_or_init(|| patience);
}

/// Runs `work` as a watched task.
pub async fn watch<T>(name: &str, work: impl Future<Output = T>) -> T {
    let life = Mutex::new(Life { shown_at: Instant::now(), patience: PATIENCE.get().copied() });
    let task = Arc::new(Task { name: name.trim_start_matches("the ").into(), life });
    task.stalls().increment(0);
    lock(&TASKS).push(task.clone());
    let _registration = Registration(task.clone());
    CURRENT.scope(task, work).await
}

/// Runs one step of a watched task, and fails if it stalls.
pub async fn unless_stalled<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let task = CURRENT.get();
    pulse();
    tokio::select! {
        biased;
        outcome = step => {
            lock(&task.life).patience = PATIENCE.get().copied();
            outcome
        }
        patience = task.stalled() => {
            // A step that is only very slow must get to its end some time.
            *lock(&task.life) = Life { shown_at: Instant::now(), patience: Some(patience.saturating_mul(2)) };
            task.stalls().increment(1);
            bail!("it showed no sign of life for {patience:?}, so the watchdog begins it again")
        }
    }
}

/// A sign of life from the current task, if that is watched.
pub fn pulse() {
    show_life_at(Instant::now());
}

/// Sleeps, without that counting as a stall.
pub async fn rest_until(time: Instant) {
    show_life_at(time.max(Instant::now()));
    sleep_until(time).await;
}

/// Awaits something silent that has a time-out of its own, without that counting as a stall.
pub async fn however_long<T>(work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            outcome = &mut work => return outcome,
            () = rest_until(Instant::now() + Duration::from_secs(1)) => {}
        }
    }
}

/// The name of each watched task, and whether it is stuck. Each chain has its own tasks, under the same names.
pub fn tasks() -> Vec<(String, bool)> {
    let is_stuck = |Life { shown_at, patience }| {
        patience.is_some_and(|patience| shown_at.elapsed() >= patience.saturating_mul(STUCK_AFTER_STALLS))
    };
    lock(&TASKS).iter().map(|task| (task.name.clone(), is_stuck(*lock(&task.life)))).collect()
}

/// Fails if a task is stuck.
pub fn check() -> Result<()> {
    match tasks().into_iter().find(|(_, is_stuck)| *is_stuck) {
        Some((name, _)) => bail!("the task \"{name}\" is stuck: restart this process"),
        None => Ok(()),
    }
}

fn show_life_at(time: Instant) {
    _ = CURRENT.try_with(|task| lock(&task.life).shown_at = time);
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Task {
    /// Returns the patience once that has run out.
    async fn stalled(&self) -> Duration {
        loop {
            let Life { shown_at, patience } = *lock(&self.life);
            let Some(patience) = patience else { return std::future::pending().await };
            if shown_at.elapsed() >= patience {
                return patience;
            }
            sleep_until(shown_at + patience).await;
        }
    }

    fn stalls(&self) -> metrics::Counter {
        counter!("chaintally_task_stalls_total", "task" => self.name.clone())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if thread::panicking() {
            lock(&self.0.life).patience = Some(Duration::ZERO);
        } else {
            lock(&TASKS).retain(|task| !Arc::ptr_eq(task, &self.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::sleep;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn is_stuck(name: &str) -> Option<bool> {
        tasks().into_iter().find(|(listed, _)| listed == name).map(|(_, is_stuck)| is_stuck)
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_step_goes_on_while_it_shows_life_or_rests() {
        arm(MINUTE);
        let step = async {
            for _ in 0..100 {
                sleep(MINUTE / 2).await;
                pulse();
            }
            rest_until(Instant::now() + MINUTE * 100).await;
            Ok(is_stuck("busy"))
        };
        assert_eq!(watch("busy", unless_stalled(step)).await.unwrap(), Some(false));
        assert_eq!(is_stuck("busy"), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_step_is_dropped_until_it_has_been_given_long_enough() {
        arm(MINUTE);
        let step = || {
            unless_stalled(async {
                sleep(MINUTE * 3).await;
                Ok(())
            })
        };
        let outcomes = watch("slow", async { [step().await, step().await, step().await, step().await] }).await;
        assert_eq!(outcomes.map(|outcome| outcome.is_ok()), [false, false, true, false]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_task_that_stays_silent_or_panics_is_stuck() {
        arm(MINUTE);
        tokio::spawn(watch("silent", pending::<()>()));
        tokio::spawn(watch("dead", async { panic!("on purpose") })).await.unwrap_err();
        sleep(MINUTE * 2).await;
        assert_eq!([is_stuck("silent"), is_stuck("dead")], [Some(false), Some(true)]);
        sleep(MINUTE * 2).await;
        assert_eq!(is_stuck("silent"), Some(true));
        assert!(check().is_err());
    }
}
