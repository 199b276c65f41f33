//! The accounts of one worker's buffers, each of which belongs to an `Owner`.

use crate::error::DeviceId;
use ops::BufferId;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

pub struct Residency<Owner> {
    device: DeviceId,
    pub used: Cell<usize>,
    /// Buffers that the device has yet to be told are free.
    pub released: RefCell<Vec<BufferId>>,
    /// By the time of their buffer's last use.
    owners: RefCell<BTreeMap<u64, Weak<Owner>>>,
    time: Cell<u64>,
}

/// A buffer. It is void once its residency has gone with the worker.
pub struct Resident<Owner> {
    residency: Weak<Residency<Owner>>,
    pub id: BufferId,
    bytes: usize,
    last_use: Cell<u64>,
}

impl<Owner> Residency<Owner> {
    pub fn new(device: DeviceId) -> Rc<Self> {
        let (used, released, owners, time) = Default::default();
        Rc::new(Self { device, used, released, owners, time })
    }

    fn tick(&self) -> u64 {
        self.time.set(self.time.get() + 1);
        self.time.get()
    }

    pub fn add(self: &Rc<Self>, bytes: usize) -> Resident<Owner> {
        self.used.set(self.used.get() + bytes);
        let now = self.tick();
        Resident { residency: Rc::downgrade(self), id: BufferId(now), bytes, last_use: now.into() }
    }

    /// Counts a buffer as just used, if it is one of these.
    pub fn touch(&self, resident: &Resident<Owner>) -> Option<BufferId> {
        std::ptr::eq(resident.residency.as_ptr(), self).then_some(())?;
        let (mut owners, now) = (self.owners.borrow_mut(), self.tick());
        let owner = owners.remove(&resident.last_use.replace(now))?;
        owners.insert(now, owner);
        Some(resident.id)
    }

    pub fn least_recently_used(&self, is_spared: impl Fn(&Owner) -> bool) -> Option<Rc<Owner>> {
        self.owners.borrow().values().filter_map(Weak::upgrade).find(|owner| !is_spared(owner))
    }
}

impl<Owner> Resident<Owner> {
    /// Puts it into one of `owner`'s lists of buffers, and clears that of those that are void.
    pub fn give_to(self, owner: &Rc<Owner>, list: &RefCell<Vec<Self>>) {
        if let Some(residency) = self.residency.upgrade() {
            residency.owners.borrow_mut().insert(self.last_use.get(), Rc::downgrade(owner));
            list.borrow_mut().retain(|resident| resident.device().is_some());
            list.borrow_mut().push(self);
        }
    }

    /// `None` if it is void.
    pub fn device(&self) -> Option<DeviceId> {
        self.residency.upgrade().map(|residency| residency.device)
    }
}

impl<Owner> Drop for Resident<Owner> {
    fn drop(&mut self) {
        if let Some(residency) = self.residency.upgrade() {
            residency.used.set(residency.used.get() - self.bytes);
            residency.owners.borrow_mut().remove(&self.last_use.get());
            residency.released.borrow_mut().push(self.id);
        }
    }
}
