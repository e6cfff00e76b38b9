//! Payloads that carry a few numbers, and show damage to any of their bytes.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use rand::Rng;

/// The same in every process, since they are all one program.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Mostly a few bytes, and now and then several packets.
pub(crate) fn some_padding(random: &mut impl Rng) -> usize {
    let most = if random.random_ratio(1, 30) { 5000 } else { 120 };
    random.random_range(0..most)
}

pub(crate) fn write<const N: usize>(numbers: [u64; N], padding: usize) -> Vec<u8> {
    let mut bytes = numbers.map(u64::to_le_bytes).concat();
    // A period that divides no packet size, so that slices in the wrong order show.
    let pattern = &hash((numbers, padding)).to_le_bytes()[..7];
    bytes.extend_from_slice(&pattern.repeat(padding / 7 + 2)[..padding + 7]);
    bytes
}

pub(crate) fn read<const N: usize>(bytes: &[u8]) -> Result<[u64; N]> {
    let padding = bytes.len().checked_sub(8 * N + 7).context("a payload was cut short")?;
    let (words, _) = bytes.as_chunks();
    let numbers = std::array::from_fn(|index| u64::from_le_bytes(words[index]));
    ensure!(bytes == write(numbers, padding), "a payload of {} bytes is damaged", bytes.len());
    Ok(numbers)
}
