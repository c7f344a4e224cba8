//! One branch in 10 goes the other way.
use std::ptr;

#[inline(never)]
fn work(number: usize, sink: &mut usize) {
    if number % 10 == 0 {
        unsafe { ptr::write_volatile(sink, number) };
    }
}

fn main() {
    let mut sink = 0;
    for number in 0..999 + std::env::args().count() {
        work(number, &mut sink);
    }
}
