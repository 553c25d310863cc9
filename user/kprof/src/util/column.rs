// SPDX-License-Identifier: MIT OR Apache-2.0
//! A list of numbers that takes no more room than its largest needs.

#[derive(Clone, Debug)]
pub(super) enum Column {
    Bytes(Vec<u8>),
    Words(Vec<u32>),
    Wide(Vec<u64>),
}

impl Default for Column {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Bytes(numbers) => numbers.len(),
            Self::Words(numbers) => numbers.len(),
            Self::Wide(numbers) => numbers.len(),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> u64 {
        match self {
            Self::Bytes(numbers) => numbers[index].into(),
            Self::Words(numbers) => numbers[index].into(),
            Self::Wide(numbers) => numbers[index],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, number: u64) {
        match self {
            Self::Bytes(numbers) if number <= u8::MAX.into() => numbers.push(number as u8),
            Self::Words(numbers) if number <= u32::MAX.into() => numbers.push(number as u32),
            Self::Wide(numbers) => numbers.push(number),
            _ => self.widen_for(number),
        }
    }

    #[cold]
    fn widen_for(&mut self, number: u64) {
        let all = self.iter().chain([number]);
        *self = match u32::try_from(number) {
            Ok(_) => Self::Words(all.map(|number| number as u32).collect()),
            Err(_) => Self::Wide(all.collect()),
        };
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
        let numbers = [255, 256, 1, u32::MAX.into(), 1 << 32, 2, u64::MAX];
        let mut column = Column::default();
        numbers.iter().for_each(|&number| column.push(number));
        assert!(column.iter().eq(numbers));
    }
}
