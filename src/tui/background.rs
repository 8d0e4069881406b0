//! Values that take longer to work out than a frame may, and the thread that works them out.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, oneshot};

use crate::engine::{Run, Snapshot};
use crate::worker::Worker;

/// While its inputs keep changing, a value is made anew only after this many times as long as it took to make.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(500);

type BackgroundJob = Box<dyn FnOnce(&Snapshot) + Send>;

/// The values that a frame has asked for. They are worked out one at a time.
pub struct Analyst {
    waiting: RefCell<Vec<BackgroundJob>>,
    worker: Worker,
    finished: Arc<Notify>,
}

impl Default for Analyst {
    fn default() -> Self {
        Self { waiting: RefCell::default(), worker: Worker::with_low_priority("analysis"), finished: Arc::default() }
    }
}

impl Analyst {
    /// Ends when a job has, since the last call.
    pub async fn finished(&self) {
        self.finished.notified().await;
    }

    /// Starts the jobs that have been asked for, on one snapshot. Taking that costs as much as a frame.
    pub fn start_on(&self, run: &Run) {
        let jobs = self.waiting.take();
        if jobs.is_empty() {
            return;
        }
        let run = Snapshot::of(run);
        let finished = self.finished.clone();
        self.worker.queue(move || {
            for job in jobs {
                job(&run);
                finished.notify_one();
            }
        });
    }
}

/// What a value is made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Inputs {
    /// What was asked. An answer to another question is replaced at once.
    pub question: u64,
    pub data: u64,
    /// The data is about to change again, so an answer that lags a little is as good as any.
    pub in_flux: bool,
}

impl Inputs {
    fn is_met_by(self, other: Self) -> bool {
        self.question == other.question && (self.in_flux || self.data == other.data)
    }
}

/// The last value stays in use until the next is ready and has been taken.
pub struct Background<T> {
    made: Option<(Inputs, Rc<T>)>,
    making: Option<(Inputs, oneshot::Receiver<(T, Duration)>)>,
    rests_until: Option<Instant>,
}

impl<T> Default for Background<T> {
    fn default() -> Self {
        Self { made: None, making: None, rests_until: None }
    }
}

impl<T: Send + 'static> Background<T> {
    pub fn value(&self) -> Option<Rc<T>> {
        self.made.as_ref().map(|(_, value)| value.clone())
    }

    pub fn is_made_from(&self, inputs: Inputs) -> bool {
        self.made.as_ref().is_some_and(|(made, _)| (made.question, made.data) == (inputs.question, inputs.data))
    }

    /// Whether the value is missing, or further behind than a reader would expect.
    pub fn is_behind(&self, inputs: Inputs) -> bool {
        self.made.as_ref().is_none_or(|(made, _)| !inputs.is_met_by(*made))
    }

    pub fn set(&mut self, inputs: Inputs, value: T) {
        self.made = Some((inputs, Rc::new(value)));
        self.making = None;
    }

    /// Asks `analyst` for a new value, if one is due. `prepare` runs here, and gives the work itself.
    pub fn refresh<F>(&mut self, inputs: Inputs, analyst: &Analyst, prepare: impl FnOnce() -> F)
    where
        F: FnOnce(&Snapshot) -> T + Send + 'static,
    {
        if self.is_made_from(inputs) {
            self.making = None;
            return;
        }
        // Work on older data is left to finish, or data that never stops changing would never give a value.
        let under_way = self.making.as_ref().is_some_and(|(making, _)| making.question == inputs.question);
        let resting = !self.is_behind(inputs) && self.rests_until.is_some_and(|until| Instant::now() < until);
        if under_way || resting {
            return;
        }
        let work = prepare();
        let (answer, outcome) = oneshot::channel();
        self.making = Some((inputs, outcome));
        analyst.waiting.borrow_mut().push(Box::new(move |run| {
            // Each letter typed into a search makes the one before it unwanted.
            if !answer.is_closed() {
                let started = Instant::now();
                let _ = answer.send((work(run), started.elapsed()));
            }
        }));
    }

    /// Puts a value that is ready in the old one's place, and tells whether there was one.
    pub fn take_finished(&mut self) -> bool {
        let finished = self.making.as_mut().and_then(|(inputs, outcome)| Some((*inputs, outcome.try_recv().ok()?)));
        let Some((inputs, (value, took))) = finished else { return false };
        self.set(inputs, value);
        self.rests_until = Some(Instant::now() + SHORTEST_REST.max(took * REST_FACTOR));
        true
    }
}
