// SPDX-License-Identifier: MIT OR Apache-2.0
//! A list of numbers that takes no more room than its largest needs.

#[derive(Clone, Debug)]
pub(crate) enum Column {
    Bytes(Vec<u8>),
    Halves(Vec<u16>),
    Words(Vec<u32>),
    Wide(Vec<u64>),
}

impl Default for Column {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl Column {
    /// With room for `len` numbers up to `most`.
    pub fn with_room(len: usize, most: u64) -> Self {
        match most {
            0..=0xff => Self::Bytes(Vec::with_capacity(len)),
            0x100..=0xffff => Self::Halves(Vec::with_capacity(len)),
            0x1_0000..=0xffff_ffff => Self::Words(Vec::with_capacity(len)),
            _ => Self::Wide(Vec::with_capacity(len)),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Bytes(numbers) => numbers.len(),
            Self::Halves(numbers) => numbers.len(),
            Self::Words(numbers) => numbers.len(),
            Self::Wide(numbers) => numbers.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        match self {
            Self::Bytes(numbers) => numbers[index].into(),
            Self::Halves(numbers) => numbers[index].into(),
            Self::Words(numbers) => numbers[index].into(),
            Self::Wide(numbers) => numbers[index],
        }
    }

    /// 0 past the end. It cannot panic, so a result that is not used costs nothing.
    #[inline(always)]
    pub fn get_or_zero(&self, index: usize) -> u64 {
        match self {
            Self::Bytes(numbers) => numbers.get(index).map_or(0, |&number| number.into()),
            Self::Halves(numbers) => numbers.get(index).map_or(0, |&number| number.into()),
            Self::Words(numbers) => numbers.get(index).map_or(0, |&number| number.into()),
            Self::Wide(numbers) => numbers.get(index).map_or(0, |&number| number),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline(always)]
    pub fn push(&mut self, number: u64) {
        match self {
            Self::Bytes(numbers) if number <= u8::MAX.into() => numbers.push(number as u8),
            Self::Halves(numbers) if number <= u16::MAX.into() => numbers.push(number as u16),
            Self::Words(numbers) if number <= u32::MAX.into() => numbers.push(number as u32),
            Self::Wide(numbers) => numbers.push(number),
            _ => self.widen_for(number),
        }
    }

    /// Adds numbers up to the `most` that it was made [with room](Column::with_room) for.
    #[inline]
    pub fn extend(&mut self, more: impl Iterator<Item = u64>) {
        match self {
            Self::Bytes(numbers) => numbers.extend(more.map(|number| number as u8)),
            Self::Halves(numbers) => numbers.extend(more.map(|number| number as u16)),
            Self::Words(numbers) => numbers.extend(more.map(|number| number as u32)),
            Self::Wide(numbers) => numbers.extend(more),
        }
    }

    #[cold]
    fn widen_for(&mut self, number: u64) {
        let mut wider = Self::with_room(self.len() + 1, number);
        self.iter()
            .chain([number])
            .for_each(|number| wider.push(number));
        *self = wider;
    }

    /// As [`Column::iter`] and `fold`, without asking for the width of each number.
    #[inline]
    pub fn fold<T>(&self, start: T, mut add: impl FnMut(T, u64) -> T) -> T {
        match self {
            Self::Bytes(numbers) => numbers.iter().fold(start, |sum, &n| add(sum, n.into())),
            Self::Halves(numbers) => numbers.iter().fold(start, |sum, &n| add(sum, n.into())),
            Self::Words(numbers) => numbers.iter().fold(start, |sum, &n| add(sum, n.into())),
            Self::Wide(numbers) => numbers.iter().fold(start, |sum, &n| add(sum, n)),
        }
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Column {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widens_without_losing_a_number() {
        let numbers = [255, 256, 1, 1 << 16, u32::MAX.into(), 1 << 32, 2, u64::MAX];
        let mut column = Column::default();
        numbers.iter().for_each(|&number| column.push(number));
        assert!(column.iter().eq(numbers));
    }
}
