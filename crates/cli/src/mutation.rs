//! Seeded damage to a valid file, for the tests of its reader.

/// At and about the limits of lengths, counts and indices.
const EXTREMES: [u64; 6] = [0, 1, 0x7fff_ffff, 0xffff_ffff, u64::MAX / 2, u64::MAX];
/// The same, for numbers in text.
const NUMERALS: [&str; 10] =
    ["0", "1", "-1", "-9", "99", "3e38", "1e-200", "1e999", "4294967296", "9223372036854775807"];

/// SplitMix64, so that a seed means the same in every release.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }
}

/// A copy of `valid` with one to three changes.
pub(crate) fn mutated(valid: &[u8], seed: u64) -> Vec<u8> {
    let (mut bytes, mut dice) = (valid.to_vec(), Dice(seed));
    for _ in 0..=dice.below(3) {
        let at = dice.below(bytes.len() + 1);
        let (removed, inserted) = match dice.below(6) {
            0 => (at..at + 1, vec![dice.below(256) as u8]),
            1 => {
                let (width, number) =
                    (2_usize << dice.below(3), EXTREMES[dice.below(EXTREMES.len())]);
                (at..at + width, number.to_le_bytes()[..width].to_vec())
            }
            2 => (at..at + dice.below(32), Vec::new()),
            3 => (at..at, bytes[at..].iter().take(dice.below(32)).copied().collect()),
            _ => {
                let digit = at + bytes[at..].iter().position(u8::is_ascii_digit).unwrap_or(0);
                (digit..digit + 1, NUMERALS[dice.below(NUMERALS.len())].as_bytes().to_vec())
            }
        };
        let end = removed.end.min(bytes.len());
        bytes.splice(removed.start..end, inserted);
    }
    bytes
}
