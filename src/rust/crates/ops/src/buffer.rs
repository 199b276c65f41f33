//! Buffers: a device's by name, and elements in the host's memory or in an R vector's.

use crate::{Element, Result, Scalar, memory, parallel, with_scalar};
use memmap2::MmapMut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use twox_hash::XxHash3_64;

/// From here on a buffer is mapped on its own, so that it gets huge pages and is given back.
const MAPPED_BYTES: usize = 4 << 20;

/// Names a buffer on a device; the caller picks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct BufferId(pub u64);

pub struct HostBuffer {
    storage: Storage,
    bytes: usize,
}

enum Storage {
    Words(Vec<u64>),
    Mapped(MmapMut),
    Borrowed(Box<dyn AsRef<[u8]>>),
}

impl Default for HostBuffer {
    fn default() -> Self {
        Self { storage: Storage::Words(Vec::new()), bytes: 0 }
    }
}

impl HostBuffer {
    pub fn zeroed(bytes: usize) -> Result<Self> {
        let mut buffer = Self::allocate(bytes)?;
        memory::make_resident(buffer.bytes_mut());
        Ok(buffer)
    }

    /// Zeros whose pages are taken only as they are written.
    pub fn untouched(bytes: usize) -> Result<Self> {
        let mut buffer = Self::allocate(bytes)?;
        memory::in_huge_pages(buffer.bytes_mut());
        Ok(buffer)
    }

    fn allocate(bytes: usize) -> Result<Self> {
        memory::check_room(bytes)?;
        let storage = if bytes < MAPPED_BYTES {
            let words = bytemuck::try_zeroed_vec(bytes.div_ceil(8));
            Storage::Words(words.map_err(|()| memory::no_room(bytes))?)
        } else {
            Storage::Mapped(MmapMut::map_anon(bytes).map_err(|_| memory::no_room(bytes))?)
        };
        Ok(Self { storage, bytes })
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeroed(bytes.len())?;
        parallel::copy([(buffer.bytes_mut(), bytes)]);
        Ok(buffer)
    }

    /// These numbers, as elements of a type.
    pub fn of(element: Element, numbers: &[f64]) -> Result<Self> {
        let mut buffer = Self::zeroed(numbers.len() * element.size())?;
        convert(Element::Double, bytemuck::cast_slice(numbers), element, buffer.bytes_mut());
        Ok(buffer)
    }

    /// A buffer that can only be read.
    pub fn borrowed(lender: Box<dyn AsRef<[u8]>>) -> Self {
        Self { bytes: (*lender).as_ref().len(), storage: Storage::Borrowed(lender) }
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Words(words) => &bytemuck::cast_slice(words)[..self.bytes],
            Storage::Mapped(mapping) => mapping,
            Storage::Borrowed(lender) => (**lender).as_ref(),
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.storage {
            Storage::Words(words) => &mut bytemuck::cast_slice_mut(words)[..self.bytes],
            Storage::Mapped(mapping) => mapping,
            Storage::Borrowed(_) => panic!("a borrowed buffer is never written"),
        }
    }

    pub fn elements<T: Scalar>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    pub fn elements_mut<T: Scalar>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }

    pub fn at(&self, element: Element, index: usize) -> f64 {
        with_scalar!(element, T => self.elements::<T>()[index].to_double())
    }

    pub fn numbers(&self, element: Element) -> impl Iterator<Item = f64> {
        (0..self.bytes / element.size()).map(move |index| self.at(element, index))
    }
}

/// Copies elements, and changes their type as R would.
pub fn convert(from: Element, source: &[u8], to: Element, target: &mut [u8]) {
    fn each<S: Scalar, T: Scalar>(source: &[S], target: &mut [T], to: Element) {
        let shares = source.chunks(1 << 18).zip(target.chunks_mut(1 << 18));
        parallel::for_each(shares, |(source, target)| {
            for (source, target) in source.iter().zip(target) {
                let number = source.to_double();
                *target =
                    T::from_double(if to == Element::Logical { to.round(number) } else { number });
            }
        });
    }
    with_scalar!(from, S => with_scalar!(to, T => {
        each::<S, T>(bytemuck::cast_slice(source), bytemuck::cast_slice_mut(target), to)
    }));
}

/// Elements as doubles, in the start of `numbers`.
pub(crate) fn widen<'a>(element: Element, from: &[u8], numbers: &'a mut [f64]) -> &'a [f64] {
    with_scalar!(element, T => {
        let from: &[T] = bytemuck::cast_slice(from);
        numbers.iter_mut().zip(from).for_each(|(number, x)| *number = x.to_double());
        &numbers[..from.len()]
    })
}

/// The way back, for as many as `to` holds.
pub(crate) fn narrow(element: Element, numbers: &[f64], to: &mut [u8]) {
    with_scalar!(element, T => {
        let to: &mut [T] = bytemuck::cast_slice_mut(to);
        to.iter_mut().zip(numbers).for_each(|(to, &number)| *to = T::from_double(number));
    })
}

/// Elements are read in pieces of this many bytes, which fit a core's cache.
const PIECE: usize = 128 << 10;

pub fn checksum(bytes: &[u8]) -> u64 {
    let mut pieces = vec![0_u64; bytes.len().div_ceil(PIECE)];
    parallel::for_each(bytes.chunks(PIECE).zip(&mut pieces), |(piece, checksum)| {
        *checksum = XxHash3_64::oneshot(piece);
    });
    XxHash3_64::oneshot(bytemuck::cast_slice(&pieces))
}

/// The worst that is missing among some elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gaps {
    None,
    Nan,
    Na,
}

/// Tells what gaps `bytes` have, and puts them into `copy` if there is one. That is done in the
/// background, while `main` runs.
pub fn find_gaps_during<T>(
    element: Element,
    bytes: &[u8],
    copy: Option<&mut [u8]>,
    main: impl FnOnce() -> T,
) -> (Gaps, T) {
    // Whole pages keep two threads from faulting on the same one.
    let share = 2 * memory::HUGE_PAGE;
    let mut copies = copy.map(|copy| copy.chunks_mut(share));
    let shares = bytes.chunks(share).map(|from| (from, copies.as_mut().and_then(Iterator::next)));
    let found = AtomicUsize::new(0);
    let read = |(from, mut to): (&[u8], Option<&mut [u8]>)| {
        for (start, piece) in (0..).step_by(PIECE).zip(from.chunks(PIECE)) {
            if let Some(to) = &mut to {
                to[start..][..piece.len()].copy_from_slice(piece);
            }
            let gaps = with_scalar!(element, T => gaps_in::<T>(bytemuck::cast_slice(piece)));
            found.fetch_max(gaps as usize, Relaxed);
        }
    };
    let outcome = parallel::meanwhile(shares, read, main);
    ([Gaps::None, Gaps::Nan, Gaps::Na][found.into_inner()], outcome)
}

/// Every NA of a real type is a NaN, and a search for those without an early exit is vectorized.
fn gaps_in<T: Scalar>(elements: &[T]) -> Gaps {
    let is_suspect = |element: &T| element.partial_cmp(element).is_none() | (*element == T::NA);
    if !elements.iter().fold(false, |found, element| found | is_suspect(element)) {
        Gaps::None
    } else if elements.iter().any(|element| element.is_na()) {
        Gaps::Na
    } else {
        Gaps::Nan
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_sees_swapped_pieces() {
        let mut numbers: Vec<f64> = (0..1 << 17).map(f64::from).collect();
        let before = checksum(bytemuck::cast_slice(&numbers));
        numbers.rotate_left(1 << 16);
        assert_ne!(checksum(bytemuck::cast_slice(&numbers)), before);
    }

    #[test]
    fn a_copy_is_whole_and_one_gap_is_found() {
        let mut numbers: Vec<f64> = (0..1_200_003).map(f64::from).collect();
        for (last, gaps) in [(1.0, Gaps::None), (f64::NAN, Gaps::Nan), (f64::NA, Gaps::Na)] {
            numbers[1_200_002] = last;
            let bytes = bytemuck::cast_slice(&numbers);
            let mut copy = vec![0; bytes.len()];
            let found = find_gaps_during(Element::Double, bytes, Some(&mut copy), || 7);
            assert!(found == (gaps, 7) && copy == bytes);
        }
    }

    #[test]
    fn an_impossible_buffer_is_refused() {
        let fault = HostBuffer::zeroed(1 << 50).err().unwrap();
        assert_eq!(fault.cause, crate::Cause::OutOfMemory);
    }
}
