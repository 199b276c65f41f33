//! Elements in the host's memory, owned or borrowed from R.

use crate::{Element, Result, Scalar, memory, parallel, with_scalar};
use memmap2::MmapMut;
use twox_hash::XxHash3_64;

/// From here on a block is mapped on its own, so that it gets huge pages and is given back.
const MAPPED_BYTES: usize = 4 << 20;

pub struct Block {
    storage: Storage,
    bytes: usize,
}

enum Storage {
    Words(Vec<u64>),
    Mapped(MmapMut),
    Borrowed(Box<dyn AsRef<[u8]>>),
}

impl Default for Block {
    fn default() -> Self {
        Self { storage: Storage::Words(Vec::new()), bytes: 0 }
    }
}

impl Block {
    pub fn zeroed(bytes: usize) -> Result<Self> {
        let storage = if bytes < MAPPED_BYTES {
            Storage::Words(vec![0; bytes.div_ceil(8)])
        } else {
            memory::check_room(bytes)?;
            let mut mapping = MmapMut::map_anon(bytes).map_err(|_| memory::no_room(bytes))?;
            memory::make_resident(&mut mapping);
            Storage::Mapped(mapping)
        };
        Ok(Self { storage, bytes })
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut block = Self::zeroed(bytes.len())?;
        parallel::copy([(block.bytes_mut(), bytes)]);
        Ok(block)
    }

    /// `lender` must keep its bytes in place, aligned for their elements.
    pub fn borrowed(lender: Box<dyn AsRef<[u8]>>) -> Self {
        Self { bytes: (*lender).as_ref().len(), storage: Storage::Borrowed(lender) }
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.storage, Storage::Borrowed(_))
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
            Storage::Borrowed(_) => panic!("a borrowed block is never written"),
        }
    }

    pub fn elements<T: Scalar>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    pub fn elements_mut<T: Scalar>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }
}

/// What one pass over some elements tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub checksum: u64,
    pub has_na: bool,
}

impl Survey {
    /// Elements are surveyed in pieces of this many bytes, which fit a core's cache.
    pub const PIECE: usize = 128 << 10;

    pub fn of(element: Element, bytes: &[u8]) -> Self {
        let mut pieces = vec![Self::default(); bytes.len().div_ceil(Self::PIECE)];
        parallel::for_each(bytes.chunks(Self::PIECE).zip(&mut pieces), |(piece, found)| {
            *found = Self::of_piece(element, piece);
        });
        Self::joined(&pieces)
    }

    pub fn of_piece(element: Element, piece: &[u8]) -> Self {
        let has_na = with_scalar!(element, T => has_na::<T>(bytemuck::cast_slice(piece)));
        Self { checksum: XxHash3_64::oneshot(piece), has_na }
    }

    pub fn joined(pieces: &[Self]) -> Self {
        let checksums = Vec::from_iter(pieces.iter().map(|piece| piece.checksum));
        Self {
            checksum: XxHash3_64::oneshot(bytemuck::cast_slice(&checksums)),
            has_na: pieces.iter().any(|piece| piece.has_na),
        }
    }
}

/// Every NA of a real type is a NaN, and a search for those without an early exit is vectorized.
fn has_na<T: Scalar>(elements: &[T]) -> bool {
    let is_suspect = |element: &T| element.partial_cmp(element).is_none() | (*element == T::NA);
    elements.iter().fold(false, |found, element| found | is_suspect(element))
        && elements.iter().any(|element| element.is_na())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_survey_sees_one_changed_element_and_swapped_pieces() {
        let mut numbers: Vec<f64> = (0..1 << 17).map(f64::from).collect();
        let survey = |numbers: &[f64]| Survey::of(Element::Double, bytemuck::cast_slice(numbers));
        let before = survey(&numbers);
        numbers.rotate_left(1 << 16);
        assert_ne!(survey(&numbers).checksum, before.checksum);
        numbers[99_999] = f64::NA;
        assert!(survey(&numbers).has_na && !before.has_na);
    }

    #[test]
    fn an_impossible_block_is_refused() {
        let fault = Block::zeroed(1 << 50).err().unwrap();
        assert_eq!(fault.cause, crate::Cause::OutOfMemory);
    }
}
