//! The constants of the residue system in `split.cl`.

use std::fmt::Display;

/// Coprime, and their product is over 2^117.7: room for products of vectors under 2^58.3 long.
/// With one fewer, the error would be about that of plain arithmetic; with these it is a tenth.
pub const MODULI: [u128; 15] =
    [256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197];

fn limbs(number: u128) -> [u128; 3] {
    [0, 40, 80].map(|shift| (number >> shift) & ((1 << 40) - 1))
}

fn table<T: Display>(kind: &str, name: &str, entries: impl IntoIterator<Item = T>) -> String {
    let entries = Vec::from_iter(entries.into_iter().map(|entry| format!("{entry}ul, "))).concat();
    format!("constant {kind} {name}[] = {{{entries}}};\n")
}

pub fn tables() -> String {
    let range: u128 = MODULI.iter().product();
    // The multiple of all other moduli that leaves 1 with this one.
    let weight = |modulus: u128| {
        let mut multiples = (1..modulus).map(|factor| range / modulus * factor);
        multiples.find(|multiple| multiple % modulus == 1).expect("the moduli are coprime")
    };
    // A byte for the residue of each of four powers of 256.
    let powers = |first: u32| {
        MODULI.map(|modulus| {
            (0..4).map(|byte| (256_u128.pow(first + byte) % modulus) << (8 * byte)).sum::<u128>()
        })
    };
    [
        table("uint", "MODULI", MODULI),
        table("uint", "RECIPROCALS", MODULI.map(|modulus| (1_u128 << 39).div_ceil(modulus))),
        table("uint", "LOW_POWERS", powers(0)),
        table("uint", "HIGH_POWERS", powers(4)),
        table("uint", "OFFSETS", MODULI.map(|modulus| modulus - (1 << 59) % modulus)),
        table("double", "WEIGHTS", MODULI.into_iter().map(weight).flat_map(limbs)),
        table("double", "RANGE", limbs(range)),
    ]
    .concat()
}
