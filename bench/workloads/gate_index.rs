// Builds an index of made-up words. The argument is how many more rounds in 1,000 score() does.
use std::collections::BTreeMap;

#[inline(never)]
fn make_words(count: usize) -> Vec<String> {
    let mut state = 88172645463325252u64;
    (0..count)
        .map(|_| {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            format!("w{:x}", state % 5000)
        })
        .collect()
}

#[inline(never)]
fn index(words: &[String]) -> Vec<u32> {
    let mut counts = BTreeMap::new();
    for word in words {
        *counts.entry(word.as_str()).or_insert(0) += 1;
    }
    counts.into_values().collect()
}

#[inline(never)]
fn score(counts: &[u32], steps: usize) -> u64 {
    let (mut sum, mut step) = (1u64, 0);
    while step < steps {
        sum = (sum ^ (sum >> 29) ^ counts[step % 2048] as u64) * 0x9e3779b97f4a7c15;
        step += 1;
    }
    sum
}

fn main() {
    let extra: usize = std::env::args().nth(1).map_or(0, |text| text.parse().unwrap());
    let counts = index(&make_words(10_000));
    std::process::exit((score(&counts, 350 * (1000 + extra)) == 0) as i32);
}
