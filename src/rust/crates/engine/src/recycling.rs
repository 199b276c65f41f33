//! Takes buffers from values that are probably dead, without waiting for R's collector. Such a
//! value is *recycled*. If it is wanted after all it is replayed, so a wrong guess costs only time
//! (as in Kirisame et al., "Dynamic Tensor Rematerialization", 2021).
//!
//! A loop makes a *series*: values of like size from one program. Before the next gets its buffer,
//! an earlier one gives its own up if all of these hold:
//!
//! | Condition | What it protects |
//! |---|---|
//! | Some later ones exist, and it has not been used since the last was made | The loop's state and data |
//! | No waiting work needs it | The inputs of a long chain |
//! | It was used as often as one of those before it | A loop's first and last values |
//! | Little time is at stake, or a collection has found the series dead | Results that took long |
//! | No collection has found the series alive | Results that are kept in a list |

use crate::graph::{Life, Node, Value, collections};
use crate::plan::Job;
use ops::Operation;
use std::collections::{HashMap, VecDeque};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

/// Smaller buffers cost too little, in memory and in time, to be worth a guess.
const LEAST_BYTES: usize = 32 << 10;
/// The later values that must exist, until a wrong guess asks for one more.
const LEAST_LAG: usize = 2;
/// Beyond its lag, a series keeps track of so many values that may still be needed.
const MOST_WAITING: usize = 32;
const MOST_SERIES: usize = 4096;
/// A collection can take a fifth of a second where R holds millions of strings.
const LONGEST_GUESSING: Duration = Duration::from_secs(5);
/// How many values a collection is asked about, at least and at most.
const SAMPLE: [usize; 2] = [4, 16];

/// A program's key, and the bit length of a result's bytes.
pub type SeriesKey = (u64, u32);

/// What the last collection found of a series' earlier values.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Unknown,
    Dead,
    Alive,
}

#[derive(Default)]
struct Series {
    /// Those that have yet to be judged, the earliest first.
    members: VecDeque<Weak<Node>>,
    wrong_guesses: usize,
    /// The recycler's `call` and `seconds` when the last member was made.
    latest: (u64, f64),
    /// How often each of the last few that were judged had been used; 0 is no entry.
    uses: [usize; 8],
    fate: Fate,
    /// The first that were judged since the last collection, and the count of those by then.
    sample: (Vec<Weak<Node>>, u64),
}

#[derive(Default)]
pub struct Recycler {
    series: HashMap<SeriesKey, Series>,
    /// Counts the engine's attempts. What the present one has touched keeps its buffer.
    call: u64,
    /// The estimated time of all work on devices so far.
    seconds: f64,
    /// Counts the changes of device or settings, after which a replay may give other bits.
    pub era: u32,
    recycled: Vec<Weak<Node>>,
    /// A count of collections, and when the first value after that one was recycled.
    first_guess: Option<(u64, Instant)>,
}

pub fn bytes_of(node: &Node) -> usize {
    node.outputs.iter().map(|output| output.bytes()).sum()
}

fn is_held(node: &Weak<Node>) -> bool {
    node.upgrade().is_some_and(|node| node.is_held())
}

/// Whether making a node again takes at most `work`, which is lessened by what it takes.
fn is_remade_within(node: &Node, work: &mut f64, depth: usize) -> bool {
    node.recipe().is_some_and(|recipe| {
        *work -= recipe.signature.work;
        let mut lost = recipe.inputs.iter().filter(|input| !input.exists());
        *work >= 0.0
            && lost.all(|input| depth > 0 && is_remade_within(&input.node, work, depth - 1))
    })
}

/// Whether a wrong guess costs little beside the new buffer that a right one saves. `turn` is the
/// seconds of work from one value of the series to the next, and `speed` the device's.
fn is_little_at_stake(node: &Node, turn: f64, speed: f64) -> bool {
    let bytes = bytes_of(node);
    // A driver cuts small buffers out of larger ones, but must map new memory for the others.
    let fixed = if bytes < 1 << 20 { 10e-6 } else { 200e-6 };
    let passes = 32.0 * bytes as f64;
    match node.uses() {
        // Somebody must have had a reason to compute it.
        0 => is_remade_within(node, &mut (fixed * speed + passes), 6),
        _ => turn <= 2e-3 + 16.0 * passes / speed,
    }
}

impl Series {
    fn take_census(&mut self) {
        let (sample, taken_at) = &mut self.sample;
        if sample.len() >= SAMPLE[0] && *taken_at != collections() {
            // A few survive a collection merely because they were alive at the one before.
            self.fate = match 4 * sample.iter().filter(|node| is_held(node)).count() {
                survivors if survivors <= sample.len() => Fate::Dead,
                survivors if survivors > 3 * sample.len() => Fate::Alive,
                _ => Fate::Unknown,
            };
            sample.clear();
        }
    }

    /// Notes a member that later ones have replaced, and tells whether it was used like others.
    fn judge(&mut self, node: &Rc<Node>) -> bool {
        if self.sample.0.len() < SAMPLE[1] {
            self.sample.0.push(Rc::downgrade(node));
            self.sample.1 = collections();
        }
        let is_typical = self.uses.contains(&(1 + node.uses()));
        self.uses.rotate_right(1);
        self.uses[0] = 1 + node.uses();
        is_typical
    }
}

impl Recycler {
    pub fn begin_call(&mut self) {
        self.call += 1;
    }

    pub fn touch(&self, value: &Value) {
        value.node.last_call.set(self.call);
    }

    /// Precedes a job on a device that has this `speed` and `budget`. It tells whether the result is
    /// one of the few that a loop needs, or takes another's place, and so adds no garbage.
    pub fn make_way_for(&mut self, job: &Job, speed: f64, budget: usize) -> bool {
        let node = &job.result.node;
        self.seconds += job.signature.work / speed;
        let bytes = bytes_of(node);
        if bytes < LEAST_BYTES || job.signature.varies_by_device || job.is_replay() {
            return false;
        }
        if self.series.len() == MOST_SERIES {
            self.series.clear();
        }
        let key = (job.chain.task.program_key(), bytes.ilog2());
        let series = self.series.entry(key).or_default();
        series.take_census();
        let (latest_call, latest_seconds) = series.latest;
        let lag = series.wrong_guesses + LEAST_LAG - usize::from(bytes > budget / 16);
        let (mut has_place, mut at) = ((1..=lag).contains(&series.members.len()), 0);
        while at + lag < series.members.len() {
            let earlier =
                series.members[at].upgrade().filter(|earlier| earlier.outputs[0].exists());
            let is_in_use = |earlier: &Rc<Node>| {
                let call = earlier.last_call.get();
                earlier.is_awaited() || call > latest_call || call == self.call
            };
            if earlier.as_ref().is_some_and(is_in_use) {
                at += 1;
                continue;
            }
            series.members.remove(at);
            has_place |= earlier.is_none();
            let Some(earlier) = earlier.filter(|earlier| series.judge(earlier)) else { continue };
            let is_safe = matches!(*earlier.life.borrow(), Life::Computed { .. })
                && earlier.era() == self.era;
            let is_likely = match series.fate {
                Fate::Unknown => is_little_at_stake(&earlier, self.seconds - latest_seconds, speed),
                fate => fate == Fate::Dead,
            };
            if is_safe && is_likely {
                earlier.recycled_from.set(Some(key));
                earlier.give_up_buffers();
                has_place = true;
                if self.first_guess.is_none_or(|(count, _)| count != collections()) {
                    self.first_guess = Some((collections(), Instant::now()));
                }
                if self.recycled.len() == self.recycled.capacity() {
                    self.recycled.retain(is_held);
                    self.recycled.reserve(self.recycled.len());
                }
                self.recycled.push(Rc::downgrade(&earlier));
            }
        }
        series.members.drain(..series.members.len().saturating_sub(lag + MOST_WAITING));
        series.members.push_back(Rc::downgrade(node));
        series.latest = (self.call, self.seconds);
        has_place
    }

    /// Whether recycling has gone on for long without a collection that tests its guesses.
    pub fn wants_census(&self) -> bool {
        let guess = self.first_guess.filter(|&(count, _)| count == collections());
        guess.is_some_and(|(_, time)| time.elapsed() >= LONGEST_GUESSING)
    }

    /// The inputs of a plan keep their buffers. Those of new work show wrong guesses, as its root does.
    pub fn note_plan(&mut self, root: &Value, jobs: &[Job]) {
        self.note_wanted(root);
        for job in jobs {
            job.inputs.iter().for_each(|input| self.touch(input));
            job.inputs
                .iter()
                .filter(|_| !job.is_replay())
                .for_each(|input| self.note_wanted(input));
        }
    }

    fn note_wanted(&mut self, value: &Value) {
        let key = value.node.recycled_from.get().filter(|_| !value.exists());
        if let Some(series) = key.and_then(|key| self.series.get_mut(&key)) {
            series.wrong_guesses += 1;
        }
    }

    /// The recycled values that somebody holds, the earliest first.
    pub fn held_values(&self) -> Vec<Value> {
        let nodes = self.recycled.iter().filter_map(Weak::upgrade);
        let values = nodes.filter(|node| node.is_recycled()).map(|node| node.value(0));
        ops::sorted_by_key(values.collect(), |value| value.node.id)
    }

    pub fn begin_era(&mut self) {
        (self.era, self.recycled) = (self.era + 1, Vec::new());
    }
}
