// Like probed.c's steps, but every 64th call panics.
use std::hint::black_box;

#[inline(never)]
fn step<T: Into<u64>>(value: T, number: u64) -> u64 {
    if number % 64 == 0 {
        std::panic::resume_unwind(Box::new(number));
    }
    black_box(value.into()).wrapping_mul(31).wrapping_add(number)
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.len() > 3 {
        println!("ready");
        std::io::stdin().read_line(&mut String::new()).unwrap();
    }
    let count: u64 = arguments[2].parse().unwrap();
    let (mut result, mut thrown) = (0u64, 0);
    for number in 0..count {
        match std::panic::catch_unwind(|| step(result, number)) {
            Ok(value) => result = value,
            Err(_) => thrown += 1,
        }
    }
    println!("step {count}\nthrown {thrown}\nresult {result}");
}
