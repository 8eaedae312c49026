//! A panic that passes through a recursion with destructors.
use std::hint::black_box;
use std::os::unix::process::parent_id;

#[no_mangle]
#[inline(never)]
fn leaf(turns: u32) {
    for i in 0..turns {
        black_box(i);
    }
}

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        leaf(black_box(3));
    }
}

#[no_mangle]
#[inline(never)]
fn guarded(depth: u32) {
    let _guard = Guard;
    if depth == 0 {
        panic!();
    }
    guarded(black_box(depth - 1));
}

#[no_mangle]
#[inline(never)]
fn catches() {
    parent_id();
    if std::panic::catch_unwind(|| guarded(black_box(2))).is_err() {
        leaf(black_box(7));
    }
    black_box(parent_id());
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    catches();
}
