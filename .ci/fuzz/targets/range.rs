#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| olmcat::fuzzing::range(input));
