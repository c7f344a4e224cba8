//! Unwinds through a counted function.
use std::panic;

#[inline(never)]
fn checked(number: usize) -> usize {
    assert!(number % 10 != 3);
    number * 2
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let count = 29 + std::env::args().count();
    let results = (0..count).map(|number| panic::catch_unwind(|| checked(number)));
    println!("{} panics", results.filter(Result::is_err).count());
}
