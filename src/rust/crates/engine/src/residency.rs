//! The accounts of one worker's buffers.

use crate::value::Node;
use ops::BufferId;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

#[derive(Default)]
pub struct Residency {
    pub slot: usize,
    pub used: Cell<usize>,
    pub peak: Cell<usize>,
    /// Buffers that the device has yet to be told are free.
    pub released: RefCell<Vec<BufferId>>,
    /// The nodes that have buffers, by the time of their last use.
    by_use: RefCell<BTreeMap<u64, Weak<Node>>>,
    time: Cell<u64>,
}

/// A buffer. It is void once its residency has gone with the worker.
pub struct Resident {
    residency: Weak<Residency>,
    slot: usize,
    pub id: BufferId,
    bytes: usize,
    last_use: Cell<u64>,
}

impl Residency {
    pub fn new(slot: usize) -> Rc<Self> {
        Rc::new(Self { slot, ..Self::default() })
    }

    fn tick(&self) -> u64 {
        self.time.set(self.time.get() + 1);
        self.time.get()
    }

    pub fn admit(self: &Rc<Self>, bytes: usize) -> Resident {
        self.used.set(self.used.get() + bytes);
        self.peak.set(self.peak.get().max(self.used.get()));
        let now = self.tick();
        Resident {
            residency: Rc::downgrade(self),
            slot: self.slot,
            id: BufferId(now),
            bytes,
            last_use: Cell::new(now),
        }
    }

    /// The node's buffer here, which now counts as just used.
    pub fn touch(&self, node: &Rc<Node>) -> Option<BufferId> {
        let residents = node.residents.borrow();
        let resident =
            residents.iter().find(|resident| std::ptr::eq(resident.residency.as_ptr(), self))?;
        let (mut by_use, now) = (self.by_use.borrow_mut(), self.tick());
        by_use.remove(&resident.last_use.replace(now));
        by_use.insert(now, Rc::downgrade(node));
        Some(resident.id)
    }

    pub fn least_recently_used(&self, spared: impl Fn(&Rc<Node>) -> bool) -> Option<Rc<Node>> {
        self.by_use.borrow().values().filter_map(Weak::upgrade).find(|node| !spared(node))
    }
}

impl Resident {
    /// Makes this the buffer of `node`.
    pub fn attach(self, node: &Rc<Node>) {
        if let Some(residency) = self.residency.upgrade() {
            residency.by_use.borrow_mut().insert(self.last_use.get(), Rc::downgrade(node));
            node.residents.borrow_mut().push(self);
        }
    }

    pub fn is_alive(&self) -> bool {
        self.residency.strong_count() > 0
    }

    pub fn slot(&self) -> usize {
        self.slot
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        if let Some(residency) = self.residency.upgrade() {
            residency.used.set(residency.used.get() - self.bytes);
            residency.by_use.borrow_mut().remove(&self.last_use.get());
            residency.released.borrow_mut().push(self.id);
        }
    }
}
