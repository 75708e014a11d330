//! The fuzzer's seeds, and every input with which it has found a fault.

mod checks;

fn replay(parser: &str, check: fn(&[u8])) {
    let folder = format!("{}/tests/suite/hostile/inputs/{parser}", env!("CARGO_MANIFEST_DIR"));
    let inputs: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!inputs.is_empty());
    for input in inputs {
        println!("{}", input.display());
        check(&std::fs::read(input).unwrap());
    }
}

macro_rules! replays {
    ($($parser:ident),+) => {$(
        #[test]
        fn $parser() {
            replay(stringify!($parser), checks::$parser);
        }
    )+};
}

replays!(amounts, dates, tables, replies, signatures);
