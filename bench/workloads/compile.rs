//! Input for rustc: generic collections give the optimiser about a second of work.
use std::collections::{BTreeMap, HashMap};

fn main() {
    let text: String = std::env::args().collect::<Vec<_>>().join(" ");
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for word in text.split_whitespace() {
        *counts.entry(word).or_default() += 1;
    }
    let mut by_count: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for (word, count) in counts {
        by_count.entry(count).or_default().push(word);
    }
    println!("{by_count:?}");
}
