//! Reads a range in pieces, many at once to hide latency, and hands them over in order.

use std::{
    ops::RangeInclusive,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    task::JoinError,
};
use tokio_util::task::AbortOnDropHandle;

/// Enough for a gigabyte a second at 100 ms a request.
const BYTES_IN_FLIGHT: usize = 112 << 20;
/// Small enough to stay in a core's cache while it is parsed.
const BYTES_IN_A_PIECE: usize = 2 << 20;
const LEAST_BYTES_IN_FLIGHT: usize = 3 * BYTES_IN_A_PIECE;
/// Enough that no parser runs dry.
const BYTES_WAITING: usize = 2 * BYTES_IN_A_PIECE;
/// What has been read is about a tenth the size of its JSON.
const PIECES_AHEAD: usize = 128;
/// Less than this is parsed faster than it is handed to another thread.
const SMALL_BYTES: usize = 32 << 10;

/// Replies that wait for a parser, of every chain.
static UNPARSED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// How many bytes of JSON a block is expected to take.
pub struct Appetite {
    bytes_per_block: AtomicUsize,
    /// Keeps a run of empty blocks from making the next pieces huge.
    floor: usize,
}

impl Appetite {
    pub fn new(first_guess: usize, floor: usize) -> Self {
        Self { bytes_per_block: first_guess.into(), floor }
    }

    /// Rises at once and falls slowly.
    pub fn observe(&self, bytes: usize, blocks: &RangeInclusive<u64>) {
        let seen = (bytes / blocks.clone().count()).max(self.floor);
        let expected = self.bytes_per_block.load(Relaxed);
        self.bytes_per_block.store(seen.max((expected * 7 + seen) / 8), Relaxed);
    }
}

/// `window` says how many requests the endpoint now takes at once. An error ends the stream, and dropping it
/// stops the reads.
pub fn prefetch<T: Send + 'static, E: Send + 'static, F>(
    range: RangeInclusive<u64>,
    appetite: Arc<Appetite>,
    window: impl Fn() -> usize + Send + 'static,
    read: impl Fn(RangeInclusive<u64>) -> F + Send + 'static,
) -> BoxStream<'static, Result<T, E>>
where
    F: Future<Output = Vec<Result<T, E>>> + Send + 'static,
{
    let (started, pieces) = mpsc::channel(PIECES_AHEAD);
    let scheduler = AbortOnDropHandle::new(tokio::spawn(async move {
        let budget = Arc::new(Semaphore::new(BYTES_IN_FLIGHT));
        let ((mut next, end), mut allowed) = (range.into_inner(), BYTES_IN_FLIGHT / 3 * 2);
        while next <= end {
            let Ok(place) = started.reserve().await else { return };
            let bytes_per_block = appetite.bytes_per_block.load(Relaxed);
            let blocks = (BYTES_IN_A_PIECE / bytes_per_block).max(1);
            allowed = adapted(allowed);
            let share = (blocks * bytes_per_block).saturating_mul(BYTES_IN_FLIGHT) / allowed;
            // A piece takes about two requests.
            let share = share.max(BYTES_IN_FLIGHT * 2 / window()).min(BYTES_IN_FLIGHT);
            let held = budget.clone().acquire_many_owned(share as u32).await;
            let last = end.min(next + blocks as u64 - 1);
            let piece = read(next..=last);
            place.send(AbortOnDropHandle::new(tokio::spawn(async move {
                let _held = held;
                piece.await
            })));
            next = last + 1;
        }
    }));
    let in_order = stream::unfold(Some((pieces, scheduler)), |state| async move {
        let (mut pieces, scheduler) = state?;
        let items = joined(pieces.recv().await?.await).await;
        let go_on = items.iter().all(Result::is_ok);
        Some((stream::iter(items), go_on.then_some((pieces, scheduler))))
    });
    in_order.flatten().boxed()
}

/// Asking for more than keeps the parsers busy would only fill memory.
fn adapted(bytes_in_flight: usize) -> usize {
    let step = BYTES_IN_A_PIECE / 4;
    let has_backlog = UNPARSED_BYTES.load(Relaxed) > BYTES_WAITING;
    if has_backlog { bytes_in_flight - step } else { bytes_in_flight + step }
        .clamp(LEAST_BYTES_IN_FLIGHT, BYTES_IN_FLIGHT)
}

/// Parses `bytes` of replies away from the async threads.
pub async fn off_thread<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    // One thread a core and no more: each keeps megabytes of heap to itself.
    static PARSERS: LazyLock<ThreadPool> = LazyLock::new(|| {
        let parsers = ThreadPoolBuilder::new().thread_name(|_| "parser".into());
        // Commits and API requests go first. Only Linux gives each thread a priority of its own.
        #[cfg(target_os = "linux")]
        let parsers = parsers.start_handler(|_| _ = rustix::process::nice(5));
        parsers.build().expect("threads can be started")
    });
    if bytes < SMALL_BYTES {
        return work();
    }
    let (done, outcome) = oneshot::channel();
    UNPARSED_BYTES.fetch_add(bytes, Relaxed);
    PARSERS.spawn_fifo(move || {
        UNPARSED_BYTES.fetch_sub(bytes, Relaxed);
        if !done.is_closed() {
            drop(done.send(panic::catch_unwind(AssertUnwindSafe(work))));
        }
    });
    outcome.await.expect("every job answers").unwrap_or_else(|payload| panic::resume_unwind(payload))
}

async fn joined<T>(outcome: Result<T, JoinError>) -> T {
    match outcome.map_err(JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(payload)) => panic::resume_unwind(payload),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
