//! A ledger service without its sockets: it parses commands and answers them, until it is killed.
use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

#[derive(Default)]
struct Ledger {
    balances: HashMap<String, f64>,
    history: BTreeMap<u64, String>,
    slowest: Duration,
}

impl Ledger {
    fn answer(&mut self, serial: u64, line: &str) -> String {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["pay", name, amount] => {
                let balance = self.balances.entry(name.to_lowercase()).or_default();
                *balance += amount.parse::<f64>().unwrap() * 0.98;
                if *balance > 1000.0 {
                    *balance = 0.0;
                }
                self.history.insert(serial % 20_000, name.to_owned());
                format!("{name} has {balance:.2}")
            }
            ["recent", from] => {
                let later = self.history.range(from.parse::<u64>().unwrap()..);
                let mut names: Vec<_> = later.take(12).map(|(_, name)| name.clone()).collect();
                names.sort();
                names.join(", ")
            }
            _ => unreachable!(),
        }
    }
}

fn main() {
    let shared = Mutex::new(Ledger::default());
    let mut log = Vec::new();
    for serial in 0u64.. {
        let line = match serial % 4 {
            0 => format!("recent {}", serial * 31 % 20_000),
            _ => format!("pay User{} {}.{}", serial * 7 % 9001, serial % 200, serial % 89),
        };
        let started = Instant::now();
        let mut ledger = shared.lock().unwrap();
        let answer = ledger.answer(serial, &line);
        ledger.slowest = ledger.slowest.max(started.elapsed());
        writeln!(log, "{line}: {answer}").unwrap();
        if log.len() > 1 << 16 {
            log.clear();
        }
    }
}
