//! The graph. A node is kept by handles, which also keep its data, and by the recipes of later
//! nodes, which keep only the means to compute it again.

use crate::residency::Resident;
use crate::warning::Warning;
use ops::{Block, Element, Task};
use std::cell::{Cell, RefCell};
use std::mem::take;
use std::ops::Deref;
use std::rc::{Rc, Weak};

thread_local! {
    static SERIALS: Cell<u64> = const { Cell::new(0) };
    static HOST_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The host memory that all values hold.
pub fn host_bytes() -> usize {
    HOST_BYTES.get()
}

pub struct HostCopy {
    pub block: Block,
}

impl HostCopy {
    pub fn new(block: Block) -> Rc<Self> {
        HOST_BYTES.set(HOST_BYTES.get() + block.bytes().len());
        Rc::new(Self { block })
    }

    pub fn into_block(mut self) -> Block {
        HOST_BYTES.set(HOST_BYTES.get() - self.block.bytes().len());
        std::mem::take(&mut self.block)
    }
}

impl Drop for HostCopy {
    fn drop(&mut self) {
        HOST_BYTES.set(HOST_BYTES.get() - self.block.bytes().len());
    }
}

pub struct Recipe {
    pub task: Task,
    pub inputs: Vec<Rc<Node>>,
    /// Keeps the inputs' data until the task has first run.
    pub pending: Vec<Value>,
    /// Keeps what makes the replay of an assignment cheap: its operands, and a base that was
    /// wanted again.
    pub kept: Vec<Value>,
    /// What the task itself may warn of, unless nobody listens.
    pub warning: Option<Rc<Warning>>,
}

/// Has a host copy, a recipe or both, so that no device holds the only way to its elements.
pub struct Node {
    pub(crate) element: Element,
    pub(crate) length: usize,
    pub(crate) may_have_na: bool,
    pub(crate) host: RefCell<Option<Rc<HostCopy>>>,
    pub(crate) residents: RefCell<Vec<Resident>>,
    pub(crate) recipe: RefCell<Option<Recipe>>,
    /// When its history was last known to be within bounds.
    pub(crate) epoch: Cell<u64>,
    /// The steps and the bytes of the chain that waits in this node.
    pub(crate) backlog: Cell<(usize, usize)>,
    pub(crate) serial: u64,
    /// The serial of the node that this one was folded into, or its own once it is stored.
    pub(crate) consumer: Cell<Option<u64>>,
    pub(crate) refoldable: Cell<bool>,
    /// Whether an assignment may take its memory, and the assignment that did.
    pub(crate) lendable: Cell<bool>,
    pub(crate) heir: RefCell<Weak<Node>>,
    /// Whether it or its history may have a warning that has not been told.
    pub(crate) may_warn: Cell<bool>,
    /// Those of a history that has been dropped.
    pub(crate) inherited: RefCell<Vec<Rc<Warning>>>,
    /// How often it has been read.
    pub(crate) reads: Cell<usize>,
    handles: Cell<usize>,
}

impl Node {
    pub fn element(&self) -> Element {
        self.element
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn bytes(&self) -> usize {
        self.length * self.element.size()
    }

    pub(crate) fn is_held(&self) -> bool {
        self.handles.get() > 0
    }

    /// The slot of a device that has the elements.
    pub(crate) fn home(&self) -> Option<usize> {
        let mut residents = self.residents.borrow_mut();
        residents.retain(Resident::is_alive);
        residents.last().map(Resident::slot)
    }

    pub(crate) fn exists(&self) -> bool {
        self.host.borrow().is_some() || self.home().is_some()
    }

    pub(crate) fn keep(&self, values: impl IntoIterator<Item = Value>) {
        if let Some(recipe) = &mut *self.recipe.borrow_mut() {
            recipe.kept.extend(values);
        }
    }
}

/// A long chain would overflow the stack if each node dropped its inputs itself.
impl Drop for Node {
    fn drop(&mut self) {
        let mut recipes = Vec::from_iter(self.recipe.take());
        while let Some(Recipe { inputs, pending, kept, .. }) = recipes.pop() {
            drop((pending, kept));
            recipes.extend(
                inputs.into_iter().filter_map(|input| Rc::into_inner(input)?.recipe.take()),
            );
        }
    }
}

/// A handle on immutable elements. Dropping one never calls the engine, so a finalizer may.
pub struct Value(Rc<Node>);

impl Value {
    pub(crate) fn new(element: Element, length: usize, may_have_na: bool, epoch: u64) -> Self {
        Self::of(&Rc::new(Node {
            element,
            length,
            may_have_na,
            host: RefCell::default(),
            residents: RefCell::default(),
            recipe: RefCell::default(),
            epoch: Cell::new(epoch),
            backlog: Cell::default(),
            serial: SERIALS.replace(SERIALS.get() + 1),
            consumer: Cell::default(),
            refoldable: Cell::default(),
            lendable: Cell::default(),
            heir: RefCell::default(),
            may_warn: Cell::default(),
            inherited: RefCell::default(),
            reads: Cell::default(),
            handles: Cell::new(0),
        }))
    }

    pub(crate) fn of(node: &Rc<Node>) -> Self {
        node.handles.set(node.handles.get() + 1);
        Self(node.clone())
    }

    pub(crate) fn node(&self) -> &Rc<Node> {
        &self.0
    }

    /// Lets go of the inputs. If an assignment had taken this value's memory, it is now kept, so
    /// that the next replay starts here.
    pub(crate) fn has_run(&self) {
        self.backlog.take();
        let released = self
            .recipe
            .borrow_mut()
            .as_mut()
            .map(|recipe| (take(&mut recipe.pending), take(&mut recipe.kept)));
        drop(released);
        if let Some(heir) = self.heir.borrow().upgrade() {
            heir.keep([self.clone()]);
        }
    }

    /// From now on the elements are on the host, and their history is not needed.
    pub(crate) fn settle(&self, block: Block) -> Rc<HostCopy> {
        let copy = HostCopy::new(block);
        self.host.replace(Some(copy.clone()));
        self.drop_history();
        copy
    }

    pub(crate) fn drop_history(&self) {
        self.0.inherit_warnings();
        self.recipe.take();
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Deref for Value {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self::of(&self.0)
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        self.handles.set(self.handles.get() - 1);
        if self.is_held() {
            return;
        }
        self.residents.take();
        // This recurses through a waiting chain, which is short.
        let pending = self.recipe.borrow_mut().as_mut().map(|recipe| take(&mut recipe.pending));
        if pending.is_some() {
            self.host.take();
        }
    }
}
