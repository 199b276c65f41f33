//! Sorting on the host. Threads share the columns or, if those are few, the parts of each.

use super::{OrderStatistics, Outcome, Search, Sort};
use crate::buffer::{narrow, widen};
use crate::{HostCall, Interrupt, Result, Scalar, memory, parallel, with_scalar};
use bytemuck::cast_slice_mut;

/// Elements that are worth a thread.
const SHARE: usize = 1 << 15;
/// No interrupt is noticed while so many are sorted.
const LONGEST_PART: usize = 1 << 22;
/// Whole numbers are converted in blocks of so many.
const BLOCK: usize = 512;

/// How a column's work is shared.
#[derive(Clone, Copy)]
struct Team<'a> {
    threads: usize,
    interrupt: Interrupt<'a>,
}

/// Hands `work` the number, the input and the output of each column.
fn for_columns(
    task: &Sort,
    call: &mut HostCall,
    work: impl Fn(usize, &[u8], &mut [u8], Team) -> Result<()> + Sync,
) -> Result<()> {
    let (input, output) = (call.inputs[0].bytes(), call.outputs[0].bytes_mut());
    let (height, depth) = (input.len() / task.cols, output.len() / task.cols);
    let threads = parallel::threads();
    memory::check_room(24 * task.rows * threads.min(task.cols))?;
    if task.cols < threads && task.rows > SHARE {
        let mut columns = input.chunks(height).zip(output.chunks_mut(depth)).enumerate();
        let team = Team { threads, interrupt: call.interrupt };
        return columns.try_for_each(|(col, (input, output))| work(col, input, output, team));
    }
    let width = SHARE.div_ceil(task.rows);
    let bands = input.chunks(width * height).zip(output.chunks_mut(width * depth)).enumerate();
    parallel::try_for_each(bands, usize::MAX, call.interrupt, |(band, (input, output))| {
        let columns = (band * width..).zip(input.chunks(height).zip(output.chunks_mut(depth)));
        for (col, (input, output)) in columns {
            let alone = Team { threads: 1, interrupt: &|| Ok(()) };
            work(col, input, output, alone).expect("nothing interrupts it");
        }
    })
}

/// Taking the pages of a long vector one by one would cost as much as filling it.
fn zeros<T: bytemuck::Pod>(length: usize) -> Vec<T> {
    let mut zeros = bytemuck::zeroed_vec(length);
    memory::in_huge_pages(cast_slice_mut(&mut zeros));
    zeros
}

fn keys(task: &Sort, column: &[u8], team: Team) -> Result<Vec<u64>> {
    let (mut keys, size) = (zeros(task.rows), task.element.size());
    let shares = keys.chunks_mut(8 * SHARE).zip(column.chunks(8 * SHARE * size));
    parallel::try_for_each(shares, team.threads, team.interrupt, |(keys, column)| {
        let mut numbers = [0.0; BLOCK];
        for (keys, block) in keys.chunks_mut(BLOCK).zip(column.chunks(BLOCK * size)) {
            let pairs = keys.iter_mut().zip(widen(task.element, block, &mut numbers));
            pairs.for_each(|(key, &x)| *key = task.key(x));
        }
    })?;
    Ok(keys)
}

/// Halves the entries about their median until each thread has a part, and sorts those.
fn sort_entries<T: Ord + Send>(entries: &mut [T], team: Team) -> Result<()> {
    if team.threads == 1 || entries.is_sorted() {
        entries.sort_unstable();
        return Ok(());
    }
    let mut parts = vec![entries];
    while parts[0].len() > LONGEST_PART || (parts.len() < team.threads && parts[0].len() > SHARE) {
        parallel::try_for_each(parts.iter_mut(), team.threads, team.interrupt, |part| {
            part.select_nth_unstable(part.len() / 2);
        })?;
        let halves = parts.into_iter().map(|part| part.split_at_mut(part.len() / 2));
        parts = halves.flat_map(<[_; 2]>::from).collect();
    }
    parallel::try_for_each(parts.into_iter(), team.threads, team.interrupt, <[T]>::sort_unstable)
}

/// Integers that lie close together, each with a bin of its own. The bins are in the task's order.
struct Binned<'a> {
    elements: &'a [i32],
    /// The number that comes just before the first, and the direction from there.
    origin: i64,
    sign: i64,
    missing: usize,
    bins: usize,
}

impl<'a> Binned<'a> {
    fn new(task: &Sort, column: &'a [u8]) -> Option<Self> {
        let elements: &[i32] = (!task.element.is_real()).then(|| bytemuck::cast_slice(column))?;
        // NA is the least integer, and wraps around to the largest.
        let most = elements.iter().fold(i32::NA, |most, &x| most.max(x));
        let below = elements.iter().fold(i32::MAX, |least, &x| least.min(x.wrapping_sub(1)));
        let range = most.abs_diff(below) as usize;
        let (origin, sign) =
            if task.decreasing { (i64::from(most) + 1, -1) } else { (below.into(), 1) };
        let missing = if task.missing_first { 0 } else { range + 1 };
        let is_close = range <= elements.len().min(1 << 18);
        is_close.then_some(Self { elements, origin, sign, missing, bins: range + 2 })
    }

    /// Each element's position, from 1, and its bin.
    fn entries(&self) -> impl Iterator<Item = (u32, usize)> {
        let Self { origin, sign, missing, .. } = *self;
        let bin = move |&x: &i32| {
            if x == i32::NA { missing } else { ((i64::from(x) - origin) * sign) as usize }
        };
        (1..).zip(self.elements.iter().map(bin))
    }

    /// A counting sort.
    fn order(&self, out: &mut [u32]) {
        let mut starts = vec![0_u32; self.bins];
        self.entries().for_each(|(_, bin)| starts[bin] += 1);
        starts.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total));
        for (position, bin) in self.entries() {
            out[starts[bin] as usize] = position;
            starts[bin] += 1;
        }
    }

    fn first_equal(&self, out: &mut [u32]) {
        let mut firsts = vec![u32::MAX; self.bins];
        for ((position, bin), out) in self.entries().zip(out) {
            firsts[bin] = firsts[bin].min(position);
            *out = firsts[bin];
        }
    }
}

/// Positions from 1.
fn order_by_keys(task: &Sort, keys: &[u64], order: &mut [u32], team: Team) -> Result<()> {
    // A key's leading bits and its position fit one word. The rest decide only among neighbours.
    let shift = (keys.len().ilog2() + 1).saturating_sub(64 - 8 * task.element.size() as u32);
    let places = keys.len().ilog2() + 1;
    let mut entries: Vec<u64> = zeros(keys.len());
    (0..)
        .zip(keys)
        .zip(&mut entries)
        .for_each(|((at, key), entry)| *entry = key >> shift << places | at);
    sort_entries(&mut entries, team)?;
    let position = |entry: u64| (entry & ((1 << places) - 1)) as usize;
    for run in entries.chunk_by_mut(|a, b| (a ^ b) >> places == 0).filter(|run| run.len() > 1) {
        let with_rest =
            |entry| ((keys[position(entry)] % (1 << shift)) << places) | position(entry) as u64;
        run.iter_mut().for_each(|entry| *entry = with_rest(*entry));
        run.sort_unstable();
    }
    order.iter_mut().zip(entries).for_each(|(out, entry)| *out = position(entry) as u32 + 1);
    Ok(())
}

/// By a hash table of positions from 1, which doubles whenever it is half full.
fn first_equal(keys: &[u64], out: &mut [i32]) {
    let slot = |table: &[i32], key: u64| {
        let hash = (key ^ key >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut slot = (hash >> (64 - table.len().ilog2())) as usize;
        while table[slot] != 0 && keys[table[slot] as usize - 1] != key {
            slot = (slot + 1) & (table.len() - 1);
        }
        slot
    };
    let (mut table, mut count) = (vec![0; keys.len().next_power_of_two().clamp(4, 1 << 12)], 0);
    for ((position, &key), out) in (1..=i32::MAX).zip(keys).zip(out) {
        let at = slot(&table, key);
        if table[at] == 0 {
            (table[at], count) = (position, count + 1);
        }
        *out = table[at];
        if 2 * count > table.len() {
            let larger = zeros((64 * table.len()).min(2 * keys.len().next_power_of_two()));
            for first in std::mem::replace(&mut table, larger).into_iter().filter(|&at| at != 0) {
                let at = slot(&table, keys[first as usize - 1]);
                table[at] = first;
            }
        }
    }
}

fn write_ranks<T: Scalar>(task: &Sort, keys: &[u64], order: &[u32], out: &mut [T]) {
    let mut before = 0;
    for tied in order.chunk_by(|&a, &b| keys[a as usize - 1] == keys[b as usize - 1]) {
        let (least, most) = ((before + 1) as f64, (before + tied.len()) as f64);
        let is_missing = keys[tied[0] as usize - 1] == task.missing_key();
        for (turn, &position) in (0..).map(f64::from).zip(tied) {
            out[position as usize - 1] = T::from_double(match task.gives {
                _ if is_missing && task.keeps_missing => f64::NA,
                _ if is_missing => least + turn,
                Outcome::FirstRank => least + turn,
                Outcome::LastRank => most - turn,
                Outcome::MinRank => least,
                Outcome::MaxRank => most,
                _ => (least + most) / 2.0,
            });
        }
        before += tied.len();
    }
}

fn write_values(task: &Sort, keys: &[u64], out: &mut [u8]) {
    let mut numbers = [0.0; BLOCK];
    for (keys, out) in keys.chunks(BLOCK).zip(out.chunks_mut(BLOCK * task.element.size())) {
        numbers.iter_mut().zip(keys).for_each(|(number, &key)| *number = task.value(key));
        narrow(task.element, &numbers, out);
    }
}

pub fn sort(task: &Sort, call: &mut HostCall) -> Result<()> {
    for_columns(task, call, |_, column, out, team| {
        let binned = (task.gives != Outcome::Values).then(|| Binned::new(task, column)).flatten();
        let keys = || keys(task, column, team);
        match (task.gives, binned) {
            (Outcome::Values, _) => {
                let mut keys = keys()?;
                sort_entries(&mut keys, team)?;
                write_values(task, &keys, out);
            }
            (Outcome::FirstEqual, Some(binned)) => binned.first_equal(cast_slice_mut(out)),
            (Outcome::FirstEqual, None) => first_equal(&keys()?, cast_slice_mut(out)),
            (Outcome::Order, Some(binned)) => binned.order(cast_slice_mut(out)),
            (Outcome::Order, None) => order_by_keys(task, &keys()?, cast_slice_mut(out), team)?,
            (_, binned) => {
                let (keys, mut order) = (keys()?, zeros(task.rows));
                match binned {
                    Some(binned) => binned.order(&mut order),
                    None => order_by_keys(task, &keys, &mut order, team)?,
                }
                with_scalar!(task.result(), T => {
                    write_ranks::<T>(task, &keys, &order, cast_slice_mut(out))
                })
            }
        }
        Ok(())
    })
}

/// Puts the right key at each of the sorted, distinct `places`. `keys` starts at the place `first`.
fn select(keys: &mut [u64], first: usize, places: &[usize]) {
    let (lower, upper) = places.split_at(places.len() / 2);
    if let Some((&place, upper)) = upper.split_first() {
        let (below, _, above) = keys.select_nth_unstable(place - first);
        select(below, first, lower);
        select(above, place + 1, upper);
    }
}

pub fn order_statistics(task: &OrderStatistics, call: &mut HostCall) -> Result<()> {
    let (sort, positions) = (task.sort(), call.input::<i32>(1));
    for_columns(&sort, call, |col, column, out, team| {
        let place =
            |&position: &i32| (position as usize).checked_sub(1).filter(|&at| at < task.rows);
        let wanted = positions[col * task.count..][..task.count].iter().map(place);
        let mut places = Vec::from_iter(wanted.clone().flatten().map(|place| place as u64));
        places.sort_unstable();
        places.dedup();
        let mut keys = keys(&sort, column, team)?;
        if !task.skip_missing && keys.contains(&sort.missing_key()) {
            write_values(&sort, &vec![sort.missing_key(); task.count], out);
            return Ok(());
        }
        select(&mut keys, 0, &Vec::from_iter(places.into_iter().map(|place| place as usize)));
        let found = wanted.map(|place| place.map_or(sort.missing_key(), |place| keys[place]));
        write_values(&sort, &Vec::from_iter(found), out);
        Ok(())
    })
}

pub fn search(task: &Search, call: &mut HostCall) -> Result<()> {
    with_scalar!(task.element, T => {
        let (x, breaks, interrupt) = (call.input::<T>(0), call.input::<T>(1), call.interrupt);
        let shares = x.chunks(SHARE).zip(call.output::<i32>().chunks_mut(SHARE));
        parallel::try_for_each(shares, usize::MAX, interrupt, |(x, out)| {
            for (x, out) in x.iter().zip(out) {
                let count = breaks.partition_point(|at| (at < x) | (!task.left_open & (at == x)));
                *out = if x.to_double().is_nan() { i32::NA } else { count as i32 };
            }
        })
    })
}
