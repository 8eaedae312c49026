//! Four instances of one generic function work in the proportions 4:3:2:1.
use std::marker::PhantomData;

struct W<T>(PhantomData<T>);

extern "C" {
    fn clock() -> i64;
}

#[inline(never)]
fn churn(steps: u64) -> u64 {
    let mut value = 0u64;
    for step in 0..steps {
        unsafe { std::ptr::write_volatile(&mut value, std::ptr::read_volatile(&value) * 3 + step) }
    }
    value
}

impl<T> W<T> {
    #[inline(never)]
    fn run(microseconds: i64) -> u64 {
        let start = unsafe { clock() };
        let mut sum = std::any::type_name::<T>().len() as u64; // so that no two instances are merged
        while unsafe { clock() } < start + microseconds {
            let mut value = sum;
            for step in 0..1_000_000 {
                unsafe { std::ptr::write_volatile(&mut value, std::ptr::read_volatile(&value) ^ step) }
            }
            sum = sum.wrapping_add(value).wrapping_add(churn(microseconds as u64 % 7));
        }
        sum
    }
}

fn main() {
    let mut sum = 0;
    for _ in 0..5 {
        sum ^= W::<(u32, u64)>::run(80_000);
        sum ^= W::<(u8, u8)>::run(60_000);
        sum ^= W::<[u8; 32]>::run(40_000);
        sum ^= W::<fn(u64) -> u64>::run(20_000);
    }
    std::process::exit((sum == 1) as i32);
}
