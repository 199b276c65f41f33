//! The graph. A node is one task with its outputs. It is kept by [`Value`]s, which also keep its
//! data, and by the [`Edge`]s of later nodes, which keep only the means to compute it again.
//!
//! The outputs of a node share one life: they are computed, lost and copied to the host together.

use crate::error::DeviceId;
use crate::head_start::Place;
use crate::origin::Origin;
use crate::recycling::SeriesKey;
use crate::residency::{Residency, Resident};
use crate::warning::{self, DeferredWarning};
use ops::{BufferId, Element, Gaps, HostBuffer, Signature, Task};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::mem::take;
use std::ops::Deref;
use std::rc::{Rc, Weak};

thread_local! {
    static NEXT_ID: Cell<u64> = const { Cell::new(0) };
    static HOST_BYTES: Cell<usize> = const { Cell::new(0) };
    static MOST_HOST_BYTES: Cell<usize> = const { Cell::new(0) };
    static COLLECTIONS: Cell<u64> = const { Cell::new(0) };
}

/// Says that R has collected garbage. Each finalizer may say so.
pub fn count_collection() {
    COLLECTIONS.set(COLLECTIONS.get() + 1);
}

/// It changes with every collection.
pub fn collections() -> u64 {
    COLLECTIONS.get()
}

/// The host memory that all values hold.
pub fn host_bytes() -> usize {
    HOST_BYTES.get()
}

pub fn most_host_bytes() -> usize {
    MOST_HOST_BYTES.get()
}

/// Elements on the host, which count towards [`host_bytes`].
pub struct HostCopy(pub HostBuffer);

impl HostCopy {
    pub fn new(buffer: HostBuffer) -> Rc<Self> {
        HOST_BYTES.set(HOST_BYTES.get() + buffer.bytes().len());
        MOST_HOST_BYTES.set(MOST_HOST_BYTES.get().max(HOST_BYTES.get()));
        Rc::new(Self(buffer))
    }

    pub fn take(&mut self) -> HostBuffer {
        HOST_BYTES.set(HOST_BYTES.get() - self.0.bytes().len());
        take(&mut self.0)
    }
}

impl Drop for HostCopy {
    fn drop(&mut self) {
        self.take();
    }
}

/// How a node is made. It never changes, and is never fused.
pub struct Recipe {
    pub task: Task,
    pub signature: Signature,
    /// The task's and then, if it works in place, the value that it starts from.
    pub inputs: Vec<Edge>,
    /// What the task may warn of, unless nobody listens.
    pub warning: Option<Rc<DeferredWarning>>,
}

/// The chain of work that waits in a node, and the memory that it keeps alive.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub steps: usize,
    pub bytes: usize,
}

impl Backlog {
    pub fn of(task: &Task, inputs: &[Edge]) -> Self {
        let steps = if let Task::Map(map) = task { map.steps.len() } else { 1 };
        distinct(inputs).fold(Self { steps, bytes: 0 }, |total, input| {
            let own = input.node.backlog().unwrap_or(Self { steps: 0, bytes: input.bytes() });
            Self { steps: total.steps + own.steps, bytes: total.bytes + own.bytes }
        })
    }
}

/// That a node was computed inside another's kernel.
#[derive(Clone, Copy)]
pub struct Fusion {
    pub consumer: u64,
    /// Whether one more consumer may do the same.
    pub is_repeatable: bool,
}

/// What a task's bits depended on when it was first run on a device.
#[derive(Clone, Copy)]
pub struct FirstRun {
    pub device: DeviceId,
    pub workspace: usize,
    /// The earliest of the recycler's eras in which it, or any of its history, was computed.
    pub era: u32,
}

/// A node only moves down this list. It has a recipe or a host copy at all times, so no device
/// holds the only way to its elements. `held` keeps other nodes' data.
pub enum Life {
    /// It has not run. It holds its inputs for as long as anybody holds it.
    Pending { recipe: Rc<Recipe>, held: Vec<Value>, backlog: Backlog },
    /// The same, but it has been computed for a consumer without being stored.
    Fused { recipe: Rc<Recipe>, held: Vec<Value>, backlog: Backlog, fusion: Fusion },
    /// It has been stored, and is replayed if it is lost. It holds what makes the replay of an
    /// assignment cheap.
    Computed { recipe: Rc<Recipe>, held: Vec<Value>, first_run: Option<FirstRun> },
    /// Its elements are on the host for good. Of its history, only the open warnings are left.
    Checkpointed { warnings: Vec<Rc<DeferredWarning>> },
}

const CHECKPOINTED: Life = Life::Checkpointed { warnings: Vec::new() };

/// Whether an assignment may take a node's buffer over, and so work in place. The node is replayed
/// if it is wanted after that.
#[derive(Clone, Default)]
pub enum Donation {
    #[default]
    Never,
    Offered,
    To(Weak<Node>),
}

pub struct Output {
    pub element: Element,
    pub length: usize,
    pub may_have_na: bool,
    /// It came from R, with neither NA nor NaN.
    pub is_known_complete: bool,
    pub origin: Origin,
    pub host: RefCell<Option<Rc<HostCopy>>>,
    pub residents: RefCell<Vec<Resident<Node>>>,
    /// How often it has been read.
    pub reads: Cell<usize>,
    largest_subscript: OnceCell<Option<usize>>,
}

impl Output {
    pub fn new(element: Element, length: usize, may_have_na: bool, origin: Origin) -> Self {
        let (host, residents, reads, largest_subscript) = Default::default();
        Self {
            element,
            length,
            may_have_na,
            is_known_complete: false,
            origin,
            host,
            residents,
            reads,
            largest_subscript,
        }
    }

    pub fn bytes(&self) -> usize {
        self.length * self.element.size()
    }

    /// The largest element, if they are integers from 1 on that the host has.
    pub fn largest_subscript(&self) -> Option<usize> {
        let copy = self.host.borrow().clone().filter(|_| self.element == Element::Integer)?;
        *self.largest_subscript.get_or_init(|| {
            let widen = |(least, most): (i32, i32), &x: &i32| (least.min(x), most.max(x));
            let (least, most) = copy.0.elements().iter().fold((1, 0), widen);
            (least == 1).then_some(most as usize)
        })
    }

    /// A device that has the elements.
    pub fn device(&self) -> Option<DeviceId> {
        self.residents.borrow().iter().rev().find_map(Resident::device)
    }

    pub fn exists(&self) -> bool {
        self.host.borrow().is_some() || self.device().is_some()
    }

    /// Its buffer in a worker, which now counts as just used.
    pub fn buffer_in(&self, residency: &Residency<Node>) -> Option<BufferId> {
        self.residents.borrow().iter().find_map(|resident| residency.touch(resident))
    }
}

pub struct Node {
    /// Later nodes have higher ones.
    pub id: u64,
    pub outputs: Vec<Output>,
    pub life: RefCell<Life>,
    pub donation: RefCell<Donation>,
    /// When its history was last known to be within bounds.
    pub epoch: Cell<u64>,
    /// Whether it or its history may have a warning that has not been told.
    may_warn: Cell<bool>,
    handles: Cell<usize>,
    /// How often later nodes take it as an input, and how many of those have yet to run.
    consumers: Cell<[usize; 2]>,
    /// The recycler's call that last touched it.
    pub last_call: Cell<u64>,
    /// Its series, if that has taken its buffers while somebody held it.
    pub recycled_from: Cell<Option<SeriesKey>>,
    /// Where it was last fused into a number, until it is stored.
    pub fused_at: Cell<Option<Place>>,
}

impl Node {
    pub fn new(outputs: Vec<Output>, life: Life, epoch: u64) -> Rc<Self> {
        let may_warn = life.recipe().is_some_and(|recipe| {
            recipe.warning.is_some() || recipe.inputs.iter().any(|input| input.node.may_warn.get())
        });
        life.count_for_inputs(|[all, waiting]| [all + 1, waiting + 1]);
        let (donation, handles, consumers, last_call, recycled_from, fused_at) = Default::default();
        let id = NEXT_ID.replace(NEXT_ID.get() + 1);
        let (life, epoch, may_warn) = (life.into(), epoch.into(), may_warn.into());
        Rc::new(Self {
            id,
            outputs,
            life,
            donation,
            epoch,
            may_warn,
            handles,
            consumers,
            last_call,
            recycled_from,
            fused_at,
        })
    }

    pub fn value(self: &Rc<Self>, index: usize) -> Value {
        Edge { node: self.clone(), index }.hold()
    }

    pub fn recipe(&self) -> Option<Rc<Recipe>> {
        self.life.borrow().recipe().cloned()
    }

    pub fn backlog(&self) -> Option<Backlog> {
        match *self.life.borrow() {
            Life::Pending { backlog, .. } | Life::Fused { backlog, .. } => Some(backlog),
            Life::Computed { .. } | Life::Checkpointed { .. } => None,
        }
    }

    /// Some of the work that waited in it may have run since it was made.
    pub fn refresh_backlog(&self) {
        let Some(recipe) = self.backlog().and_then(|_| self.recipe()) else { return };
        distinct(&recipe.inputs).for_each(|input| input.node.refresh_backlog());
        if let Life::Pending { backlog, .. } | Life::Fused { backlog, .. } =
            &mut *self.life.borrow_mut()
        {
            *backlog = Backlog::of(&recipe.task, &recipe.inputs);
        }
    }

    pub fn is_held(&self) -> bool {
        self.handles.get() > 0
    }

    /// How often it has been an input, and one more if it has been read.
    pub fn uses(&self) -> usize {
        self.consumers.get()[0] + usize::from(self.outputs[0].reads.get() > 0)
    }

    /// Whether work that has never run takes it as an input.
    pub fn is_awaited(&self) -> bool {
        self.consumers.get()[1] > 0
    }

    pub fn is_recycled(&self) -> bool {
        self.recycled_from.get().is_some() && !self.outputs[0].exists()
    }

    /// See [`FirstRun::era`]. A checkpoint is never replayed, so it fits any era.
    pub fn era(&self) -> u32 {
        match *self.life.borrow() {
            Life::Computed { first_run, .. } => first_run.map_or(0, |run| run.era),
            _ => u32::MAX,
        }
    }

    pub fn give_up_buffers(&self) {
        self.outputs.iter().for_each(|output| drop(output.residents.take()));
    }

    pub fn is_donor(&self) -> bool {
        !matches!(*self.donation.borrow(), Donation::Never)
    }

    /// The assignment that has taken its buffer.
    pub fn recipient(&self) -> Option<Rc<Self>> {
        let Donation::To(recipient) = &*self.donation.borrow() else { return None };
        recipient.upgrade()
    }

    /// Keeps the data of `values` for the replay of a node that has been computed.
    pub fn hold_for_replay(&self, values: impl IntoIterator<Item = Value>) {
        if let Life::Computed { held, .. } = &mut *self.life.borrow_mut() {
            held.extend(values);
        }
    }

    fn advance(&self, next: impl FnOnce(Life) -> Life) {
        self.life.borrow().count_for_inputs(|[all, waiting]| [all, waiting - 1]);
        self.life.replace(next(self.life.replace(CHECKPOINTED)));
    }

    pub fn mark_fused(&self, fusion: Fusion) {
        self.advance(|life| match life {
            Life::Pending { recipe, held, backlog } | Life::Fused { recipe, held, backlog, .. } => {
                Life::Fused { recipe, held, backlog, fusion }
            }
            later => later,
        });
    }

    /// Lets go of the inputs. If an assignment had taken this node's buffer, it now holds the node,
    /// so that the next replay starts here.
    pub fn mark_computed(self: &Rc<Self>, run: Option<FirstRun>) {
        self.advance(|life| match life {
            Life::Pending { recipe, .. } | Life::Fused { recipe, .. } => {
                Life::Computed { recipe, held: Vec::new(), first_run: run }
            }
            Life::Computed { recipe, first_run, .. } => {
                Life::Computed { recipe, held: Vec::new(), first_run: first_run.or(run) }
            }
            checkpointed => checkpointed,
        });
        self.recipient().inspect(|recipient| recipient.hold_for_replay([self.value(0)]));
    }

    /// Drops the history of a node whose outputs are all on the host.
    pub fn mark_checkpointed(self: &Rc<Self>) {
        let warnings = warning::worth_keeping(self.open_warnings());
        self.advance(|_| Life::Checkpointed { warnings });
    }

    /// This node and those that it was made from, as far back as they pass `follows`.
    pub fn history(self: &Rc<Self>, follows: impl Fn(&Self) -> bool) -> Vec<Rc<Self>> {
        let (mut nodes, mut next) = (Vec::from_iter(follows(self).then(|| self.clone())), 0);
        let mut seen = HashSet::new();
        while let Some(node) = nodes.get(next) {
            if let Some(recipe) = node.recipe() {
                let inputs = recipe.inputs.iter().map(|input| input.node.clone());
                nodes.extend(inputs.filter(|input| follows(input) && seen.insert(input.id)));
            }
            next += 1;
        }
        nodes
    }

    /// The warnings of this node and of its history that are not over, the earliest first.
    pub fn open_warnings(self: &Rc<Self>) -> Vec<Rc<DeferredWarning>> {
        let nodes = ops::sorted_by_key(self.history(|node| node.may_warn.get()), |node| node.id);
        let (mut open, mut seen) = (Vec::new(), HashSet::new());
        for node in nodes {
            let own = match &*node.life.borrow() {
                Life::Checkpointed { warnings } => warnings.clone(),
                life => Vec::from_iter(life.recipe().and_then(|recipe| recipe.warning.clone())),
            };
            let own = own.into_iter().filter(|warning| warning.is_open());
            open.extend(own.filter(|warning| seen.insert(Rc::as_ptr(warning))));
            // While there is none, the next search need not come this far.
            node.may_warn.set(!open.is_empty());
        }
        open
    }
}

impl Life {
    /// Changes the `consumers` of a pending node's inputs. A transpose is no consumer, since a
    /// product looks through it and leaves it pending for good.
    fn count_for_inputs(&self, change: impl Fn([usize; 2]) -> [usize; 2]) {
        let Self::Pending { recipe, .. } = self else { return };
        if !matches!(recipe.task, Task::Transpose(_)) {
            let counts = recipe.inputs.iter().map(|input| &input.node.consumers);
            counts.for_each(|count| count.set(change(count.get())));
        }
    }

    pub fn recipe(&self) -> Option<&Rc<Recipe>> {
        match self {
            Self::Pending { recipe, .. }
            | Self::Fused { recipe, .. }
            | Self::Computed { recipe, .. } => Some(recipe),
            Self::Checkpointed { .. } => None,
        }
    }
}

/// A long chain would overflow the stack if each node dropped its inputs itself.
impl Drop for Node {
    fn drop(&mut self) {
        let recipe_of = |node: &Self| node.life.replace(CHECKPOINTED).recipe().cloned();
        let mut recipes = Vec::from_iter(recipe_of(self));
        while let Some(recipe) = recipes.pop() {
            let inputs = Rc::into_inner(recipe).into_iter().flat_map(|recipe| recipe.inputs);
            recipes.extend(inputs.filter_map(|input| recipe_of(&Rc::into_inner(input.node)?)));
        }
    }
}

/// Names one output of a node.
#[derive(Clone)]
pub struct Edge {
    pub node: Rc<Node>,
    index: usize,
}

impl Edge {
    pub fn hold(&self) -> Value {
        self.node.handles.set(self.node.handles.get() + 1);
        Value(self.clone())
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.node.id, self.index) == (other.node.id, other.index)
    }
}

impl Deref for Edge {
    type Target = Output;

    fn deref(&self) -> &Output {
        &self.node.outputs[self.index]
    }
}

/// The edges of a list, each once.
pub fn distinct(edges: &[Edge]) -> impl Iterator<Item = &Edge> {
    let is_first = |&at: &usize| !edges[..at].iter().any(|other| other.is(&edges[at]));
    (0..edges.len()).filter(is_first).map(|at| &edges[at])
}

/// A handle on immutable elements. Dropping one never calls the engine, so a finalizer may.
pub struct Value(Edge);

impl Value {
    /// A value that has these elements, and no history.
    pub(crate) fn on_host(element: Element, buffer: HostBuffer, gaps: Gaps, epoch: u64) -> Self {
        let length = buffer.bytes().len() / element.size();
        let mut output = Output::new(element, length, gaps == Gaps::Na, Origin::of_data(element));
        output.is_known_complete = gaps == Gaps::None;
        output.host.replace(Some(HostCopy::new(buffer)));
        Node::new(vec![output], CHECKPOINTED, epoch).value(0)
    }

    pub(crate) fn edge(&self) -> Edge {
        self.0.clone()
    }
}

impl Deref for Value {
    type Target = Edge;

    fn deref(&self) -> &Edge {
        &self.0
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        self.0.hold()
    }
}

/// With its last handle, a node gives up all data that can be computed again.
impl Drop for Value {
    fn drop(&mut self) {
        let node = &self.0.node;
        node.handles.set(node.handles.get() - 1);
        if node.is_held() {
            return;
        }
        node.give_up_buffers();
        node.recycled_from.set(None);
        // Dropping the inputs recurses through a waiting chain, which is short.
        let _inputs = match &mut *node.life.borrow_mut() {
            Life::Pending { held, .. } | Life::Fused { held, .. } => take(held),
            Life::Computed { .. } => Vec::new(),
            Life::Checkpointed { .. } => return,
        };
        node.outputs.iter().for_each(|output| drop(output.host.take()));
    }
}
