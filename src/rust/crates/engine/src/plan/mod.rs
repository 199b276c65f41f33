//! Decides which tasks make a value exist, in what order and where. It changes nothing.

mod provisional;

use crate::choice::{Choice, Fallback, Route, Target};
use crate::devices::Devices;
use crate::error::{DeviceId, Result};
use crate::fusion::{Chain, Usage};
use crate::graph::{Edge, Fusion, Life, Node, Value, distinct};
use ops::gemm::Gemm;
use ops::map::MOST_STEPS;
use ops::{Element, Kind, Operation, Signature, Splitting, Task};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// A node to compute. It holds its inputs, so each lives just until its last use.
pub struct Job {
    /// Its first output.
    pub result: Value,
    pub chain: Chain,
    pub signature: Signature,
    /// The task's and then, if it works in place, its *base*: the value that it starts from.
    pub inputs: Vec<Value>,
    /// Whether it takes the base's buffer over, instead of copying it.
    pub takes_base: bool,
    /// Whether this is a replay that makes the base again on its way, and somebody holds that.
    passes_held_base: bool,
    /// Recycled inputs that a replay has made on its way, and that go again after this job.
    pub leaves_behind: Vec<Value>,
    pub route: Route,
    /// A product that is too large for its device streams through it.
    pub is_out_of_core: bool,
    /// Whether a plan could do without its program, should that have to be built.
    pub can_do_without_program: bool,
}

impl Job {
    pub fn operands(&self) -> &[Value] {
        &self.inputs[..self.signature.inputs.len()]
    }

    pub fn is_replay(&self) -> bool {
        self.result.node.backlog().is_none()
    }

    pub fn base(&self) -> Option<&Value> {
        self.inputs.get(self.signature.inputs.len())
    }
}

/// The jobs that end with `root`, inputs first. `room` is the memory that the work has at its
/// disposal. Histories are long, so this does not recurse.
pub fn plan(root: &Value, choice: &Choice, devices: &Devices, room: usize) -> Result<Vec<Job>> {
    enum Entry {
        Needed(Edge),
        Planned(Box<Job>),
    }
    let (planned, fused, split_off) = Default::default();
    let mut planner = Planner { choice, devices, planned, fused, split_off };
    let (mut jobs, mut stack) = (Vec::new(), vec![Entry::Needed(root.edge())]);
    while let Some(entry) = stack.pop() {
        match entry {
            Entry::Planned(job) => jobs.push(*job),
            Entry::Needed(edge) if edge.exists() || !planner.planned.insert(edge.node.id) => {}
            Entry::Needed(edge) => {
                let job = planner.job(&edge.node)?;
                let inputs = job.chain.inputs.clone();
                stack.push(Entry::Planned(Box::new(job)));
                stack.extend(inputs.into_iter().map(Entry::Needed));
            }
        }
    }
    spare_wanted_bases(&mut jobs, room / 16);
    leave_recycled_behind(&mut jobs, room / 16);
    Ok(jobs)
}

/// Whether a replay keeps a value that it passes and that is still held, the `passed`-th from its
/// end.
///
/// A script may keep every version of a matrix, and then read them all. Each read would replay the
/// loop from its start. So the latest ones stay, up to `spare_bytes`, and then ever fewer.
fn stays(passed: usize, bytes: usize, spare_bytes: usize) -> bool {
    passed * bytes <= spare_bytes || passed.is_power_of_two()
}

/// Most recycled values are garbage, and a long replay would fill the memory with them.
fn leave_recycled_behind(jobs: &mut [Job], spare_bytes: usize) {
    let (mut needed_later, mut passed) = (HashSet::new(), 0);
    for job in jobs.iter_mut().rev() {
        let is_replay = job.is_replay();
        for input in job.inputs.iter().filter(|input| input.node.is_recycled()) {
            if needed_later.insert(input.node.id) && is_replay {
                passed += 1;
                let goes = !stays(passed, input.bytes(), spare_bytes);
                job.leaves_behind.extend(goes.then(|| input.clone()));
            }
        }
    }
}

/// Keeps assignments from taking the buffer of a base that a later job reads, or that [`stays`].
fn spare_wanted_bases(jobs: &mut [Job], spare_bytes: usize) {
    let (mut needed_later, mut passed) = (HashSet::new(), 0_usize);
    let count = if jobs.iter().any(|job| job.takes_base) { jobs.len() } else { 0 };
    for job in jobs[..count].iter_mut().rev() {
        needed_later.extend(job.operands().iter().map(|input| input.node.id));
        let Some(base) = job.base() else { continue };
        let (id, bytes) = (base.node.id, base.bytes());
        job.takes_base &= needed_later.insert(id);
        if job.passes_held_base {
            passed += 1;
            job.takes_base &= !stays(passed, bytes, spare_bytes);
        }
    }
}

struct Planner<'a> {
    choice: &'a Choice,
    devices: &'a Devices,
    /// By id, the nodes that the jobs so far store, and those that they fuse.
    planned: HashSet<u64>,
    fused: HashMap<u64, Fusion>,
    /// Those that would be fused if a program were there. They are worth none of their own.
    split_off: HashSet<u64>,
}

impl Planner<'_> {
    fn job(&mut self, node: &Rc<Node>) -> Result<Job> {
        let mut chain = self.chain(node);
        let mut signature = chain.task.signature();
        let is_replay = node.backlog().is_none();
        let base = chain.inputs.last().filter(|_| signature.in_place);
        // In a replay, a base that still exists does so because somebody wants it.
        let takes_base = base.is_some_and(|base| !is_replay || !base.exists());
        let passes_held_base =
            is_replay && base.is_some_and(|base| base.node.is_held() && !base.exists());

        let (mut route, mut is_out_of_core) =
            (self.choice.route(signature.kind, self.devices), false);
        if let Target::Device(id) = route.target {
            let fits = self.fit_workspace(id, node, &mut chain, &mut signature);
            is_out_of_core = !fits && matches!(chain.task, Task::Gemm(_));
            if !fits && !is_out_of_core {
                route.target = Target::Host;
                route.fallback.get_or_insert_with(|| Fallback::too_large(self.devices, id));
            }
        }
        if let Some(fallback) = &route.fallback {
            fallback.permit(signature.kind, self.devices.options.fallback)?;
        }
        let mut can_do_without_program = false;
        if let (Target::Device(id), None, false) = (route.target, &route.fallback, is_out_of_core) {
            can_do_without_program = self.has_provisional_form(id, &chain, &signature);
            let is_missing = || {
                self.split_off.contains(&node.id)
                    || self.devices.builders.is_building(id, &chain.task)
            };
            if can_do_without_program && is_missing() {
                self.split_off.extend(chain.fused.iter().map(|(node, _)| node.id));
                chain = self.provisional_chain(id, node, chain);
                (signature, can_do_without_program) = (chain.task.signature(), false);
            }
        }
        self.fused.extend(chain.fused.iter().map(|(node, fusion)| (node.id, *fusion)));
        let (result, inputs) = (node.value(0), chain.inputs.iter().map(Edge::hold).collect());
        Ok(Job {
            result,
            chain,
            signature,
            inputs,
            takes_base,
            passes_held_base,
            leaves_behind: Vec::new(),
            route,
            is_out_of_core,
            can_do_without_program,
        })
    }

    /// Gives a product its workspace, and tells whether a task fits on a device.
    ///
    /// Its bits depend on that workspace, and on running there in one piece. So a replay repeats
    /// its first run whatever the budget has become, as long as the device can give the memory.
    fn fit_workspace(
        &self,
        id: DeviceId,
        node: &Node,
        chain: &mut Chain,
        signature: &mut Signature,
    ) -> bool {
        let repeated = match *node.life.borrow() {
            Life::Computed { first_run: Some(run), .. } if run.device == id => Some(run.workspace),
            _ => None,
        };
        let mut fits_with = |workspace: Option<usize>, memory| {
            if let Task::Gemm(gemm) = &mut chain.task {
                gemm.workspace = workspace.unwrap_or_else(|| self.workspace(id, gemm));
                signature.workspace = gemm.workspace;
            }
            self.fits(id, signature, &chain.inputs, memory)
        };
        (repeated.is_some() && fits_with(repeated, self.devices.limit(id)))
            || fits_with(None, self.devices.budget(id))
    }

    fn fits(&self, id: DeviceId, signature: &Signature, inputs: &[Edge], memory: usize) -> bool {
        let inputs = || distinct(&inputs[..signature.inputs.len()]).map(|input| input.bytes());
        let mut sizes = inputs().chain(signature.outputs.iter().map(|output| output.bytes()));
        inputs().fold(signature.footprint(), usize::saturating_add) <= memory
            && sizes.all(|bytes| bytes <= self.devices.known[id].info.max_buffer)
    }

    /// What a product may use for splitting its operands: an eighth of the budget at most, and
    /// never so much that it alone would push the product off the device.
    fn workspace(&self, id: DeviceId, gemm: &Gemm) -> usize {
        let (capability, splitting) =
            (self.devices.known[id].info.compute_capability, self.devices.options.splitting);
        // Where doubles have tensor cores, timing a smaller product would only cost three builds.
        let has_fast_doubles =
            gemm.element == Element::Double && matches!(capability, Some((8..=10, 0)));
        let is_futile =
            splitting == Splitting::Timed && has_fast_doubles && gemm.mean_side() < 2000.0;
        if capability < Some((8, 0)) || splitting == Splitting::Off || is_futile {
            return 0;
        }
        let budget = self.devices.budget(id);
        let spare = budget.checked_sub(gemm.arrays().iter().map(|array| array.bytes()).sum());
        let most = self.devices.capacity(id).min(budget / 8).min(spare.unwrap_or(usize::MAX));
        gemm.useful_workspace().min(most)
    }

    /// A node's task, with as much fused into it as the chosen target is trusted with.
    fn chain(&self, node: &Node) -> Chain {
        let recipe = node.recipe().expect("a node without data has a recipe");
        let may_fuse = !recipe.signature.in_place && self.may_fuse(recipe.signature.kind);
        let (Task::Map(map), true) = (&recipe.task, may_fuse) else {
            return Chain::unfused(&recipe);
        };
        let fusible = |node: &Node, kind| self.usage(node).filter(|_| self.may_fuse(kind));
        let maps = Chain::of_maps(node, &recipe, map, MOST_STEPS, &fusible);
        let Some(Target::Device(id)) = self.choice.chosen else { return maps };
        let (budget, health) = (self.devices.budget(id), &self.devices.known[id].health);
        let fits = |chain: &Chain| self.fits(id, &chain.task.signature(), &chain.inputs, budget);
        let mut chains = maps.as_epilogue(node, &fusible).filter(fits).into_iter().chain([maps]);
        let trusted = chains.find(|chain| !health.has_failed_as_chain(&chain.task));
        trusted.unwrap_or_else(|| Chain::unfused(&recipe))
    }

    /// `None` if a job stores it.
    fn usage(&self, node: &Node) -> Option<Usage> {
        let usage = match (self.fused.get(&node.id), &*node.life.borrow()) {
            (Some(&fusion), _) | (None, &Life::Fused { fusion, .. }) => Usage::Fused(fusion),
            (None, Life::Pending { .. }) => Usage::Unused,
            (None, Life::Computed { .. } | Life::Checkpointed { .. }) => Usage::Stored,
        };
        (!self.planned.contains(&node.id)).then_some(usage)
    }

    /// What a device has failed at, or is suspected of, stays out of chains.
    fn may_fuse(&self, kind: Kind) -> bool {
        let Some(Target::Device(id)) = self.choice.chosen else { return true };
        !self.devices.known[id].health.suspects.contains(&kind)
            && Fallback::of(self.devices, id, kind).is_none_or(|fallback| fallback.is_general)
    }
}
